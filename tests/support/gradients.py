"""python gradients.py RUN OUT: save one step's gradients for every kind of phase.

RUN contains a trained catseq. This runs alone, or under torchrun.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from small_recipes import load_small_recipe

from keyphrase.training import distributed
from keyphrase.training.data.loader import BatchRequest
from keyphrase.training.data.run_directory import RunDirectory
from keyphrase.training.loop.trainer import Trainer

RECIPES = "tiny catseq-d catseq-corr catseq-tg catseq-rl gan-mr gan-sr gan-aaai".split()
CHANGES = {"mixed_precision": False, "likelihood": {"epochs": 6}}
BATCH_SIZES = 7, 2  # uneven shards; and an empty shard for the second process


def compute_gradients(run):
    """Return the loss and gradients of one step on `run`, by recipe, phase and batch size."""
    results = {}
    for name in RECIPES:
        trainer = Trainer(load_small_recipe(name, CHANGES), [], run)
        if name == "catseq-rl":  # a random generator would get no reward
            trainer.warm_start(run)
        for phase in trainer.phases[: 6 if name == "tiny" else 3]:
            losses = trainer.create_loss_module(phase)
            for batch_size in BATCH_SIZES:
                trainer.network.zero_grad()
                request = BatchRequest(
                    np.arange(batch_size),
                    [batch_size],
                    distributed.BatchShard.for_current_process(batch_size),
                )
                [batch] = trainer.loader.load_batches([request])
                metrics = trainer.back_propagate(losses, batch)
                weights = trainer.network.named_parameters()
                gradients = {
                    key: weight.grad.clone() for key, weight in weights if weight.grad is not None
                }
                results[name, phase.name, batch_size] = metrics["loss"], gradients
    return results


if __name__ == "__main__":
    with distributed.init_process_group("cpu", 1):
        torch.save(
            compute_gradients(RunDirectory(Path(sys.argv[1]))),
            f"{sys.argv[2]}-{distributed.get_rank()}.pt",
        )
