"""Evaluate a model, or a file's predictions, on labelled papers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from keyphrase.model.arrays import Array
from keyphrase.model.errors import KeyphraseError
from keyphrase.model.schema import Options, Paper, Result
from keyphrase.training.evaluation import protocol
from keyphrase.training.evaluation.calibration import compute_auc, compute_calibration_error

Metrics = dict[str, float]
Generate = Callable[[Sequence[Paper], Options], Iterable[Result]]
TOP_5 = Options(top_k=5, scores=True)
_DIGIT_REPLACEMENT = "7"


def evaluate_predictions(
    papers: Sequence[Paper],
    default_lists: Sequence[Sequence[str]],
    top_5_lists: Sequence[Sequence[str]] | None = None,
    language: str | None = None,
) -> Metrics:
    """Return the protocol's metrics for predictions on those of `papers` that have keyphrases.

    F1@5 scores `top_5_lists` if they are given, and every other metric `default_lists`. `language`
    selects the stemmer, and is detected if it is None.
    """
    labelled = [index for index, paper in enumerate(papers) if paper.keyphrases]
    if not labelled:
        raise KeyphraseError(f"no paper has any keyphrases to score against, among {len(papers):,}")
    tokenised, languages = (
        protocol.is_tokenised(papers),
        protocol.detect_languages(papers, language),
    )

    def compare_lists(lists: Sequence[Sequence[str]]) -> list[protocol.Comparison]:
        """Return the comparison of every labelled paper with its predictions in `lists`."""
        return [
            protocol.compare_predictions(papers[n], lists[n], tokenised, languages[n])
            for n in labelled
        ]

    default = compare_lists(default_lists)
    top_5 = default if top_5_lists is None else compare_lists(top_5_lists)
    metrics: Metrics = {"documents": len(labelled), "skipped": len(papers) - len(labelled)}
    for kind in protocol.KINDS:
        by_kind = [comparison.by_kind[kind] for comparison in default]
        metrics |= {
            f"{kind}_F1@5": protocol.compute_f1_at(
                protocol.CUTOFF, [comparison.by_kind[kind] for comparison in top_5]
            ),
            f"{kind}_F1@M": protocol.compute_f1_at(None, by_kind),
            f"{kind}_default_F1@5": protocol.compute_f1_at(protocol.CUTOFF, by_kind),
            f"{kind}_count": fmean(len(lists.predicted) for lists in by_kind),
            f"{kind}_count_error": fmean(
                abs(len(lists.predicted) - len(lists.gold)) for lists in by_kind
            ),
            f"{kind}_papers_share": fmean(bool(lists.predicted) for lists in by_kind),
        }
    metrics["alpha_nDCG@5"] = fmean(
        protocol.compute_alpha_ndcg_at_5(comparison.predicted, comparison.gold)
        for comparison in default
    )
    metrics["repeated_share"] = fmean(comparison.repeated_share for comparison in default)
    return {name: round(value, 3) for name, value in metrics.items()}


def evaluate_model(
    papers: Sequence[Paper], generate: Generate, language: str | None = None
) -> Metrics:
    """Return the protocol's metrics, calibration error and AUC of `generate` on `papers`.

    `language` is that of the papers, or None to detect it.
    """
    options = (replace(list_options, language=language) for list_options in (Options(), TOP_5))
    default, top_5 = (
        predict_labelled_papers(papers, generate, list_options) for list_options in options
    )
    metrics = evaluate_predictions(
        papers, [*map(list_phrase_texts, default)], [*map(list_phrase_texts, top_5)], language
    )
    for kind in protocol.KINDS:
        scored = collect_scores_and_hits(papers, top_5, kind)
        metrics[f"{kind}_calibration_error"] = round(compute_calibration_error(*scored), 3)
        metrics[f"{kind}_AUC"] = round(compute_auc(*scored), 3)
    return metrics


def predict_labelled_papers(
    papers: Sequence[Paper], generate: Generate, options: Options
) -> list[Result]:
    """Return the results of `generate` with `options` for `papers`; empty for unlabelled ones."""
    results = iter(
        generate([replace_digit_tokens(paper) for paper in papers if paper.keyphrases], options)
    )
    return [next(results) if paper.keyphrases else Result([], [], None, [], "") for paper in papers]


def collect_scores_and_hits(
    papers: Sequence[Paper], results: Sequence[Result], kind: str
) -> tuple[Array, Array]:
    """Return the scores of the `kind` phrases in `results`, and which are gold in `papers`."""
    tokenised, scores, hits = protocol.is_tokenised(papers), [], []
    for paper, result in zip(papers, results, strict=True):
        language = result.language or "en"
        gold = protocol.stem_gold_phrases(paper, tokenised, language)
        for phrase in getattr(result, kind):
            scores.append(phrase.score)
            hits.append(protocol.stem_text(phrase.text, tokenised, language) in gold)
    return np.array(scores, dtype=float), np.array(hits, dtype=bool)


def replace_digit_tokens(paper: Paper) -> Paper:
    """Return `paper` with a number in place of the benchmarks' <digit> token, as model input."""
    title, abstract = (
        field.replace(protocol.DIGIT, _DIGIT_REPLACEMENT) for field in (paper.title, paper.abstract)
    )
    return replace(paper, title=title, abstract=abstract)


def list_phrase_texts(result: Result) -> list[str]:
    """Return the texts of the present and then the absent phrases in `result`."""
    return [phrase.text for phrase in result.present] + [phrase.text for phrase in result.absent]
