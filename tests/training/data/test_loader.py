"""Results do not depend on the number of worker processes."""

import joblib
import numpy as np
import pytest
import torch
from papers import generate_synthetic_papers
from small_recipes import load_small_recipe

from keyphrase.training.data import counting
from keyphrase.training.data.corpus import prepare_corpus
from keyphrase.training.data.run_directory import LAST, RunDirectory
from keyphrase.training.loop.checkpoints import Checkpoint
from keyphrase.training.loop.trainer import Trainer, train


def test_a_run_resumed_with_loader_workers_equals_one_without_any(tmp_path, monkeypatch):
    recipe = load_small_recipe("tiny", {"network": {"dropout": 0.1}})
    papers, valid = generate_synthetic_papers(200, seed=1), generate_synthetic_papers(10, seed=2)
    uninterrupted, resumed = (
        RunDirectory(tmp_path / "uninterrupted"),
        RunDirectory(tmp_path / "resumed"),
    )
    train(recipe, papers, valid, uninterrupted, "cpu", 1, loader_workers=0)
    back_propagate = Trainer.back_propagate

    def interrupt_after_three_steps(trainer, *arguments):
        if trainer.progress.step == 3:
            raise KeyboardInterrupt
        return back_propagate(trainer, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "back_propagate", interrupt_after_three_steps)
        train(recipe, papers, valid, resumed, "cpu", 1, save_every=0, loader_workers=0)
    assert Checkpoint.load(resumed.get_checkpoint_path(LAST)).progress.step == 3
    train(recipe, None, valid, resumed, "cpu", 1, loader_workers=2)

    actual, expected = (
        Checkpoint.load(run.get_checkpoint_path(LAST)) for run in (resumed, uninterrupted)
    )
    torch.testing.assert_close(actual.weights, expected.weights, rtol=0, atol=0)
    assert actual.progress.log == expected.progress.log


def test_lexicon_counts_are_independent_of_the_process_count(recipe, tmp_path):
    corpus = prepare_corpus(generate_synthetic_papers(2500, seed=1), 400, 1, tmp_path, 8)
    expected = counting.count_lexicon(corpus, recipe.data)
    with joblib.parallel_config(n_jobs=2):
        actual = counting.count_lexicon(corpus, recipe.data)
    assert len(expected.topics) > 1
    assert actual.topics == expected.topics
    np.testing.assert_equal(vars(actual.table), vars(expected.table))
