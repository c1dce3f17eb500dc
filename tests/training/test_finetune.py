"""`keyphrase finetune`, from the shipped model."""

import csv
from dataclasses import replace
from pathlib import Path

import pytest
from papers import SEGMENTATION, generate_synthetic_papers, write_papers
from processes import KEYPHRASE, build_environment, run_in_background, run_keyphrase, wait_until

from keyphrase.model import KeyphraseError, Options, Paper, load
from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.manifest import SHIPPED, read_manifest
from keyphrase.model.engine import Engine
from keyphrase.model.networks.graphs import TorchRuntime
from keyphrase.model.networks.guided.network import GuidedNetwork
from keyphrase.model.networks.weights import read_weights
from keyphrase.training import finetune as finetune_module
from keyphrase.training.config.common import DataRecipe
from keyphrase.training.config.recipe import load_recipe, parse_recipe
from keyphrase.training.data.corpus import prepare_corpus
from keyphrase.training.data.run_directory import RunDirectory
from keyphrase.training.finetune import finetune
from keyphrase.training.systems.guided.extending import extend_lexicon, extend_weights

HEADINGS = {"marine biology": "Zorblatic Waters, Coastal", "public health": "Quuxine Care"}


def replace_labels_with_headings(papers):
    return [
        Paper(p.title, p.abstract, tuple(HEADINGS.get(label, label) for label in p.keyphrases))
        for p in papers
    ]


@pytest.mark.system
def test_it_learns_headings_made_of_new_words_from_a_named_column(tmp_path):
    with (tmp_path / "ours.csv").open("w", newline="") as file:
        papers = replace_labels_with_headings(generate_synthetic_papers(200, seed=1))
        rows = ([p.title, p.abstract, "; ".join(p.keyphrases)] for p in papers)
        csv.writer(file).writerows([["Title", "Abstract", "Headings"], *rows])
    command = "finetune", tmp_path / "ours.csv", "--out", tmp_path / "mine", "--threads", 1
    assert "--label-column" in run_keyphrase(*command, check=False).stderr
    report = run_keyphrase(*command, "--label-column", "Headings").stdout
    metrics = {line.split()[0]: line.split()[1:] for line in report.splitlines()}
    for kind in ("present", "absent"):
        before, after = map(float, metrics[f"{kind}_F1@M"])
        assert after > before
    with load(tmp_path / "mine", threads=1) as model:
        unseen = [
            p for p in generate_synthetic_papers(80, seed=9) if "marine biology" in p.keyphrases
        ]
        best = [result.absent[0].text for result in model.generate_many(unseen, Options(top_k=1))]
        assert model.manifest.training["started_from"] == read_manifest(SHIPPED).name
    assert best.count("Zorblatic Waters, Coastal") > 0.75 * len(best)


def test_extending_a_model_preserves_its_scores(shipped, tmp_path):
    old, config = Lexicon.load(SHIPPED), parse_recipe(shipped.manifest.recipe).network
    corpus = prepare_corpus(
        replace_labels_with_headings(generate_synthetic_papers(50, seed=1)), 400, 1, tmp_path
    )
    new = extend_lexicon(old, corpus, DataRecipe())
    assert new.vocabulary.ids["zorblatic"] < new.vocabulary.output_size
    network = GuidedNetwork(config, new)
    network.load_state_dict(extend_weights(read_weights(SHIPPED), config, old, new))
    options = Options(top_k=5, scores=True)
    [result] = Engine(TorchRuntime(network), new, "").generate([(SEGMENTATION, options)])
    expected = {p.key: p.score for p in shipped.generate(SEGMENTATION, options).present}
    assert expected
    assert {p.key: p.score for p in result.present} == pytest.approx(expected, abs=0.02)


@pytest.mark.system
def test_the_weights_are_kept_if_fine_tuning_does_not_improve_them(tmp_path, shipped):
    papers = generate_synthetic_papers(40, seed=2)
    lists = (
        [p.text for p in result.present + result.absent] for result in shipped.generate_many(papers)
    )
    self_labelled = [
        replace(p, keyphrases=tuple(predictions))
        for p, predictions in zip(papers, lists, strict=True)
    ]
    report = finetune(SHIPPED, self_labelled, load_recipe("finetune"), tmp_path / "b", "cpu", 1)
    assert not report.has_improved
    old, new = read_weights(SHIPPED), read_weights(tmp_path / "b")
    assert [name for name in old if not old[name].equal(new[name])] == [
        "discriminator.calibration"
    ] * report.is_changed
    assert sum_f1(report.after) >= sum_f1(report.before)
    assert read_manifest(tmp_path / "b").quality == report.after


def sum_f1(metrics):
    return metrics["present_F1@M"] + metrics["absent_F1@M"]


def test_the_result_is_evaluated_on_papers_that_training_never_saw(tmp_path, monkeypatch):
    recorded = {}

    def record_test_papers(papers, *_):
        recorded["test"] = set(papers)

    def raise_split(run, bundle, recipe, split, *_):
        raise StopIteration(set(split.train), set(split.validation))

    monkeypatch.setattr(finetune_module, "evaluate_model", record_test_papers)
    monkeypatch.setattr(finetune_module, "_train_from_bundle", raise_split)
    papers = generate_synthetic_papers(100, seed=2)
    with pytest.raises(StopIteration) as stopped:
        finetune(SHIPPED, papers * 2, load_recipe("finetune"), tmp_path / "b", "cpu", 1)
    parts = [*stopped.value.args, recorded["test"]]
    assert [len(part) for part in parts] == [75, 10, 15]
    assert set().union(*parts) == set(papers)


@pytest.mark.parametrize("separator", [" / ", " · ", ", ", " - ", " and also "])
def test_labels_that_were_not_split_are_rejected(tmp_path, separator):
    joined = separator.join(["graph cuts", "marine biology", "public health"])
    papers = [replace(p, keyphrases=(joined,)) for p in generate_synthetic_papers(40, seed=2)]
    with pytest.raises(KeyphraseError, match=r"looks like several.*keyword_separator"):
        finetune(SHIPPED, papers, load_recipe("finetune"), tmp_path / "b", "cpu", 1)


def test_an_output_that_cannot_be_written_is_rejected_before_any_paper_is_read(tmp_path):
    (tmp_path / "file").touch()
    papers = iter(lambda: pytest.fail("a paper was read"), None)
    with pytest.raises(OSError, match=r"cannot write .*Not a directory"):
        finetune(SHIPPED, papers, load_recipe("finetune"), tmp_path / "file/a/b", "cpu", 1)


@pytest.mark.system
def test_sigterm_leaves_no_temporary_files(tmp_path):
    (temporary_directory := tmp_path / "scratch").mkdir()
    papers = write_papers(tmp_path / "papers.jsonl", generate_synthetic_papers(600, seed=1))
    command = KEYPHRASE, "finetune", papers, "--out", tmp_path / "mine", "--threads", 1
    with run_in_background(command, env=build_environment(TMPDIR=str(temporary_directory))) as (
        process,
        log,
    ):
        wait_until(lambda: list(temporary_directory.rglob("*.pt")))
        process.terminate()
        assert process.wait(60) != 0
        assert "Traceback" not in log.read_text()
    assert not list(temporary_directory.glob("tmp*"))
    assert not (tmp_path / "mine").exists()


def test_a_corpus_is_prepared_and_shared_as_windows_allows(tmp_path, monkeypatch):
    """No directory is renamed while its files are mapped, and no symlink is made."""
    rename = Path.replace

    def rename_unless_mapped(source, target):
        assert str(source) not in Path("/proc/self/maps").read_text()
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", rename_unless_mapped)
    first, second, third = (RunDirectory(tmp_path / "runs" / name) for name in "abc")
    first.prepare(generate_synthetic_papers(20, seed=1), DataRecipe(), 1)
    second.prepare(None, DataRecipe(), 1, shared_with=first)
    third.prepare(None, DataRecipe(), 1, shared_with=second)
    (tmp_path / "runs").rename(tmp_path / "moved")
    assert len(RunDirectory(tmp_path / "moved" / "c").open_corpus()) == 20
    assert not any(path.is_symlink() for path in tmp_path.rglob("*"))
