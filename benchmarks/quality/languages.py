"""The tables of docs/languages.md: language detection, and our model compared with YAKE."""

import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import click
from yake import KeywordExtractor

from benchmarks.support.cli import CONTEXT_SETTINGS, EXISTING_DIRECTORY
from benchmarks.support.markdown import print_header, print_row
from keyphrase.model import Model, Paper, load
from keyphrase.service.files.records import read_labelled_papers
from keyphrase.training.evaluation.metrics import evaluate_model, evaluate_predictions

_LANGUAGES = "fr", "es", "pt", "de"
_YAKE_NGRAM_SIZES = 1, 2, 3
_YAKE_TOP_K = 10  # more than 5, since the evaluation protocol removes duplicates


def tune_yake(papers: Sequence[Paper], language: str) -> tuple[float, int]:
    """Return YAKE's best present F1@5 on `papers` in `language`, and the n-gram size that gave it.

    The size is tuned on the papers that are scored, which favours YAKE.
    """
    scores = []
    for size in _YAKE_NGRAM_SIZES:
        extract_keywords = KeywordExtractor(lan=language, n=size, top=_YAKE_TOP_K).extract_keywords
        predictions = [
            [text for text, _ in extract_keywords(f"{paper.title}. {paper.abstract}")]
            for paper in papers
        ]
        metrics = evaluate_predictions(papers, predictions, language=language)
        scores.append((metrics["present_F1@5"], size))
    return max(scores)


def evaluate_detection(model: Model, papers: Sequence[Paper], language: str) -> list[str]:
    """Return three table cells for `model` on `papers`, which are all in `language`.

    They are the detection accuracy on whole papers, that on titles, and the papers per second.
    """
    start_time = time.perf_counter()
    accuracy = fmean([result.language == language for result in model.generate_many(papers)])
    throughput = len(papers) / (time.perf_counter() - start_time)
    title_results = model.generate_many(Paper(paper.title) for paper in papers if paper.title)
    title_accuracy = fmean(result.language == language for result in title_results)
    return [f"{accuracy:.2%}", f"{title_accuracy:.1%}", f"{throughput:.0f}"]


@click.command(context_settings=CONTEXT_SETTINGS)
@click.argument("data_directory", type=EXISTING_DIRECTORY)
@click.option("--split", default="test", help="test or valid.")
def main(data_directory: Path, split: str) -> None:
    """Print the accuracy of language detection and of keyphrases, per language.

    DATA_DIRECTORY contains labelled JSON Lines: languages/{fr,es,pt,de}.SPLIT.jsonl.xz, and for
    English corpus/{cs,science}.SPLIT.jsonl.xz.
    """

    def read_split(*stems: str) -> list[Paper]:
        return list(
            read_labelled_papers([data_directory / f"{stem}.{split}.jsonl.xz" for stem in stems])
        )

    datasets = {language: read_split(f"languages/{language}") for language in _LANGUAGES}
    english_papers, ratios = read_split("corpus/cs", "corpus/science"), []
    with load(device="cpu", threads=1) as model:
        print_header("", "Papers", "Language right", "From the title alone", "Papers a second")
        for language, papers in (datasets | {"en": english_papers}).items():
            print_row(language, len(papers), *evaluate_detection(model, papers, language))
        print()
        print_header(
            "", "YAKE F1@5 (length)", "Our F1@5", "Ratio", "Our F1@M", "Phrases", "Absent F1@5"
        )
        for language, papers in datasets.items():
            # The model is not given the language: it detects it, as it does by default.
            metrics = evaluate_model(papers, model.generate_many)
            yake_f1, ngram_size = tune_yake(papers, language)
            ratios.append(ratio := metrics["present_F1@5"] / yake_f1)
            print_row(
                language,
                f"{yake_f1:.1f} ({ngram_size})",
                f"{metrics['present_F1@5']:.1f}",
                f"{ratio:.2f}",
                *(
                    f"{metrics[key]:.1f}"
                    for key in ("present_F1@M", "present_count", "absent_F1@5")
                ),
            )
    print(f"\nMean ratio {fmean(ratios):.2f}, worst {min(ratios):.2f}")


if __name__ == "__main__":
    main()
