"""Bundles, checkpoints and built vocabularies that earlier versions stored still open, whole.

Each archive holds stored files, and in results.json their writer's results. Never regenerate one.

aided-1, published-1   Release 8c467cb, format 1: a small run on synthetic papers, and its bundle.
aided-2                Release fec3ac7, format 2: the same, for the shipped design. interrupted.pt
                       is a checkpoint from the middle of its last phase, with optimiser state.
vocabulary-1           Commit 16cec25, whose manifest has no `borrows_labels`: a vocabulary trained
                       on synthetic records. Its ranker reads no keyphrases.
vocabulary-1-fec3ac7   Release fec3ac7: the same, but its ranker reads the keyphrases of aided-2.

To keep the vocabularies small, their word vectors cover only a few words.
"""

import json
import shutil
import tarfile
from dataclasses import replace

import pytest
from papers import FIXTURES, generate_synthetic_papers, write_papers
from processes import run_keyphrase, start_server
from thesaurus import ABSTRACT, GERMAN, TITLE, generate_synthetic_records

from keyphrase.model import Options, Paper, load
from keyphrase.training.data.run_directory import RunDirectory
from keyphrase.training.loop.checkpoints import Checkpoint
from keyphrase.training.loop.trainer import train

UNSEEN_PAPERS = generate_synthetic_papers(10, seed=9)
AIDED_ARCHIVES = ["aided-1", "aided-2"]
FAST_FINE_TUNING = """
extends = "finetune"
spans.learning_rate = 0.02
likelihood = { epochs = 6, learning_rate = 0.02 }
adversarial = { rounds = 1, generator_papers = 100 }
"""


def extract_archive(name, output_directory):
    with tarfile.open(FIXTURES / "released" / f"{name}.tar.xz") as archive:
        archive.extractall(output_directory)
    return output_directory


@pytest.fixture(params=[*AIDED_ARCHIVES, "published-1"])
def released_directory(request, tmp_path):
    return extract_archive(request.param, tmp_path)


def assert_released_results(directory, actual):
    expected = json.loads((directory / "results.json").read_text())
    assert actual == [pytest.approx(scores, abs=2e-4) for scores in expected]


def generate_phrase_scores(bundle):
    with load(bundle, "cpu", threads=1) as model:
        results = model.generate_many(UNSEEN_PAPERS, Options(scores=True))
        return [{p.text: p.score for p in result.present + result.absent} for result in results]


def resume_training(run):
    """Train from the last checkpoint of `run` to the end, and return the progress of round 1."""
    recipe = Checkpoint.load(run.get_checkpoint_path("last")).recipe
    run.get_checkpoint_path("round-1").unlink()
    papers = generate_synthetic_papers(300, seed=1)
    train(recipe, papers, generate_synthetic_papers(30, seed=3), run, "cpu", 1)
    return Checkpoint.load(run.get_checkpoint_path("round-1")).progress


def test_a_released_bundle_is_served(released_directory):
    documents = [{"title": paper.title, "abstract": paper.abstract} for paper in UNSEEN_PAPERS]
    with start_server("--model", released_directory / "bundle", "--threads", 1) as client:
        response = client.post("/keyphrases/batch", json={"documents": documents, "scores": True})
    results = response.json()["results"]
    actual = [{p["text"]: p["score"] for p in r["present"] + r["absent"]} for r in results]
    assert_released_results(released_directory, actual)


def test_a_released_checkpoint_is_exported_over_a_released_bundle(released_directory):
    bundle = released_directory / "bundle"
    run_keyphrase("export", released_directory / "run", bundle, "--checkpoint", "round-1")
    assert_released_results(released_directory, generate_phrase_scores(bundle))


@pytest.mark.parametrize("archive", AIDED_ARCHIVES)
def test_a_released_run_resumes_between_phases(archive, tmp_path):
    run = RunDirectory(extract_archive(archive, tmp_path) / "run")
    assert Checkpoint.load(run.get_checkpoint_path("last")).progress.checkpoint_name == "round-1"
    shutil.copy(run.get_checkpoint_path("pretrained"), run.get_checkpoint_path("last"))
    assert resume_training(run).validations["round-1"]["present_F1@M"] > 95


def test_a_released_run_resumes_in_the_middle_of_a_phase(tmp_path):
    run = RunDirectory(extract_archive("aided-2", tmp_path) / "run")
    expected = Checkpoint.load(run.get_checkpoint_path("round-1")).progress
    interrupted = Checkpoint.load(
        shutil.copy(tmp_path / "interrupted.pt", run.get_checkpoint_path("last"))
    )
    assert interrupted.optimiser and interrupted.progress.step == 3
    actual = resume_training(run)
    assert actual.log[:-2] == interrupted.progress.log
    assert [entry["run_step"] for entry in actual.log] == [e["run_step"] for e in expected.log]
    assert actual.validations["round-1"]["present_F1@M"] > 95


@pytest.mark.parametrize("archive", AIDED_ARCHIVES)
@pytest.mark.system
def test_a_released_bundle_is_fine_tuned(archive, tmp_path):
    """The bundle predicts two present phrases per paper; the new labels keep only the second."""
    bundle, tuned = extract_archive(archive, tmp_path) / "bundle", tmp_path / "tuned"
    papers = [
        replace(p, keyphrases=p.keyphrases[1:]) for p in generate_synthetic_papers(120, seed=5)
    ]
    (recipe := tmp_path / "fast.toml").write_text(FAST_FINE_TUNING)
    options = "--model", bundle, "--recipe", recipe, "--out", tuned, "--threads", 1
    run_keyphrase("finetune", write_papers(tmp_path / "train.jsonl", papers), *options)
    actual = [set(scores) for scores in generate_phrase_scores(tuned)]
    assert actual == [set(paper.keyphrases[1:]) for paper in UNSEEN_PAPERS]


def test_a_released_vocabulary_suggests_the_same_subjects(tmp_path):
    bundle = extract_archive("aided-2", tmp_path / "model") / "bundle"
    vocabulary = extract_archive("vocabulary-1-fec3ac7", tmp_path) / "vocabulary"
    papers = [
        Paper(record["title"], record["abstract"])
        for record in generate_synthetic_records(5, seed=9)
    ]
    options = Options(4, scores=True, language="en", vocabulary=vocabulary)
    with load(bundle, "cpu", threads=1) as model:
        results = list(model.generate_many([Paper(TITLE, ABSTRACT), *papers], options))
    actual = [{subject.id: subject.score for subject in result.subjects} for result in results]
    assert_released_results(tmp_path, actual)


@pytest.mark.parametrize(("language", "fields"), [("en", (TITLE, ABSTRACT)), ("de", GERMAN)])
def test_a_vocabulary_with_an_older_manifest_suggests_the_same_subjects(
    shipped, tmp_path, language, fields
):
    vocabulary = extract_archive("vocabulary-1", tmp_path) / "vocabulary"
    expected = json.loads((tmp_path / "results.json").read_text())[language]
    options = Options(4, scores=True, language=language, vocabulary=vocabulary)
    subjects = shipped.generate(Paper(*fields), options).subjects
    assert {subject.id: subject.score for subject in subjects} == pytest.approx(expected, abs=0.001)
