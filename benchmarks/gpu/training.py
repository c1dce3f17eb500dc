"""The report's steps for training: the speed of each kind of phase, and of the loader alone."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import torch

from benchmarks.gpu.sample import add_step_parameters, print_measurement
from benchmarks.support.datasets import read_papers_with_labels
from benchmarks.support.processes import CPU_CORES
from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.model.bundle.manifest import find_bundle, read_manifest
from keyphrase.model.networks.weights import read_weights
from keyphrase.model.schema import Device
from keyphrase.training import distributed
from keyphrase.training.config.recipe import GuidedRecipe, Recipe, load_recipe, parse_recipe
from keyphrase.training.data.loader import BatchLoader, choose_worker_count
from keyphrase.training.data.run_directory import RunDirectory
from keyphrase.training.loop.trainer import Trainer
from keyphrase.training.systems.guided.extending import extend_lexicon, extend_weights
from keyphrase.training.systems.system import Phase

_PAPERS_PER_SECOND = 2000  # of --seconds, for the corpus
_STEPS_PER_SECOND = 6
_WARM_UP_STEPS = 2


@click.group(help=__doc__)
def run_step() -> None:
    pass


@run_step.command("model-phases")
@add_step_parameters
def time_model_phases(subject: str, sample: Path, device: Device, seconds: float) -> None:
    """Time the phases of a model's recipe from its trained weights, whose lists are realistic."""
    bundle = find_bundle(subject)
    recipe, lexicon = parse_recipe(read_manifest(bundle).recipe), Lexicon.load(bundle)
    assert isinstance(recipe, GuidedRecipe)
    recipe = replace(recipe, spans=replace(recipe.spans, teacher=None))
    with TemporaryDirectory() as directory:
        run = RunDirectory(Path(directory))
        papers = read_papers_with_labels(sample)[: round(_PAPERS_PER_SECOND * seconds)]
        run.prepare(papers, recipe.data, 1, build_lexicon=partial(extend_lexicon, lexicon))
        trainer = Trainer(
            recipe, [], run, loader_workers=choose_worker_count(device, len(CPU_CORES))
        )
        trainer.network.load_state_dict(
            extend_weights(read_weights(bundle), recipe.network, lexicon, trainer.source.lexicon)
        )
        _time_phases(trainer, device, seconds)


@run_step.command("recipe-phases")
@add_step_parameters
def time_recipe_phases(subject: str, sample: Path, device: Device, seconds: float) -> None:
    """Time the phases of a recipe from random weights."""
    recipe = load_recipe(subject)
    with _prepare_run(recipe, sample) as run:
        worker_count = choose_worker_count(device, len(CPU_CORES))
        _time_phases(Trainer(recipe, [], run, loader_workers=worker_count), device, seconds)


@run_step.command("loader")
@add_step_parameters
def time_loader(subject: str, sample: Path, device: Device, seconds: float) -> None:
    """Time the loader alone on a recipe's first phase, with no worker, one and two."""
    recipe = load_recipe(subject)
    with _prepare_run(recipe, sample) as run:
        trainer = Trainer(recipe, [], run)
        phase = replace(trainer.phases[0], example_count=10**9)
        for worker_count in (0, 1, 2):
            loader = BatchLoader(run, recipe, worker_count)
            batches = loader.load_batches(trainer.plan_batches(phase))
            deque(islice(batches, 8), 0)
            start_time, paper_count = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - start_time) < seconds:
                paper_count += next(batches).examples.shard.total
            print_measurement(
                f"Loader, {worker_count} workers", f"{paper_count / elapsed:,.0f} papers/s"
            )
            del loader, batches


@contextmanager
def _prepare_run(recipe: Recipe, sample: Path) -> Iterator[RunDirectory]:
    """Yield a temporary run directory that holds the papers of `sample`, prepared for `recipe`."""
    with TemporaryDirectory() as directory:
        run = RunDirectory(Path(directory))
        run.prepare(read_papers_with_labels(sample), recipe.data, len(CPU_CORES))
        yield run


def _time_phases(trainer: Trainer, device: Device, seconds: float) -> None:
    """Print the papers a second of the first phase of each kind in `trainer`."""
    trainer.network.to(distributed.configure_device(device, len(CPU_CORES)))
    first_phases: dict[str, Phase] = {}
    for phase in trainer.phases:
        first_phases.setdefault(phase.name.split()[0], phase)
    for kind, phase in first_phases.items():
        # A whole number of full batches, whatever the size of the sample.
        papers = phase.papers[: max(1, len(phase.papers) // phase.batch_size) * phase.batch_size]
        for step_count in (_WARM_UP_STEPS, max(1, round(_STEPS_PER_SECOND * seconds))):
            trainer.progress.step, start_time = 0, time.perf_counter()
            reads = step_count * phase.batch_size
            trainer.train_phase(replace(phase, papers=papers, example_count=reads, validations=0))
        rate = step_count * min(phase.batch_size, len(papers)) / (time.perf_counter() - start_time)
        print_measurement(f"Training, {kind}, batch {phase.batch_size}", f"{rate:,.0f} papers/s")
    if device == "cuda":
        megabytes = torch.cuda.max_memory_allocated() / 1e6
        print_measurement("Training, peak tensor memory", f"{megabytes:,.0f} MB on the GPU")


if __name__ == "__main__":
    run_step()
