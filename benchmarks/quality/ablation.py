"""The F1 that the decoder adds to its candidate heads, and the sources of the model's phrases."""

from collections import Counter
from pathlib import Path
from statistics import fmean

import click
import numpy as np

from benchmarks.support.cli import CONTEXT_SETTINGS, EXISTING_DIRECTORY
from benchmarks.support.datasets import BENCHMARK_FILES, read_papers_with_labels
from benchmarks.support.markdown import print_header, print_row
from keyphrase.model import Options, Paper, Result, load
from keyphrase.model.arrays import Array
from keyphrase.model.bundle.manifest import SHIPPED, read_manifest
from keyphrase.model.schema import GPU_MEMORY
from keyphrase.model.workers.worker import EngineSettings
from keyphrase.training.evaluation import bootstrap, protocol
from keyphrase.training.evaluation.metrics import predict_labelled_papers, replace_digit_tokens

type Datasets = dict[str, list[Paper]]
type Predictions = dict[str, list[list[str]]]  # present phrases by dataset, then by paper
_THRESHOLDS = np.arange(0.08, 0.21, 0.01)
_SOURCES = "Classified topics", "Other topics", "No topic"


@click.command(context_settings=CONTEXT_SETTINGS)
@click.argument("data_directory", type=EXISTING_DIRECTORY)
@click.argument("pretrained_bundle", type=EXISTING_DIRECTORY)
@click.option("--model", "bundle", type=EXISTING_DIRECTORY, default=SHIPPED, help="A bundle.")
def main(data_directory: Path, pretrained_bundle: Path, bundle: Path) -> None:
    """Compare the decoder's lists with thresholded head scores on the sets in DATA_DIRECTORY.

    docs/quality.md lists the files of DATA_DIRECTORY. PRETRAINED_BUNDLE is exported from the same
    run's `pretrained` checkpoint, before adversarial training.
    """
    datasets = {
        name: read_papers_with_labels(data_directory / file)
        for name, file in BENCHMARK_FILES.items()
    }
    ranked = _generate_results(bundle, datasets, Options(top_k=32, scores=True))
    scores = [p.score or 0 for results in ranked.values() for r in results for p in r.present]
    scores.sort(reverse=True)

    def apply_threshold(threshold: float) -> Predictions:
        return {
            name: [[p.text for p in r.present if (p.score or 0) >= threshold] for r in results]
            for name, results in ranked.items()
        }

    def evaluate_threshold(threshold: float) -> Array:
        return _bootstrap_f1(datasets, apply_threshold(threshold))

    # Tuned on the test papers, which favours the heads.
    best_threshold = max(_THRESHOLDS, key=lambda threshold: evaluate_threshold(threshold)[0])
    print_header(
        "List",
        "Mean present phrases",
        "F1@M",
        "Difference from the heads at equal length",
        "Difference from the heads' best",
    )
    rows = {
        f"Heads, at their best threshold ({best_threshold:.2f})": apply_threshold(best_threshold)
    }
    for stage, path in (("before", pretrained_bundle), ("after", bundle)):
        rows[f"Decoder, {stage} adversarial training"] = {
            name: [[phrase.text for phrase in result.present] for result in results]
            for name, results in _generate_results(path, datasets, Options()).items()
        }
    for name, predictions in rows.items():
        lengths = [len(phrases) for lists in predictions.values() for phrases in lists]
        f1, equal_length_threshold = _bootstrap_f1(datasets, predictions), scores[sum(lengths) - 1]
        gains = (f1 - evaluate_threshold(t) for t in (equal_length_threshold, best_threshold))
        print_row(name, f"{fmean(lengths):.1f}", *map(bootstrap.format_with_margin, (f1, *gains)))
    _print_phrase_sources(bundle, [paper for papers in datasets.values() for paper in papers])


def _generate_results(
    bundle: Path, datasets: Datasets, options: Options
) -> dict[str, list[Result]]:
    with load(bundle) as model:
        return {
            name: predict_labelled_papers(papers, model.generate_many, options)
            for name, papers in datasets.items()
        }


def _bootstrap_f1(datasets: Datasets, predictions: Predictions) -> Array:
    """Return the mean present F1@M over `datasets`: the point estimate, then its resamples."""
    samples = []
    for name, papers in datasets.items():
        pairs = zip(papers, predictions[name], strict=True)
        present = [
            protocol.compare_predictions(*pair, tokenised=True).by_kind["present"] for pair in pairs
        ]
        samples.append(bootstrap.resample_f1(None, present))
    return np.asarray(np.mean(samples, axis=0))


def _print_phrase_sources(bundle: Path, papers: list[Paper]) -> None:
    """Print absent phrase counts by source, and how many decoded phrases were not candidates."""
    engine = EngineSettings(bundle, read_manifest(bundle), "cpu", GPU_MEMORY).open_engine()
    topic_indices = {topic: index for index, topic in enumerate(engine.lexicon.topics)}
    inputs, counts = [replace_digit_tokens(paper) for paper in papers], Counter[tuple[str, str]]()
    for mode, options in (("default", Options()), ("top 5", Options(top_k=5))):
        results = engine.generate([(paper, options) for paper in inputs])
        for paper, result in zip(papers, results, strict=True):
            gold = protocol.stem_gold_phrases(paper, tokenised=True)
            for phrase in result.absent:
                if phrase.text not in topic_indices:
                    source = "No topic"
                elif topic_indices[phrase.text] > (engine.lexicon.classified_topics or np.inf):
                    source = "Other topics"
                else:
                    source = "Classified topics"
                counts[mode, source] += 1
                counts[f"{mode}, right", source] += protocol.stem_text(phrase.text, True) in gold
    print()
    print_header("Absent phrases", *_SOURCES)
    for row in ("default", "default, right", "top 5", "top 5, right"):
        print_row(row, *(f"{counts[row, source]:,}" for source in _SOURCES))
    decoded_count = novel_count = 0
    for _, batch in engine.encode_papers([engine.prepare_paper(paper) for paper in inputs]):
        for decoded, candidates in zip(batch.run_decoder(), batch.candidates, strict=True):
            phrases = decoded[decoded[:, 0] > 0]
            decoded_count += len(phrases)
            novel_count += int(np.sum(~(phrases[:, None] == candidates).all(axis=2).any(axis=1)))
    print(f"\nOf {decoded_count:,} decoded phrases, {novel_count:,} were no head's candidate.")


if __name__ == "__main__":
    main()
