"""Learn a language's rules from public word lists and from labelled papers in it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from keyphrase.model.errors import KeyphraseError
from keyphrase.model.languages.english import ENGLISH
from keyphrase.model.languages.identification import identify_language
from keyphrase.model.languages.rules import MIN_PLURAL_LENGTH, Language
from keyphrase.model.schema import Paper

_WORD = re.compile(r"[^\W\d_]+")
_ELIDED = re.compile(r"(?<![\w'])([^\W\d_]{1,6})'(?=[^\W\d_]{2})")
_UNSPACED_LANGUAGES = frozenset("bo dz ja km lo my th zh".split())
_MAX_CHARACTERS_PER_WORD = 25
# Their dictionary forms are masculine or infinitive, which would make "donner" of "données".
_PLURALS_IN_S = frozenset("ca es fr gl pt".split())
_MAX_SHORT_WORD_LENGTH = 4  # letters
_SHORT_WORD_SHARE, _LONG_WORD_SHARE = (
    0.015,
    0.15,
)  # the minimum shares of papers that contain a stop word
_MAX_EDGE_SHARE = 0.002  # of a stop word's occurrences that begin or end a label
_MIN_ELISIONS = 5
_MAX_WORDS = 60_000


def detect_language(paper: Paper, candidates: Sequence[str] = ()) -> str:
    """Return the code of the language of `paper`, restricted to `candidates` if there are any."""
    if len(candidates) == 1:
        return candidates[0]
    return identify_language(f"{paper.title} {paper.abstract}", candidates)[0] or next(
        iter(candidates), ""
    )


def learn_languages(codes: Sequence[str], papers: Sequence[Paper]) -> list[Language]:
    """Return the rules for each of `codes`, learnt from those of `papers` that are in it."""
    by_code = defaultdict(list)
    for paper in papers:
        by_code[detect_language(paper, codes)].append(paper)
    return [
        ENGLISH if code == ENGLISH.code else _learn_language(code, by_code[code]) for code in codes
    ]


def check_word_spacing(code: str, papers: Sequence[Paper]) -> None:
    """Raise if the language `code`, or the text of `papers`, has no spaces between words."""
    texts = [f"{paper.title} {paper.abstract}" for paper in papers]
    word_count = sum(len(text.split()) for text in texts)
    if code in _UNSPACED_LANGUAGES or sum(map(len, texts)) > _MAX_CHARACTERS_PER_WORD * word_count:
        raise KeyphraseError(
            f"the papers' language ({code}) is written without spaces between its words, "
            "but training supports only languages with spaces"
        )


def _learn_language(code: str, papers: Sequence[Paper]) -> Language:
    """Return the stop words, singular forms and elisions of the language `code` in `papers`."""
    if not papers:
        raise KeyphraseError(f"data.languages includes {code}, but no paper is in that language")
    check_word_spacing(code, papers)
    spellings, word_counts, document_counts, edge_counts, elision_counts = (
        Counter[str]() for _ in range(5)
    )
    for paper in papers:
        text = f"{paper.title} {paper.abstract}"
        spellings.update(_WORD.findall(text))
        word_counts.update(words := _WORD.findall(_normalise_text(text)))
        document_counts.update(set(words))
        elision_counts.update(_ELIDED.findall(_normalise_text(text)))
        for label in filter(None, map(_WORD.findall, map(_normalise_text, paper.keyphrases))):
            edge_counts.update({label[0], label[-1]})

    def is_stop_word(word: str) -> bool:
        """Return True if `word` is frequent, and rarely begins or ends a label.

        The public lists also contain "system" and "state", which often end a phrase.
        """
        min_share = _SHORT_WORD_SHARE if len(word) <= _MAX_SHORT_WORD_LENGTH else _LONG_WORD_SHARE
        max_edge_count = _MAX_EDGE_SHARE * word_counts[word] * (10 if len(word) < 3 else 1)
        return (
            document_counts[word] >= min_share * len(papers) and edge_counts[word] <= max_edge_count
        )

    candidates = _load_public_stop_words(code) or {
        word for word in document_counts if document_counts[word] > len(papers) / 2
    }
    stop_words = set(filter(is_stop_word, candidates))
    elisions = {
        word
        for word, count in elision_counts.items()
        if count >= _MIN_ELISIONS and word in candidates
    }
    # Use each word's most frequent spelling: in German a capital distinguishes nouns from verbs.
    top_spellings = {
        _normalise_text(spelling): spelling
        for spelling, _ in reversed(spellings.most_common(_MAX_WORDS))
    }
    return Language(
        code,
        frozenset(stop_words | {f"{word}'" for word in elisions}),
        *_derive_suffix_rules(
            _find_singulars(
                code, (top_spellings[word] for word in top_spellings if word not in stop_words)
            )
        ),
        elisions=frozenset(elisions),
        # As in "vitamine A" or "type I".
        closing_names=frozenset(word.upper() for word in stop_words if len(word) == 1),
    )


def _normalise_text(text: str) -> str:
    """Return `text` case-folded, with straight apostrophes."""
    return text.casefold().replace("’", "'")


def _load_public_stop_words(code: str) -> set[str]:
    """Return the stopwordsiso list for the language `code`, which may be empty."""
    from stopwordsiso import stopwords

    return {word.casefold().removesuffix("'") for word in stopwords(code)}


def _find_singulars(code: str, words: Iterable[str]) -> dict[str, str]:
    """Return the singular of each of `words` that is in simplemma's dictionary for `code`."""
    from simplemma.strategies import DictionaryLookupStrategy
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    if code not in SUPPORTED_LANGUAGES:
        return {}
    dictionary = DictionaryLookupStrategy()

    def get_lemma(word: str) -> str:
        lemma = dictionary.get_lemma(word, code) or ""
        return lemma if lemma.isalpha() else ""

    def get_singular(word: str) -> str:
        if code not in _PLURALS_IN_S:
            # A lemma may itself be an inflection, and all forms must map to the same word.
            return get_lemma(get_lemma(word)) or get_lemma(word)
        if (word := word.lower())[-1] not in "sx" or get_lemma(word).lower() == word:
            return word
        truncated = word[:-1]
        return (
            truncated
            if get_lemma(word)
            in (truncated, get_lemma(truncated), get_lemma(get_lemma(truncated) or truncated))
            else get_lemma(word)
        )

    return {
        _normalise_text(word): _normalise_text(get_singular(word))
        for word in words
        if len(word) > 2 and get_lemma(word)
    }


def _derive_suffix_rules(singulars: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the exceptions and suffix rules that reproduce `singulars` and generalise from it."""
    endings: dict[str, str] = {}
    rules = Language("", frozenset(), {}, endings)
    for length in range(1, 8):
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        for word, singular in singulars.items():
            if (
                len(word) > length + 1
                and len(word) >= MIN_PLURAL_LENGTH
                and singular.startswith(word[:-length])
            ):
                votes[word[-length:]][singular[len(word) - length :]] += 1
        ending_counts = Counter(word[-length:] for word in singulars if len(word) > length + 1)
        for ending, counts in votes.items():
            [(replacement, count)] = counts.most_common(1)
            is_regular = count >= 4 and count > 0.7 * ending_counts[ending]
            if is_regular and rules.singularise(f"___{ending}") != f"___{replacement}":
                endings[ending] = replacement
        rules = Language("", frozenset(), {}, dict(endings))
    return {
        word: singular
        for word, singular in singulars.items()
        if rules.singularise(word) != singular
    }, endings
