"""Training a vocabulary and evaluation work without any package of the `train` extra."""

import json
import os
import re
import subprocess
import sys
import tomllib

import pytest
from papers import generate_synthetic_papers, write_papers
from processes import KEYPHRASE, ROOT, build_environment
from thesaurus import generate_synthetic_records, write_records, write_vocabulary

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
TRAIN_MODULES = [
    re.match(r"[\w-]+", requirement)[0].replace("-", "_")
    for requirement in PROJECT["optional-dependencies"]["train"]
]


@pytest.fixture
def run_plain_install(tmp_path):
    """A function that runs `keyphrase`. In it and its workers, TRAIN_MODULES fail to import."""
    for name in TRAIN_MODULES:
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError({name!r}, name={name!r})")
    variables = build_environment()
    paths = filter(None, [str(tmp_path), variables.get("PYTHONPATH")])
    variables["PYTHONPATH"] = os.pathsep.join(paths)

    def run_command(*arguments):
        completed = subprocess.run(
            [KEYPHRASE, *arguments], env=variables, capture_output=True, text=True, timeout=600
        )
        assert completed.returncode == 0, completed.stderr
        return completed.stdout

    probe = subprocess.run(
        [sys.executable, "-c", "import torch"], env=variables, capture_output=True, text=True
    )
    assert "ModuleNotFoundError" in probe.stderr
    return run_command


def test_a_vocabulary_is_trained_and_evaluated(run_plain_install, tmp_path):
    source, vocabulary = write_vocabulary(tmp_path), tmp_path / "built"
    train = write_records(tmp_path / "train.jsonl", generate_synthetic_records(60, seed=1))
    gold = write_records(tmp_path / "gold.jsonl", generate_synthetic_records(20, seed=2))
    run_plain_install("vocabulary", "build", source, "--train", train, "--out", vocabulary)
    assert json.loads((vocabulary / "manifest.json").read_text())["records"] == 60
    metrics = json.loads(run_plain_install("evaluate", gold, "--vocabulary", vocabulary, "--json"))
    assert metrics["documents"] == 20
    assert metrics["subjects_nDCG@5"] > 90


def test_keyphrases_are_evaluated(run_plain_install, tmp_path):
    gold = write_papers(tmp_path / "gold.jsonl", generate_synthetic_papers(10, seed=1))
    metrics = json.loads(run_plain_install("evaluate", gold, "--json"))
    assert metrics["documents"] == 10
    assert metrics["present_F1@5"] > 10
