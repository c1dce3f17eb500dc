"""Real training processes, killed and resumed."""

import json
import signal
import time

import pytest
import torch
from papers import generate_synthetic_papers, write_papers
from processes import KEYPHRASE, run_in_background, run_keyphrase, wait_until
from small_recipes import load_small_recipe, write_small_recipe
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from keyphrase.model import KeyphraseError
from keyphrase.training.config.recipe import load_recipe
from keyphrase.training.data.run_directory import LAST, RunDirectory
from keyphrase.training.loop.checkpoints import Checkpoint
from keyphrase.training.loop.trainer import train

PAPERS, VALID = generate_synthetic_papers(200, seed=1), generate_synthetic_papers(10, seed=2)
# About a dozen steps per phase, with dropout, whose random draws must be reproduced too.
CHANGES = {
    "tiny": {
        "network": {"dropout": 0.1},
        "adversarial": {"batch": 3},
    },
    "gan-mr": {
        "likelihood": {"dropout": 0.1},
        "discriminator": {"dropout": 0.5},
        "judging": {"batch": 3},
        "rounds": {"count": 1, "batch": 3, "learning_rate": 0.01},
    },
}


def train_and_load(recipe, run_directory, papers=PAPERS, **options):
    """Train `recipe` in `run_directory`, and return its last checkpoint."""
    train(recipe, papers, VALID, RunDirectory(run_directory), "cpu", 1, **options)
    return Checkpoint.load(RunDirectory(run_directory).get_checkpoint_path(LAST))


def kill_process_when(command, condition):
    """Kill `command` once `condition` holds. It is paused during each check, to avoid a race."""
    with run_in_background([KEYPHRASE, *command]) as (process, log):
        while not condition():
            process.send_signal(signal.SIGCONT)
            time.sleep(0.02)
            process.send_signal(signal.SIGSTOP)
            assert process.poll() is None, log.read_text()
        process.kill()
        assert process.wait() == -signal.SIGKILL


def read_scalars(run):
    events = EventAccumulator(str(run / "tensorboard")).Reload()
    return {
        tag: [(event.step, event.value) for event in events.Scalars(tag)]
        for tag in events.Tags()["scalars"]
    }


@pytest.mark.system
@pytest.mark.parametrize(("name", "phase_count"), [("tiny", 7), ("gan-mr", 4)])
def test_a_run_killed_in_every_phase_equals_an_uninterrupted_one(tmp_path, name, phase_count):
    recipe, run = write_small_recipe(tmp_path, name, CHANGES[name]), tmp_path / "killed"
    expected = train_and_load(load_recipe(str(recipe)), tmp_path / "uninterrupted")
    assert expected.progress.phase == phase_count
    command = ["train", recipe, "--out", run, "--threads", 1, "--save-every", 0]
    command += ["--train", write_papers(tmp_path / "train.jsonl", PAPERS)]
    command += ["--valid", write_papers(tmp_path / "valid.jsonl", VALID)]
    last = RunDirectory(run).get_checkpoint_path(LAST)

    def is_in_phase(phase):
        progress = last.exists() and Checkpoint.load(last).progress
        return progress and progress.phase == phase and progress.step > 1

    kill_process_when(command, lambda: any(run.glob(".writing-*")))  # during tokenisation
    for phase in range(phase_count):
        kill_process_when(command, lambda phase=phase: is_in_phase(phase))
    run_keyphrase(*command)

    torch.testing.assert_close(Checkpoint.load(last).weights, expected.weights, rtol=0, atol=0)
    assert (run / "log.jsonl").read_text() == (tmp_path / "uninterrupted" / "log.jsonl").read_text()
    assert read_scalars(run)
    assert read_scalars(run) == read_scalars(tmp_path / "uninterrupted")
    assert not any(run.glob("**/.writing-*"))


def test_tensorboard_scalars_equal_the_log(tiny_run):
    log = [json.loads(line) for line in (tiny_run.path / "log.jsonl").read_text().splitlines()]
    plotted = read_scalars(tiny_run.path)
    for tag in (
        "discriminator/list_accuracy",
        "generator/present_reward",
        "validation/absent_F1@M",
    ):
        name = tag.partition("/")[2]
        logged = [(entry["run_step"], pytest.approx(entry[name])) for entry in log if name in entry]
        assert logged and plotted[tag] == logged


def test_a_second_process_cannot_lock_a_run_directory(tmp_path):
    papers = write_papers(tmp_path / "papers.jsonl", PAPERS)
    recipe = write_small_recipe(tmp_path, "catseq", {"likelihood": {"epochs": 1e4}})
    command = ["train", recipe, "--train", papers, "--valid", papers, "--out", tmp_path / "run"]
    with run_in_background([KEYPHRASE, *command, "--threads", 1]):
        wait_until((tmp_path / "run" / "prepared").exists)
        with pytest.raises(KeyphraseError, match="another process is training"):
            train_and_load(load_small_recipe("catseq"), tmp_path / "run")


@pytest.mark.parametrize("name", ["gan-sr", "gan-no-attention"])  # one has catseq's discriminator
def test_a_warm_start_equals_training_from_scratch(tmp_path, name):
    recipe, first = (
        load_small_recipe(name, {"rounds": {"count": 1}}),
        RunDirectory(tmp_path / "first"),
    )
    train_and_load(load_small_recipe("catseq"), first.path)
    warm_started = train_and_load(recipe, tmp_path / "shared", None, start_from=first)
    from_scratch = train_and_load(recipe, tmp_path / "alone")
    torch.testing.assert_close(warm_started.weights, from_scratch.weights, rtol=0, atol=0)
    assert list(from_scratch.progress.validations) == ["pretrained", "round-1"]
    assert warm_started.progress.validations == from_scratch.progress.validations
    assert [entry.get("loss") for entry in warm_started.progress.log] == [
        entry.get("loss") for entry in from_scratch.progress.log
    ]
    assert RunDirectory(tmp_path / "shared").list_checkpoint_names() == [
        *("best", "last", "pretrained", "round-1")
    ]


def test_a_warm_start_from_an_incompatible_run_is_rejected(tmp_path):
    first = RunDirectory(tmp_path / "first")
    train_and_load(load_small_recipe("catseq"), first.path)
    with pytest.raises(KeyphraseError, match=r"generator\.title_guided = False, not True"):
        train_and_load(load_small_recipe("catseq-tg"), tmp_path / "a", None, start_from=first)
    with pytest.raises(KeyphraseError, match="other papers"):
        train_and_load(load_small_recipe("gan-mr"), tmp_path / "b", PAPERS[1:], start_from=first)
    with pytest.raises(KeyphraseError, match="contains no run"):
        train_and_load(
            load_small_recipe("gan-mr"), tmp_path / "c", None, start_from=RunDirectory(tmp_path)
        )


def test_rounds_can_be_added_to_a_run_but_not_removed(tmp_path):
    train_and_load(load_small_recipe("catseq"), tmp_path)
    assert (
        train_and_load(
            load_small_recipe("gan-mr", {"rounds": {"count": 1}}), tmp_path
        ).progress.checkpoint_name
        == "round-1"
    )
    with pytest.raises(KeyphraseError, match=r"rounds\.count = 1, not 0"):
        train_and_load(load_small_recipe("catseq"), tmp_path)
