"""Annif's MLLM, Omikuji Bonsai and their ensemble, for `benchmarks.quality.subjects`.

This module runs in a separate environment that has `annif[omikuji]`, and must not import
`keyphrase`.
"""

import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from benchmarks.support.cli import EXISTING_DIRECTORY
from benchmarks.support.timing import measure_time

_MAX_MLLM_RECORDS = 2000  # more do not improve its accuracy
_COMMON_SETTINGS = "language=en\nvocab=subjects\nanalyzer=snowball(english)\nlimit=100\n"
_PROJECTS_TEMPLATE = f"""[mllm]
{_COMMON_SETTINGS}backend=mllm
[bonsai]
{_COMMON_SETTINGS}backend=omikuji
cluster_balanced=False
cluster_k=100
max_depth=3
ngram=2
min_df=2
[mean]
{_COMMON_SETTINGS}backend=ensemble
sources=mllm:{{}},bonsai:{{}}
"""


def load_projects(mllm_weight: float) -> dict[str, Any]:
    """Write projects.cfg with `mllm_weight` in the ensemble, and return its projects by id."""
    from annif.registry import AnnifRegistry

    Path("projects.cfg").write_text(_PROJECTS_TEMPLATE.format(mllm_weight, 1 - mllm_weight))
    return dict(AnnifRegistry("projects.cfg", "data", False).get_projects())


def train_projects() -> None:
    """Load vocabulary.ttl and train MLLM and Bonsai on train.tsv, in the working directory."""
    executable = Path(sys.executable).with_name("annif")
    for command in (
        "load-vocab subjects vocabulary.ttl",
        f"train mllm train.tsv --docs-limit {_MAX_MLLM_RECORDS} --jobs 1",
        "train bonsai train.tsv --jobs 1",
    ):
        subprocess.run([executable, *command.split()], stdout=sys.stderr, check=True)


def suggest_subjects(project: Any, file: str) -> tuple[list[Any], list[Any]]:
    """Return the suggestion batches of `project` for the TSV `file`, and the file's documents."""
    from annif.corpus import DocumentFileTSV

    batches = list(DocumentFileTSV(file, project.subjects).doc_batches)
    documents = [document for batch in batches for document in batch]
    return [project.suggest(batch) for batch in batches], documents


def tune_mllm_weight(mllm: Any, bonsai: Any, cutoff: int) -> float:
    """Return the weight of `mllm` against `bonsai` that maximises F1@`cutoff` on valid.tsv."""
    from annif.suggestion import SuggestionBatch

    mllm_batches, documents = suggest_subjects(mllm, "valid.tsv")
    bonsai_batches, _ = suggest_subjects(bonsai, "valid.tsv")

    def score_weight(weight: float) -> float:
        """Return a value that is proportional to the ensemble's mean F1 at `weight`."""
        pairs = zip(mllm_batches, bonsai_batches, strict=True)
        batches = (SuggestionBatch.from_averaged(list(p), [weight, 1 - weight]) for p in pairs)
        predictions = (
            {suggestion.subject_id for suggestion in suggestions}
            for batch in batches
            for suggestions in batch.filter(cutoff)
        )
        return sum(
            len(ids & set(document.subject_set)) / max(1, len(ids) + len(document.subject_set))
            for ids, document in zip(predictions, documents, strict=True)
        )

    return max((step / 20 for step in range(1, 20)), key=score_weight)


@click.command()
@click.argument("directory", type=EXISTING_DIRECTORY)
@click.argument("cutoff", type=int)
def main(directory: Path, cutoff: int) -> None:
    """Train and test Annif, and write its predictions and timings to DIRECTORY/results.json.

    DIRECTORY contains vocabulary.ttl and {train,valid,test}.tsv. The ensemble is tuned for F1 at
    CUTOFF subjects.
    """
    os.chdir(directory)
    # An untrained Punkt sentence tokeniser, so that NLTK downloads nothing.
    nltk_data = Path("nltk_data").resolve()
    (punkt := nltk_data / "tokenizers/punkt_tab/english").mkdir(parents=True)
    for name in ("collocations.tab", "sent_starters.txt", "abbrev_types.txt", "ortho_context.tab"):
        (punkt / name).touch()
    os.environ["NLTK_DATA"] = str(nltk_data)

    load_projects(0.5)  # training reads projects.cfg
    with measure_time() as build_timing:
        train_projects()
    results: dict[str, Any] = {"build_timing": asdict(build_timing), "predictions": {}}
    projects = load_projects(0.5)
    projects = load_projects(tune_mllm_weight(projects["mllm"], projects["bonsai"], cutoff))
    suggest_subjects(projects["mean"], "valid.tsv")  # loads its models and warms its caches
    for name in ("mean", "mllm", "bonsai"):
        with measure_time() as test_timing:
            batches, _ = suggest_subjects(projects[name], "test.tsv")
        results.setdefault("test_timing", asdict(test_timing))  # only the ensemble's is reported
        results["predictions"][name] = [
            [projects[name].subjects[suggestion.subject_id].uri for suggestion in suggestions]
            for batch in batches
            for suggestions in batch.filter(10)
        ]
    Path("results.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
