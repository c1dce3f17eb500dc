"""Train and export a study's runs, and collect their predictions. Finished work is reused."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import redirect_stderr
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Thread

import torch
from joblib import Memory
from loky import ProcessPoolExecutor

from keyphrase.model.bundle.manifest import compute_checksum
from keyphrase.model.engine import Engine
from keyphrase.model.errors import KeyphraseError
from keyphrase.model.networks.graphs import TorchRuntime
from keyphrase.model.schema import Paper
from keyphrase.model.selection.lists import spell_phrase
from keyphrase.model.text.matching import Occurrences
from keyphrase.training import distributed
from keyphrase.training.data.run_directory import LAST, RunDirectory
from keyphrase.training.display import log_progress
from keyphrase.training.evaluation.metrics import replace_digit_tokens
from keyphrase.training.export.bundle import export_bundle
from keyphrase.training.loop.checkpoints import Checkpoint, Progress
from keyphrase.training.loop.trainer import train
from keyphrase.training.study.plan import Run
from keyphrase.training.systems.designs import build_system

# Each paper's raw decoder output, as the publications evaluate it: in order, with duplicates.
DecodedLists = list[list[str]]


@dataclass(frozen=True)
class StudyContext:
    """What the runs of a study share: output directory, evaluation papers and device."""

    directory: Path
    valid: list[Paper]
    tests: dict[str, list[Paper]]
    device: str

    @property
    def corpus(self) -> RunDirectory:
        return RunDirectory(self.directory / "corpus")

    def get_run_directory(self, name: str) -> RunDirectory:
        """Return the directory of the run called `name`."""
        return RunDirectory(self.directory / "runs" / name)


@dataclass(frozen=True)
class FinishedRun:
    """A trained run, with its predictions."""

    run: Run
    progress: Progress
    by_round: list[DecodedLists]  # for the validation papers
    by_set: dict[str, DecodedLists]  # after the last round


def run_study(
    runs: Sequence[Run], papers: Iterable[Paper] | None, context: StudyContext, core_count: int
) -> list[FinishedRun]:
    """Train `runs` on `papers` in `context`, and return them with their predictions.

    On a CPU, `core_count` runs train in parallel. On a GPU or under `torchrun` they train in
    sequence, and only the main process returns any.
    """
    distributed.compute_in_main_process(lambda: _prepare_corpus(runs, papers, context, core_count))
    finish = partial(_finish_run, context)
    if core_count == 1 or context.device != "cpu" or distributed.get_world_size() > 1:
        done: Iterable[FinishedRun | None] = map(finish, runs)
    else:
        done = _run_in_parallel(finish, runs, core_count)
    by_name = {}
    for finished_run in filter(None, done):
        by_name[finished_run.run.name] = finished_run
        log_progress(f"finished {finished_run.run.name}, {len(by_name)} of {len(runs)}")
    return [by_name[run.name] for run in runs if distributed.is_main_process()]


def _prepare_corpus(
    runs: Sequence[Run], papers: Iterable[Paper] | None, context: StudyContext, core_count: int
) -> None:
    """Prepare the corpus from `papers` once, and share it with the directories of all `runs`."""
    with context.corpus.acquire_lock():
        context.corpus.prepare(papers, runs[0].recipe.data, core_count)
    for run in runs:
        context.get_run_directory(run.name).prepare(
            None, run.recipe.data, core_count, context.corpus
        )
    log_progress(
        f"each run reports its progress in {context.get_run_directory('NAME').path / 'output.txt'}"
    )


def _run_in_parallel(
    finish: Callable[[Run], FinishedRun | None], runs: Sequence[Run], core_count: int
) -> Iterator[FinishedRun | None]:
    """Yield the results of `finish` for `runs` as they complete, in `core_count` processes.

    A run starts only after its parent has finished.
    """
    pool = ProcessPoolExecutor(core_count, initializer=_initialise_worker, initargs=(os.getpid(),))
    running: dict[Future[FinishedRun | None], str] = {}

    def start_children(parent: str | None) -> None:
        """Submit the runs that start from the run called `parent`, or from none."""
        running.update({pool.submit(finish, r): r.name for r in runs if r.parent == parent})

    try:
        start_children(None)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield future.result()
                start_children(running.pop(future))
    finally:
        pool.shutdown(kill_workers=bool(running))


def _initialise_worker(parent_pid: int) -> None:
    """Limit this worker to one thread, and make it exit when the process `parent_pid` does."""

    def exit_with_parent() -> None:
        """Exit when the parent dies, since an orphan would keep its run directory locked."""
        while os.getppid() == parent_pid:
            time.sleep(0.5)
        os._exit(1)

    torch.set_num_threads(1)
    Thread(target=exit_with_parent, daemon=True).start()


def _finish_run(context: StudyContext, run: Run) -> FinishedRun | None:
    """Train `run` to its end, and return its predictions; None outside the main process."""
    directory = context.get_run_directory(run.name)
    parent = context.get_run_directory(run.parent) if run.parent else None
    with (directory.path / "output.txt").open("a", 1, "utf-8") as output, redirect_stderr(output):
        try:
            train(run.recipe, None, context.valid, directory, context.device, 1, parent)
        except KeyphraseError as error:
            raise KeyphraseError(t"{run.name}: {error}") from error
    return _collect_predictions(context, run, directory) if distributed.is_main_process() else None


def _collect_predictions(context: StudyContext, run: Run, directory: RunDirectory) -> FinishedRun:
    """Export the last checkpoint of `run` in `directory`, and return its cached predictions."""
    progress = Checkpoint.load(directory.get_checkpoint_path(LAST)).progress
    cached = Memory(directory.path / "lists", verbose=0).cache(
        _decode_checkpoint, ignore=["directory", "device"]
    )

    def get_predictions(name: str, papers: list[Paper]) -> DecodedLists:
        """Return the lists that checkpoint `name` decodes for `papers`, from a disk cache."""
        texts = [(paper.title, paper.abstract) for paper in papers]
        return list(
            cached(
                directory,
                name,
                compute_checksum(directory.get_checkpoint_path(name)),
                texts,
                context.device,
            )
        )

    *_, last = progress.validations
    if not (bundle := directory.path / f"bundle-{last}").exists():
        export_bundle(directory, last, bundle)
    by_round = [get_predictions(name, context.valid) for name in progress.validations]
    by_set = {name: get_predictions(last, papers) for name, papers in context.tests.items()}
    return FinishedRun(run, progress, by_round, by_set)


def _decode_checkpoint(
    directory: RunDirectory, name: str, _checksum: str, texts: list[tuple[str, str]], device: str
) -> DecodedLists:
    """Return the lists that checkpoint `name` decodes for `texts`. `_checksum` is a cache key."""
    checkpoint, lexicon = (
        Checkpoint.load(directory.get_checkpoint_path(name)),
        directory.load_lexicon(),
    )
    runtime = TorchRuntime(
        build_system(checkpoint.recipe, lexicon, checkpoint.weights).network.to(device)
    )
    return decode_phrase_lists(Engine(runtime, lexicon), [Paper(*text) for text in texts])


def decode_phrase_lists(engine: Engine, papers: Sequence[Paper]) -> DecodedLists:
    """Return the phrases that `engine` decodes for each of `papers`, from its first window."""
    windowed, lists = [engine.prepare_paper(replace_digit_tokens(paper)) for paper in papers], {}
    for window_indices, batch in engine.encode_papers(windowed):
        for (index, _), candidates in zip(
            window_indices, batch.generate_candidates([False] * len(window_indices)), strict=True
        ):
            lists[index] = [
                spell_phrase(Occurrences(windowed[index].tokens), candidate, engine.lexicon)
                for candidate in candidates
            ]
    return [lists[index] for index in range(len(papers))]
