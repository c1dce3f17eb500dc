"""Build a lexicon from a corpus's counts: the vocabulary, the phrase table and the topics."""

import re
from collections import Counter, defaultdict
from functools import reduce

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from keyphrase.model.arrays import Array, Hashes, Ints
from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.phrase_table import MIN_LABEL_COUNT, PhraseTable
from keyphrase.model.bundle.vocabulary import SPECIAL_TOKENS, TokenVocabulary
from keyphrase.model.features.spans import Spans, find_spans, salt_by_row
from keyphrase.model.languages.english import ENGLISH
from keyphrase.model.text import words
from keyphrase.training.config.common import DataRecipe
from keyphrase.training.data.corpus import Corpus

_CHUNK_PAPERS = 256
_MIN_CHUNKS_PER_JOB = 8  # fewer take less time than starting a process
_COUNTING_BLOCK_SIZE = 2**20
_MIN_WORD_COUNT = 3  # rarer words stay unknown, which teaches the model to copy such words
_MIN_LOWER_CASE_SHARE = 0.15
_MIN_CASE_OCCURRENCES = 3


def count_lexicon(corpus: Corpus, recipe: DataRecipe) -> Lexicon:
    """Return the lexicon of `corpus`, with the sizes in `recipe`."""
    hashes, first_labels, label_phrases, label_counts = np.unique(
        corpus.label_hashes, True, True, True
    )
    label_is_present, document_counts, case_counts = _count_occurrences(corpus, hashes)
    present_counts = np.bincount(label_phrases[label_is_present], minlength=len(hashes))
    stems = corpus.read_stems()
    if recipe.output_words == "all":
        frequent_ids = _rank_stems_by_frequency([corpus.tokens, corpus.labels], _MIN_WORD_COUNT)[
            : recipe.words
        ]
        output_words = [
            stem_id
            for stem_id in frequent_ids
            if not words.describe_token(ENGLISH, stems[stem_id])[1] & words.PUNCTUATION
        ]
    else:
        frequent_ids = _rank_stems_by_frequency([corpus.tokens], _MIN_WORD_COUNT)
        output_words = _rank_stems_by_frequency([corpus.labels[~label_is_present]], 1)[
            : recipe.output_words
        ]
    ordered = list(dict.fromkeys(output_words + frequent_ids))[
        : max(recipe.words, len(output_words))
    ]
    vocabulary = _build_vocabulary(
        corpus, [stems[stem_id] for stem_id in ordered], len(output_words), recipe
    )

    is_generable = np.isin(corpus.labels[first_labels], [0, *output_words]).all(axis=1)
    absent_counts = (label_counts - present_counts) * is_generable
    topics = np.argsort(-absent_counts, kind="stable")[: recipe.topics]
    topics = topics[absent_counts[topics] >= MIN_LABEL_COUNT]
    topic_ids = np.zeros(len(hashes), dtype=np.int32)
    topic_ids[topics] = np.arange(1, len(topics) + 1)

    is_kept = label_counts >= MIN_LABEL_COUNT
    counts = np.stack([label_counts, present_counts, document_counts], axis=1).clip(
        max=np.iinfo(np.uint16).max
    )
    columns: list[Array] = [hashes, counts.astype(np.uint16), topic_ids]
    table = PhraseTable(*(np.insert(column[is_kept], 0, 0, axis=0) for column in columns))
    spellings = _choose_topic_spellings(corpus, topic_ids[label_phrases], case_counts[topics])
    return Lexicon(
        vocabulary,
        table,
        spellings,
        recipe.max_phrase_words,
        recipe.prune_spans,
        recipe.classified_topics,
        corpus.read_languages(),
        _find_topic_languages(corpus, topic_ids[label_phrases]),
    )


def _find_topic_languages(corpus: Corpus, label_topics: Ints) -> list[str] | None:
    """Return the language codes of each topic, or None if `corpus` has one language.

    `label_topics` is the topic id of each label. A topic belongs to the language in which it is
    most often a label, and to any other in which it is a label several times.
    """
    if len(codes := np.array([language.code for language in corpus.read_languages()])) == 1:
        return None
    counts = np.zeros((label_topics.max() + 1, len(codes)), dtype=np.int64)
    np.add.at(counts, (label_topics, corpus.label_languages), 1)
    return [" ".join(codes[row >= min(int(row.max()), MIN_LABEL_COUNT)]) for row in counts]


def count_phrases(corpus: Corpus, phrases: Hashes) -> Ints:
    """Return the counts [phrases, 3] in `corpus` of the sorted `phrases`, as in `PhraseTable`."""
    label_is_present, document_counts, _ = _count_occurrences(corpus, phrases)
    rows = np.searchsorted(phrases, corpus.label_hashes).clip(max=len(phrases) - 1)
    is_known = phrases[rows] == corpus.label_hashes
    masks = is_known, is_known & label_is_present
    return np.stack(
        [*(np.bincount(rows[mask], minlength=len(phrases)) for mask in masks), document_counts],
        axis=1,
    )


def _count_occurrences(corpus: Corpus, phrases: Hashes) -> tuple[Array, Ints, Ints]:
    """Return three arrays about the texts of `corpus` and the sorted `phrases`.

    They are [labels], whether each label occurs in its paper's text; [phrases], how many texts
    contain each phrase; and [phrases, 2], how often abstracts write it without and with capitals.
    The corpus is divided between the processes of joblib's current configuration.
    """
    chunk_starts = np.arange(0, len(corpus), _CHUNK_PAPERS)
    job_count = min(effective_n_jobs(None), -(-len(chunk_starts) // _MIN_CHUNKS_PER_JOB))
    jobs = (
        delayed(_count_chunks)(corpus, phrases, starts.tolist())
        for starts in np.array_split(chunk_starts, job_count)
    )
    present, document_counts, case_counts = zip(*Parallel(job_count)(jobs), strict=True)
    return np.concatenate(present), reduce(np.add, document_counts), reduce(np.add, case_counts)


def _count_chunks(
    corpus: Corpus, phrases: Hashes, chunk_starts: list[int]
) -> tuple[Array, Ints, Ints]:
    """Return the arrays of `_count_occurrences` for the chunks of papers at `chunk_starts`."""
    present, document_counts = [], np.zeros(len(phrases), dtype=np.int64)
    case_counts = np.zeros((len(phrases), 2), dtype=np.int64)
    for start in chunk_starts:
        papers = range(start, min(start + _CHUNK_PAPERS, len(corpus)))
        hashes, flags = corpus.pad_papers(papers)
        spans = find_spans(hashes, flags, corpus.labels.shape[1])
        distinct = np.unique(spans.first_indices)
        distinct = distinct[np.argsort(spans.hashes[distinct])]
        rows = np.searchsorted(phrases, spans.hashes[distinct]).clip(max=len(phrases) - 1)
        is_known = phrases[rows] == spans.hashes[distinct]
        np.add.at(document_counts, rows[is_known], 1)
        _count_capitals(spans, flags, distinct[is_known], rows[is_known], case_counts)
        bounds = corpus.label_bounds[papers.start : papers.stop + 1]
        label_rows = np.repeat(np.arange(len(papers)), np.diff(bounds))
        labels = salt_by_row(corpus.label_hashes[bounds[0] : bounds[-1]], label_rows)
        present.append(np.isin(labels, salt_by_row(spans.hashes, spans.rows)))
    return np.concatenate(present), document_counts, case_counts


def _count_capitals(
    spans: Spans, flags: Ints, span_indices: Ints, rows: Ints, case_counts: Ints
) -> None:
    """Add the spans at `span_indices` to `rows` of `case_counts`: column 1 if capitalised, or 0."""
    papers, starts = spans.rows[span_indices], spans.starts[span_indices]
    in_title = flags[papers, starts] & words.IN_TITLE != 0
    # A title or the start of a sentence is capitalised whatever the phrase.
    is_informative = ~in_title & (flags[papers, starts - 1] & words.PUNCTUATION == 0)
    cumulative_capitals = np.cumsum(flags & (words.CAPITALISED | words.UPPER_CASE) != 0, axis=1)
    has_capitals = (
        cumulative_capitals[papers, starts + spans.lengths[span_indices] - 1]
        > cumulative_capitals[papers, starts - 1]
    )
    np.add.at(case_counts, (rows[is_informative], has_capitals[is_informative].astype(int)), 1)


def _rank_stems_by_frequency(columns: list[Ints], min_count: int) -> list[int]:
    """Return the stem ids in `columns` with at least `min_count` uses, most frequent first."""
    counts = np.zeros(max(int(column.max(initial=0)) for column in columns) + 1, dtype=np.int64)
    for stems in map(np.ravel, columns):
        for start in range(
            0, len(stems), _COUNTING_BLOCK_SIZE
        ):  # bincount copies its input to int64
            counts += np.bincount(
                stems[start : start + _COUNTING_BLOCK_SIZE], minlength=len(counts)
            )
    counts[0] = 0
    order = np.argsort(-counts, kind="stable")
    return list(order[counts[order] >= min_count].tolist())


def _build_vocabulary(
    corpus: Corpus, stems: list[str], output_count: int, recipe: DataRecipe
) -> TokenVocabulary:
    """Return the vocabulary of `stems`, of which the decoder generates the first `output_count`."""
    spelling_counts = {stem: Counter[str]() for stem in stems[:output_count]}
    for label in corpus.read_label_spellings():
        for word in re.split(r"[\s/]+", label):
            if (stem := word.lower().replace("-", "")) in spelling_counts:
                spelling_counts[stem][word] += 1
    spellings = [
        _choose_spelling(counts or Counter([stem])) for stem, counts in spelling_counts.items()
    ]
    specials = list(SPECIAL_TOKENS)
    return TokenVocabulary(specials + stems, specials + spellings, recipe.suffix_buckets)


def _choose_topic_spellings(corpus: Corpus, label_topics: Ints, case_counts: Ints) -> list[str]:
    """Return each topic's spelling by id, given the topic id of each label in `label_topics`."""
    spelling_counts: dict[int, Counter[str]] = defaultdict(Counter)
    for topic, spelling in zip(map(int, label_topics), corpus.read_label_spellings(), strict=True):
        if topic:
            spelling_counts[topic][spelling] += 1
    return [
        "",
        *(
            _match_abstract_case(spelling_counts[topic], *case_counts[topic - 1])
            for topic in sorted(spelling_counts)
        ),
    ]


def _match_abstract_case(spellings: Counter[str], lower_count: int, capitalised_count: int) -> str:
    """Return one of `spellings`, in the case that the two counts from abstracts support.

    Running text distinguishes a name from a common phrase better than keyword lists do.
    """
    preferred = _choose_spelling(spellings)
    if lower_count + capitalised_count < _MIN_CASE_OCCURRENCES:
        return preferred
    if lower_count >= _MIN_LOWER_CASE_SHARE * (lower_count + capitalised_count):
        return preferred.lower() if lower_count > capitalised_count else preferred
    return next((text for text, _ in spellings.most_common() if not text.islower()), preferred)


def _choose_spelling(spellings: Counter[str]) -> str:
    """Return the most frequent of `spellings`, preferring lower case unless that is rare.

    Keyword lists capitalise freely, so a phrase that is sometimes in lower case is not a name.
    """
    lower = Counter({text: count for text, count in spellings.items() if text.islower()})
    is_name = lower.total() < _MIN_LOWER_CASE_SHARE * spellings.total()
    return (spellings if is_name else lower).most_common(1)[0][0]
