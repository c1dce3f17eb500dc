"""The tables of docs/quality.md: our model, YAKE and KeyBERT, with bootstrap intervals."""

import json
import random
import re
import subprocess
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import click
import numpy as np
from joblib import Memory

from benchmarks.support.cli import CONTEXT_SETTINGS, EXISTING_DIRECTORY
from benchmarks.support.datasets import BENCHMARK_FILES, read_papers_with_labels
from benchmarks.support.markdown import print_header, print_row
from keyphrase.model import Model, Options, Paper, load
from keyphrase.model.arrays import Array
from keyphrase.model.bundle.manifest import SHIPPED
from keyphrase.model.languages.english import ENGLISH
from keyphrase.training.evaluation import bootstrap, metrics, protocol
from keyphrase.training.evaluation.calibration import compute_auc, compute_calibration_error

CORPUS_FILES = {
    "cs.test": "corpus/cs.test.jsonl.xz",
    "science.test": "corpus/science.test.jsonl.xz",
}
TEST_FILES = BENCHMARK_FILES | CORPUS_FILES | {"DUC": "benchmarks/raw/duc2001.test.jsonl"}
TUNING_FILES = (
    "benchmarks/tokenised/kp20k-1000.valid.jsonl",
    "benchmarks/raw/inspec.valid.jsonl",
    "corpus/cs.valid.jsonl.xz",
    "corpus/science.valid.jsonl.xz",
)
# The grid that is searched. `keyphrase_peers.py` describes the syntax of a setting.
PEER_SETTINGS = {
    "YAKE": [f"{max_words},{threshold}" for max_words in (1, 2, 3) for threshold in (0.7, 0.9, 1)],
    "KeyBERT": [
        f"{ngram_range},{diversity},{candidate_type}"
        for ngram_range, candidate_type in (
            ("1,1", "ngrams"),
            ("1,2", "ngrams"),
            ("1,2", "runs"),
            ("1,3", "runs"),
        )
        for diversity in (0, 0.3, 0.6)
    ],
}
# Indexers assign longer phrases than authors do, so no one YAKE setting is best on every dataset.
YAKE_AUTHOR_SETTING = "YAKE", "2,0.9"
_TUNING_PAPERS_PER_FILE = 100
_CACHE = Memory(Path(__file__).parents[1] / ".cache", verbose=0)

type Predictions = Sequence[Sequence[str]]  # ranked phrases per paper
type Datasets = dict[str, list[Paper]]
# By dataset: [1 + resamples, 2]. The columns are F1@5 and F1@M, and row 0 is the point estimate.
type Samples = dict[str, Array]


@click.command(context_settings=CONTEXT_SETTINGS)
@click.argument("data_directory", type=EXISTING_DIRECTORY)
@click.option("--peers", "python", metavar="PYTHON", help="An interpreter with YAKE and KeyBERT.")
@click.option("--model", "bundle", type=EXISTING_DIRECTORY, default=SHIPPED, help="A bundle.")
@click.option(
    "--before",
    "pretrained_bundle",
    type=EXISTING_DIRECTORY,
    help="A bundle of the same run's `pretrained` checkpoint, before adversarial training.",
)
def main(
    data_directory: Path, python: str | None, bundle: Path, pretrained_bundle: Path | None
) -> None:
    """Print F1 and calibration on the test sets in DATA_DIRECTORY, which docs/quality.md lists.

    The peers are slow, so their predictions are cached in benchmarks/.cache.
    """
    datasets = {
        name: read_papers_with_labels(data_directory / file) for name, file in TEST_FILES.items()
    }
    rows: dict[str, dict[str, Samples]] = {}  # by system, then by kind of phrase
    if python:
        tuned = [(system, _tune_peer(system, data_directory, python)) for system in PEER_SETTINGS]
        for system, setting in sorted({*tuned, YAKE_AUTHOR_SETTING}):
            ranked = {
                name: _run_peer(system, [setting], _format_texts(papers), python)[0]
                for name, papers in datasets.items()
            }
            samples = _bootstrap_f1(datasets, ranked, ranked, "present")
            rows[f"{system} ({setting})"] = {"present": samples}
    for name, path in (("Ours, before adversarial training", pretrained_bundle), ("Ours", bundle)):
        if path:
            with load(path) as model:
                default, top_5 = (_predict_phrases(model, datasets, Options(k)) for k in (None, 5))
            rows[name] = {k: _bootstrap_f1(datasets, default, top_5, k) for k in protocol.KINDS}
    rows["Ours, default list"] = {
        kind: _bootstrap_f1(datasets, default, default, kind) for kind in protocol.KINDS
    }
    for kind in protocol.KINDS:
        for column, metric in enumerate(("F1@5", "F1@M")):
            table = {name: row[kind] for name, row in rows.items() if kind in row}
            if metric == "F1@M":  # the peers rank phrases, but do not predict their number M
                table = {n: row for n, row in table.items() if "(" not in n and "list" not in n}
                if pretrained_bundle:
                    before, after = table.values()
                    table["Gain"] = {name: after[name] - before[name] for name in after}
            _print_f1_table(f"{kind.capitalize()} {metric}", table, column)
    with load(bundle) as model:
        _print_calibration_table(model, {name: datasets[name] for name in CORPUS_FILES})


def _format_texts(papers: Sequence[Paper]) -> list[str]:
    """Return the peers' input for `papers`: the title and abstract that our model gets, joined."""
    inputs = map(metrics.replace_digit_tokens, papers)
    return [f"{paper.title.rstrip(' .')}. {paper.abstract}" for paper in inputs]


@_CACHE.cache(ignore=["python"])  # type: ignore[untyped-decorator]
def _run_peer(system: str, settings: list[str], texts: list[str], python: str) -> list[Predictions]:
    """Run `system` under the interpreter `python`, and return its predictions per setting."""
    command = [python, "-m", "benchmarks.quality.keyphrase_peers", system, *settings]
    return list(json.loads(subprocess.check_output(command, input=json.dumps(texts), text=True)))


def _tune_peer(system: str, data_directory: Path, python: str) -> str:
    """Return the setting of `system` with the highest mean present F1@5 on `TUNING_FILES`."""
    f1_sums = dict.fromkeys(PEER_SETTINGS[system], 0.0)
    for file in TUNING_FILES:
        papers = read_papers_with_labels(data_directory / file)[:_TUNING_PAPERS_PER_FILE]
        outputs = _run_peer(system, PEER_SETTINGS[system], _format_texts(papers), python)
        for setting, predictions in zip(f1_sums, outputs, strict=True):
            f1_sums[setting] += metrics.evaluate_predictions(papers, predictions)["present_F1@5"]
    return max(f1_sums, key=f1_sums.__getitem__)


def _predict_phrases(model: Model, datasets: Datasets, options: Options) -> dict[str, Predictions]:
    return {
        name: [
            *map(
                metrics.list_phrase_texts,
                metrics.predict_labelled_papers(papers, model.generate_many, options),
            )
        ]
        for name, papers in datasets.items()
    }


def _bootstrap_f1(
    datasets: Datasets, default: dict[str, Predictions], top_5: dict[str, Predictions], kind: str
) -> Samples:
    """Return resamples of the F1@5 of `top_5` and the F1@M of `default`, for phrases of `kind`.

    The extra key "Mean" is the mean over the datasets of `BENCHMARK_FILES`.
    """
    samples = {}
    for name, papers in datasets.items():
        is_tokenised, columns = protocol.is_tokenised(papers), []
        for predictions, cutoff in ((top_5[name], protocol.CUTOFF), (default[name], None)):
            pairs = zip(papers, predictions, strict=True)
            comparisons = [
                protocol.compare_predictions(*pair, is_tokenised).by_kind[kind] for pair in pairs
            ]
            columns.append(bootstrap.resample_f1(cutoff, comparisons))
        samples[name] = np.array(columns).T
    mean = np.mean([samples[name] for name in BENCHMARK_FILES], axis=0)
    return {name: samples[name] for name in BENCHMARK_FILES} | {"Mean": mean} | samples


def _print_f1_table(title: str, rows: dict[str, Samples], column: int) -> None:
    """Print a row per system of `rows`. `column` is 0 for F1@5, and 1 for F1@M."""
    names = list(next(iter(rows.values())))
    print()
    print_header(title, *names)
    for system, samples in rows.items():
        print_row(
            system, *(bootstrap.format_with_margin(samples[name][:, column]) for name in names)
        )


def _print_calibration_table(model: Model, datasets: Datasets) -> None:
    """Print the calibration error, AUC and pairwise accuracy of the scores of `model`."""
    headings = "Present error", "Present AUC", "Absent error", "Absent AUC"
    print()
    print_header("Set", *headings, "Authors' list wins", "Own absent keyword wins")
    for name, papers in datasets.items():
        results = metrics.predict_labelled_papers(papers, model.generate_many, metrics.TOP_5)
        pairs = [metrics.collect_scores_and_hits(papers, results, kind) for kind in protocol.KINDS]
        cells = [
            f"{metric(*pair):.3f}"
            for pair in pairs
            for metric in (compute_calibration_error, compute_auc)
        ]
        list_accuracy = fmean(_prefers_gold_list(model, paper) for paper in papers)
        absent_accuracy = _compute_absent_pairwise_accuracy(model, papers)
        print_row(name, *cells, f"{list_accuracy:.1%}", f"{absent_accuracy:.1%}")


def _compute_absent_pairwise_accuracy(model: Model, papers: list[Paper]) -> float:
    """Return how often a paper's gold absent keyphrase outscores that of a random paper.

    One pair is sampled per paper that has an absent keyphrase. A tie counts as an error.
    """
    rng, absent_by_paper = random.Random(0), {}
    for paper in papers:
        gold_stems = protocol.compare_predictions(paper, [], tokenised=False).by_kind["absent"].gold
        if absent := [text for text in paper.keyphrases if protocol.stem_text(text) in gold_stems]:
            absent_by_paper[paper] = absent
    absent_lists = list(absent_by_paper.values())
    pairs = (
        model.score(paper, [rng.choice(absent), rng.choice(rng.choice(absent_lists))]).keyphrases
        for paper, absent in absent_by_paper.items()
    )
    return fmean(positive.score > negative.score for positive, negative in pairs)


def _prefers_gold_list(model: Model, paper: Paper) -> bool:
    """Return True if the gold list of `paper` outscores as many random bigrams of its abstract.

    The bigrams contain no stop words, which would make them trivial to reject.
    """
    tokens = re.findall(r"\w[\w-]*|\S", paper.abstract)
    words = [t if t[0].isalpha() and t.lower() not in ENGLISH.stop_words else "" for t in tokens]
    bigrams = [f"{a} {b}" for a, b in pairwise(words) if a and b] or ["it is"]
    negatives = random.Random(paper.title).sample(bigrams, min(len(bigrams), len(paper.keyphrases)))
    gold_score = model.score(paper, paper.keyphrases).sequence_score
    return gold_score > model.score(paper, negatives).sequence_score


if __name__ == "__main__":
    main()
