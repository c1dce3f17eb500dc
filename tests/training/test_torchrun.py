"""Two real processes against one, at the same global batch."""

import subprocess

import pytest
import torch
from gradients import CHANGES, compute_gradients
from papers import generate_synthetic_papers, write_papers
from processes import KEYPHRASE, ROOT, build_environment, find_free_port
from small_recipes import PUBLISHED, format_toml_lines, load_small_recipe, write_small_recipe

from keyphrase.training.config.recipe import load_recipe
from keyphrase.training.data.run_directory import LAST, RunDirectory
from keyphrase.training.loop.checkpoints import Checkpoint
from keyphrase.training.loop.trainer import train

pytestmark = pytest.mark.system
PAPERS, VALID = generate_synthetic_papers(100, seed=1), generate_synthetic_papers(10, seed=2)


def run_torchrun(*command):
    local = ["--master-addr", "127.0.0.1", "--master-port", find_free_port(), "--nproc-per-node", 2]
    completed = subprocess.run(
        list(map(str, [KEYPHRASE.with_name("torchrun"), *local, *command])),
        capture_output=True,
        text=True,
        env=build_environment(),
        timeout=600,
    )
    assert completed.returncode == 0, completed.stderr
    return completed


def test_every_phase_gives_every_process_the_gradients_of_one(tmp_path):
    run = RunDirectory(tmp_path / "run")
    train(load_small_recipe("catseq", CHANGES), PAPERS, VALID, run, "cpu", 1)
    run_torchrun(ROOT / "tests" / "support" / "gradients.py", run.path, tmp_path / "gradients")
    expected = compute_gradients(run)
    assert {phase for _, phase, _ in expected} >= {"likelihood", "discriminator 0", "generator 1"}
    assert all(any(g.any() for g in expected[key][1].values()) for key in expected if key[2] == 7)
    for rank in range(2):
        actual = torch.load(tmp_path / f"gradients-{rank}.pt")
        torch.testing.assert_close(actual, expected, rtol=1e-4, atol=2e-5)


def test_a_whole_run_matches_one_process(tmp_path):
    changes = {"rounds": {"count": 1, "learning_rate": 0.002}, "likelihood": {"batch": 15}}
    recipe, run = write_small_recipe(tmp_path, "gan-mr", changes), RunDirectory(tmp_path / "two")
    recipe.write_text(f"mixed_precision = false\n{recipe.read_text()}")
    command = ["train", recipe, "--out", run.path, "--device", "cpu"]
    command += ["--train", write_papers(tmp_path / "train.jsonl", PAPERS)]
    command += ["--valid", write_papers(tmp_path / "valid.jsonl", VALID)]
    assert run_torchrun("--no-python", KEYPHRASE, *command).stderr.count("the best checkpoint") == 1
    train(load_recipe(str(recipe)), PAPERS, VALID, RunDirectory(tmp_path / "one"), "cpu", 1)
    distributed, single = (
        Checkpoint.load(RunDirectory(tmp_path / n).get_checkpoint_path(LAST))
        for n in ("two", "one")
    )
    assert sum("loss" in entry for entry in single.progress.log) == 4
    for actual_entry, expected_entry in zip(
        distributed.progress.log, single.progress.log, strict=True
    ):
        assert actual_entry.get("loss") == pytest.approx(expected_entry.get("loss"), abs=2e-3)
    # Each phase ends by rounding the weights to half precision.
    torch.testing.assert_close(distributed.weights, single.weights, rtol=4e-3, atol=2e-3)


def test_a_study_shares_every_run_between_the_processes(tmp_path):
    lines = ["recipes = ['catseq', 'catseq-rl']", *format_toml_lines(PUBLISHED, "all.")]
    (tmp_path / "study.toml").write_text("\n".join(lines))
    papers = write_papers(tmp_path / "papers.jsonl", PAPERS)
    command = ["study", tmp_path / "study.toml", "--out", tmp_path, "--device", "cpu"]
    command += ["--train", papers, "--valid", papers, "--test", papers]
    assert run_torchrun("--no-python", KEYPHRASE, *command).stdout.count("Wrote") == 1
    rows = (tmp_path / "report" / "results.csv").read_text().splitlines()
    assert [row.partition(",")[0] for row in rows] == ["recipe", "catseq", "catseq-rl"]
