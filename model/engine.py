"""The inference pipeline: tokenise, batch, encode, decode, score, select.

`Engine.generate` runs the steps, which are defined below it in that order. Scoring a caller's
phrases, which needs no decoding or selection, comes last.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, batched
from typing import Protocol

from keyphrase.model.arrays import Ints
from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.thresholds import Thresholds
from keyphrase.model.bundle.vocabulary import Stems
from keyphrase.model.errors import InputError
from keyphrase.model.features.windows import TokenisedPaper, WindowedPaper
from keyphrase.model.inference.batching import plan_batches
from keyphrase.model.inference.encoded_batch import EncodedBatch, ScoredCandidate
from keyphrase.model.inference.runtime import BatchSize, Runtime
from keyphrase.model.languages.english import ENGLISH
from keyphrase.model.schema import Options, Paper, Result, ScoredPhrase, ScoreRequest, Scores
from keyphrase.model.selection.absent import compute_min_absent_score
from keyphrase.model.selection.lists import Selection
from keyphrase.model.selection.merging import merge_windows
from keyphrase.model.text.cleaning import clean_abstract, clean_text, clean_title
from keyphrase.model.text.language import detect_language
from keyphrase.model.text.matching import Occurrences
from keyphrase.model.text.tokens import stem_phrase

WindowIndex = tuple[int, int]  # a paper's index, and the index of a window in that paper
_MAX_PHRASES_PER_CALL = 64  # each phrase attends over its whole window, so this bounds memory


class FallbackEngines(Protocol):
    """The engines for the languages that an engine's lexicon does not support."""

    def supports_language(self, language: str) -> bool:
        """Return True if one of the engines supports the language code `language`."""

    def get_engine(self, language: str) -> Engine:
        """Return the engine for the language code `language`."""


@dataclass(frozen=True, eq=False)
class Engine:
    """One model's graphs, lexicon and thresholds, and the pipeline that runs them."""

    runtime: Runtime
    lexicon: Lexicon
    name: str = ""
    thresholds: Thresholds = Thresholds()  # noqa: RUF009
    fallback_engines: FallbackEngines | None = None

    def generate(
        self, requests: Sequence[tuple[Paper, Options]], sizes: list[BatchSize] | None = None
    ) -> list[Result]:
        """Return a result for each of `requests`; no result depends on the other requests.

        The size of each batch is appended to `sizes`, if that is given.
        """
        papers_by_engine: dict[Engine, dict[int, WindowedPaper]] = defaultdict(dict)
        for index, (paper, options) in enumerate(requests):
            engine, windowed = self._tokenise_paper(paper, options.language)
            papers_by_engine[engine][index] = windowed
        results: dict[int, Result] = {}
        for engine, papers in papers_by_engine.items():
            results.update(
                engine._run_pipeline(papers, [options for _, options in requests], sizes)
            )
        return [results[index] for index in range(len(requests))]

    def _run_pipeline(
        self,
        papers: Mapping[int, WindowedPaper],
        options: Sequence[Options],
        sizes: list[BatchSize] | None = None,
    ) -> Iterator[tuple[int, Result]]:
        """Yield the index and result of each tokenised paper; its key indexes `options` too."""
        candidates: dict[int, dict[int, list[ScoredCandidate]]] = defaultdict(dict)
        for indices in self._batch_windows(papers, sizes):
            is_ranked = [options[paper].top_k is not None for paper, _ in indices]
            batch = self._encode_windows(papers, indices)
            tokens = self._decode_phrases(batch, is_ranked)
            scored = self._score_phrases(batch, tokens, is_ranked)
            for (paper, window), window_candidates in zip(indices, scored, strict=True):
                candidates[paper][window] = window_candidates
            selections = {
                paper: self._select_phrases(papers[paper], candidates.pop(paper), options[paper])
                for paper, window in indices
                if window == 0  # a paper's first window is processed last
            }
            yield from self._build_results(batch, selections, options)
            del batch  # frees its tensors before the next batch is encoded

    def _tokenise_paper(self, paper: Paper, language: str | None) -> tuple[Engine, WindowedPaper]:
        """Return the engine for the language of `paper`, and the paper in that engine's tokens.

        `language` is the requested language code; if it is None, the language is detected.
        """
        title, abstract = clean_title(paper.title), clean_abstract(paper.abstract)
        default_code, tokenised = self.lexicon.languages[0].code, None
        if default_code == ENGLISH.code == (language or default_code):
            # Detection would add a third to the total time, and most papers do not need it.
            tokenised = TokenisedPaper(title, abstract, self.lexicon, default_code)
            if tokenised.has_known_vocabulary:
                return self, WindowedPaper(tokenised, self.thresholds, default_code)
        detection = detect_language(title.text, abstract.text, self._supports_language, language)
        code, engine = detection.code or default_code, self
        if (
            not self.lexicon.find_language(code)
            and self.fallback_engines
            and self.fallback_engines.supports_language(code)
        ):
            engine = self.fallback_engines.get_engine(code)
        supported_code = code if engine.lexicon.find_language(code) else None
        if tokenised is None or (supported_code or default_code) != default_code:
            tokenised = TokenisedPaper(
                title, abstract, engine.lexicon, supported_code or default_code
            )
        return engine, WindowedPaper(
            tokenised, engine.thresholds, supported_code, detection.excluded_sentences
        )

    def _supports_language(self, code: str) -> bool:
        """Return True if this engine or a fallback engine supports the language `code`."""
        return bool(
            self.lexicon.find_language(code)
            or (self.fallback_engines and self.fallback_engines.supports_language(code))
        )

    def _batch_windows(
        self, papers: Mapping[int, WindowedPaper], sizes: list[BatchSize] | None = None
    ) -> Iterator[list[WindowIndex]]:
        """Yield batches of similar-length windows of `papers`, and append each size to `sizes`.

        First windows are batched separately and last, because a paper's list is scored against
        its first window once all its candidates are known.
        """
        later_windows = [
            (paper, window) for paper in papers for window in range(1, len(papers[paper].windows))
        ]
        for indices in (later_windows, [(paper, 0) for paper in papers]):
            lengths = [
                len(papers[paper].windows[window].token_indices) for paper, window in indices
            ]
            for rows in plan_batches(lengths, self.runtime.batch_costs):
                if sizes is not None:
                    paper_count = 0 if indices is later_windows else len(rows)
                    counts = [lengths[row] for row in rows]
                    sizes.append(BatchSize(paper_count, sum(counts), len(rows) * max(counts)))
                yield [indices[row] for row in rows]

    def _encode_windows(
        self, papers: Mapping[int, WindowedPaper], indices: Sequence[WindowIndex]
    ) -> EncodedBatch:
        """Run the encoder on the windows of `papers` at `indices`, and return the batch."""
        windows = [papers[paper].windows[window] for paper, window in indices]
        return EncodedBatch(windows, self.runtime, self.lexicon, self.thresholds)

    def _decode_phrases(self, batch: EncodedBatch, is_ranked: Sequence[bool]) -> Ints:
        """Return the candidate phrases of `batch`, as tokens [windows, phrases, words].

        A window that `is_ranked` (its request has `top_k`) also gets the candidate heads' phrases.
        """
        return batch.decode_candidates(is_ranked)

    def _score_phrases(
        self, batch: EncodedBatch, tokens: Ints, is_ranked: Sequence[bool]
    ) -> list[list[ScoredCandidate]]:
        """Return the scored candidates of each window of `batch`, from the decoded `tokens`.

        Unless a window `is_ranked`, absent phrases that no default list could include are dropped.
        """
        return batch.score_candidates(tokens, is_ranked, compute_min_absent_score(self.thresholds))

    def _select_phrases(
        self, paper: WindowedPaper, by_window: Mapping[int, list[ScoredCandidate]], options: Options
    ) -> Selection:
        """Return the phrases that `options` select for `paper` from its candidates `by_window`."""
        candidates = merge_windows(paper, by_window, options.top_k is not None, self.thresholds)
        return Selection(paper, candidates, options, self.lexicon, self.thresholds)

    def _build_results(
        self, batch: EncodedBatch, selections: Mapping[int, Selection], options: Sequence[Options]
    ) -> Iterator[tuple[int, Result]]:
        """Yield the paper index and result of each of `selections`, one per window of `batch`.

        Sequence scores are computed only if one of these papers' `options` requests scores.
        """
        scores = [0.0] * len(selections)
        if any(options[paper].scores for paper in selections):
            scores = self._score_lists(
                batch, [selection.get_scores() for selection in selections.values()]
            )
        for (paper, selection), score in zip(selections.items(), scores, strict=True):
            yield paper, selection.build_result(self.name, score)

    def _score_lists(
        self, batch: EncodedBatch, phrase_scores: Sequence[Mapping[Stems, float]]
    ) -> list[float]:
        """Return each window's sequence score, for the top phrases in its `phrase_scores`."""
        max_count = self.thresholds.list_score_phrases
        return batch.score_lists(
            [
                sorted(scores, key=lambda stems: (-scores[stems], stems))[:max_count]
                for scores in phrase_scores
            ]
        )

    def warm_up(self, papers: Sequence[Paper]) -> None:
        """Run every graph on `papers`, without loading the language identifier."""
        code = self.lexicon.languages[0].code
        windowed = {
            index: WindowedPaper(
                TokenisedPaper(
                    clean_text(paper.title), clean_text(paper.abstract), self.lexicon, code
                ),
                self.thresholds,
                code,
            )
            for index, paper in enumerate(papers)
        }
        list(self._run_pipeline(windowed, [Options(top_k=1, scores=True)] * len(papers)))

    def prepare_paper(self, paper: Paper) -> WindowedPaper:
        """Return `paper` tokenised and split into windows. The engine must have no fallbacks."""
        return self._tokenise_paper(paper, None)[1]

    def encode_papers(
        self, papers: Sequence[WindowedPaper]
    ) -> Iterator[tuple[list[WindowIndex], EncodedBatch]]:
        """Yield the window indices and the encoded batch of each batch of `papers`.

        This is the pipeline up to the encoder, for callers that inspect unselected candidates.
        """
        for indices in self._batch_windows(papers_by_index := dict(enumerate(papers))):
            yield indices, self._encode_windows(papers_by_index, indices)

    def score(self, paper: Paper, request: ScoreRequest) -> Scores:
        """Return the scores of `request.keyphrases` for `paper`; one with no word scores zero."""
        engine, windowed = self._tokenise_paper(paper, request.language)
        return engine._score_keyphrases(windowed, request.keyphrases)

    def _score_keyphrases(self, paper: WindowedPaper, texts: Sequence[str]) -> Scores:
        """Return the scores of the phrases `texts`, each against its primary window in `paper`."""
        phrases = [stem_phrase(text, paper.tokens.language) for text in texts]
        occurrences = Occurrences(paper.tokens)
        _check_occurrence_count(occurrences, phrases, texts)
        phrases_by_window: dict[int, list[Stems]] = defaultdict(list, {0: []})
        for stems in dict.fromkeys(filter(None, phrases)):
            phrases_by_window[paper.find_primary_window(stems)].append(stems)
        scores: dict[Stems, float] = {}
        # Window 0 comes last, because the sequence score needs its batch.
        for window, window_phrases in reversed(phrases_by_window.items()):
            batch = self._encode_windows({0: paper}, [(0, window)])
            for chunk in batched(window_phrases, _MAX_PHRASES_PER_CALL, strict=False):
                scores.update(zip(chunk, batch.score_phrases([chunk])[0], strict=True))
        spans = {stems: occurrences.get_spans(stems) for stems in scores}
        scored = [
            ScoredPhrase(text, " ".join(stems), spans.get(stems, []), scores.get(stems, 0.0))
            for text, stems in zip(texts, phrases, strict=True)
        ]
        return Scores(scored, self._score_lists(batch, [scores])[0], self.name)


def _check_occurrence_count(
    occurrences: Occurrences, phrases: Sequence[Stems], texts: Sequence[str]
) -> None:
    """Raise InputError if `phrases` have more `occurrences` than the request has characters.

    `texts` are the phrases as sent. Without a limit, repeated phrases in a repetitive text could
    make a response of any size.
    """
    limit = sum(map(len, (occurrences.tokens.title.text, occurrences.tokens.abstract.text, *texts)))
    if any(
        count > limit for count in accumulate(len(occurrences[stems]) for stems in phrases if stems)
    ):
        raise InputError(
            "too_large",
            f"the keyphrases occur over {limit:,} times in all; the limit is one occurrence "
            "for each character of the text and the keyphrases",
        )
