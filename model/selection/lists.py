"""Turn one paper's scored candidates into its result: filter, rank, spell and locate them."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, islice
from operator import attrgetter

from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.phrase_table import NO_TOPIC
from keyphrase.model.bundle.thresholds import Thresholds
from keyphrase.model.bundle.vocabulary import TokenVocabulary
from keyphrase.model.features.windows import WindowedPaper
from keyphrase.model.inference.encoded_batch import ScoredCandidate
from keyphrase.model.languages.rules import Language
from keyphrase.model.schema import AbsentPhrase, Options, PresentPhrase, Result
from keyphrase.model.selection.absent import is_relevant, select_absent
from keyphrase.model.selection.fragments import FragmentDetector
from keyphrase.model.selection.present import select_present
from keyphrase.model.text.matching import Occurrences
from keyphrase.model.text.tokens import Tokens, stem_phrase

_SCORE = attrgetter("score")


class Selection:
    """The phrases selected from one paper's `candidates`.

    The values of `top_k` and `min_score` only truncate the lists; they never change their order or
    what precedes the cut.
    """

    def __init__(
        self,
        paper: WindowedPaper,
        candidates: Sequence[ScoredCandidate],
        options: Options,
        lexicon: Lexicon,
        thresholds: Thresholds,
    ) -> None:
        self._paper, self._options, self._lexicon = paper, options, lexicon
        self._occurrences = occurrences = Occurrences(tokens := paper.tokens)
        distinct = {candidate.stems: candidate for candidate in candidates}
        is_default = not options.top_k
        ranked = sorted(sorted(distinct.values()), key=_SCORE, reverse=True)  # ties by stems
        present_candidates, absent_candidates = list[ScoredCandidate](), list[ScoredCandidate]()
        # The text determines whether a phrase is present, wherever the decoder put it.
        for candidate in ranked:
            if candidate.is_span or occurrences[candidate.stems]:
                present_candidates.append(candidate)
            elif paper.allows_absent_phrases and is_relevant(
                candidate, not is_default, tokens, lexicon, thresholds
            ):
                absent_candidates.append(candidate)
        fragments = FragmentDetector(
            tokens, lexicon.vocabulary, thresholds, is_default, present_candidates
        )
        # Exclusions apply after `fragments` is built, or the second phrase would inherit the top
        # phrase's exemption.
        if options.exclude:
            excluded = _stem_phrases(tuple(options.exclude), tokens.language)
            present_candidates, absent_candidates = (
                [candidate for candidate in group if candidate.stems not in excluded]
                for group in (present_candidates, absent_candidates)
            )
        present = select_present(present_candidates, occurrences, fragments, thresholds)
        leading = list(islice(present, thresholds.leading_present_phrases))
        max_count = min(options.top_k or len(distinct), len(distinct))
        selected = [candidate for candidate, _ in islice(chain(leading, present), max_count)]
        if absent_candidates:
            signatures = [signature for _, signature in leading]
            selected += islice(
                select_absent(absent_candidates, tokens, signatures, is_default), max_count
            )
        self.selected = (
            [candidate for candidate in selected if candidate.score >= options.min_score]
            if options.min_score
            else selected
        )

    def get_scores(self) -> dict[tuple[str, ...], float]:
        """Return the score of each selected phrase, keyed by its stems."""
        return {candidate.stems: candidate.score for candidate in self.selected}

    def build_result(self, model_name: str, sequence_score: float) -> Result:
        """Return the `Result` of `model_name`, with scores and `sequence_score` if requested."""
        occurrences, present, absent = self._occurrences, [], []
        for candidate in self.selected:
            text, key = (
                spell_phrase(occurrences, candidate, self._lexicon),
                " ".join(candidate.stems),
            )
            score = candidate.score if self._options.scores else None
            if spans := occurrences.get_spans(candidate.stems):
                present.append(PresentPhrase(text, key, spans, score))
            else:
                absent.append(AbsentPhrase(text, key, score))
        list_score, paper = sequence_score if self._options.scores else None, self._paper
        return Result(
            present, absent, list_score, paper.warnings, model_name, language=paper.language
        )


def spell_phrase(occurrences: Occurrences, candidate: ScoredCandidate, lexicon: Lexicon) -> str:
    """Return the display text of `candidate`.

    It is the first of its `occurrences`, or else its topic's spelling in `lexicon`, or else its
    words spelt one by one.
    """
    if start_indices := occurrences[candidate.stems]:
        return occurrences.tokens.get_spelling(start_indices[0], len(candidate.stems))
    if candidate.topic != NO_TOPIC:
        return lexicon.topics[candidate.topic]
    return " ".join(
        [_spell_word(occurrences.tokens, stem, lexicon.vocabulary) for stem in candidate.stems]
    )


def _spell_word(tokens: Tokens, stem: str, vocabulary: TokenVocabulary) -> str:
    """Return the spelling of `stem` in `vocabulary`, or else its first spelling in `tokens`."""
    if (word_id := vocabulary.ids.get(stem, vocabulary.size)) < vocabulary.output_size:
        return vocabulary.spellings[word_id]
    return tokens.get_spelling(tokens.stems.index(stem), 1)


@lru_cache(maxsize=8)  # the papers of one request share their exclusions
def _stem_phrases(phrases: tuple[str, ...], language: Language) -> frozenset[tuple[str, ...]]:
    """Return the set of stem tuples of `phrases` in `language`."""
    return frozenset(stem_phrase(phrase, language) for phrase in phrases)
