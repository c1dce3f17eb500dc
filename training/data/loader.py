"""Build training batches ahead of the training step, in PyTorch's loader processes."""

import io
import pickle
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from keyphrase.model.arrays import Ints
from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.training.config.common import CommonRecipe
from keyphrase.training.data.examples import Examples, ExampleSource
from keyphrase.training.data.run_directory import RunDirectory
from keyphrase.training.distributed import BatchShard

_ALIGNMENT_BYTES = 64
_MAX_GPU_WORKERS = 8


class BatchRequest(NamedTuple):
    """Everything that determines one batch, so that any process builds the same one."""

    papers: Ints
    seed: list[int]
    shard: BatchShard
    needs_combinations: bool = False


class LoadedBatch(NamedTuple):
    examples: Examples
    torch_seed: int  # for the step's dropout


class _PackedBatch(NamedTuple):
    """A pickled batch, whose arrays cross processes in one shared tensor and are not copied."""

    header: bytes
    data: Tensor
    extents: Ints  # [arrays, 2] each array's start and end in `data`


def choose_worker_count(device: str, threads: int) -> int:
    """Return the number of loader processes for `device`, on a host with `threads` cores.

    Training on a CPU gets none, because its own threads use every core.
    """
    return max(0, min(threads - 1, _MAX_GPU_WORKERS)) if device == "cuda" else 0


class BatchLoader:
    """Yields batches in order. With no workers, the calling thread builds them."""

    def __init__(self, run: RunDirectory, recipe: CommonRecipe, worker_count: int = 0) -> None:
        self._dataset, self._sampler = _BatchDataset(run, recipe), _RequestSampler()
        self._worker_count, self.source = worker_count, self._dataset.source

    def load_batches(self, requests: Iterable[BatchRequest]) -> Iterator[LoadedBatch]:
        """Return an iterator over the batch of each of `requests`. It replaces any earlier one."""
        if not self._worker_count:
            return map(self._dataset.build_batch, requests)
        self._sampler.requests = requests
        return (_unpack_batch(packed, self.source.lexicon) for packed in self._loader)

    @cached_property
    def _loader(self) -> DataLoader[_PackedBatch]:
        return DataLoader(
            self._dataset,
            batch_size=None,
            sampler=self._sampler,
            collate_fn=_keep_batch,
            num_workers=self._worker_count,
            pin_memory=torch.cuda.is_initialized(),  # type: ignore[no-untyped-call]
            persistent_workers=True,
        )


class _RequestSampler:
    """A sampler whose `requests` change with each phase, while the loader's processes persist."""

    requests: Iterable[BatchRequest] = ()

    def __iter__(self) -> Iterator[BatchRequest]:
        return iter(self.requests)


class _BatchDataset(Dataset[_PackedBatch]):
    """Each process maps the corpus itself, so only the run's path and recipe are pickled."""

    def __init__(self, run: RunDirectory, recipe: CommonRecipe) -> None:
        self._run, self._recipe = run, recipe

    def __reduce__(self) -> tuple[Any, ...]:
        return _BatchDataset, (self._run, self._recipe)

    def __getitem__(self, request: BatchRequest) -> _PackedBatch:
        return _pack_batch(self.build_batch(request))

    @cached_property
    def source(self) -> ExampleSource:
        return ExampleSource(self._run.open_corpus(), self._run.load_lexicon())

    def build_batch(self, request: BatchRequest) -> LoadedBatch:
        """Return the batch that `request` describes."""
        recipe, rng = self._recipe, np.random.default_rng(request.seed)
        torch_seed = int(rng.integers(2**62))
        examples = self.source.build_examples(
            request.papers, recipe.plain_share, rng, recipe.count_noise, request.shard
        )
        if request.needs_combinations:
            _ = examples.batch.inputs, examples.batch.combination_hashes  # cached properties
        return LoadedBatch(examples, torch_seed)


def _keep_batch(batch: Any) -> Any:
    """Return `batch` unchanged, where the default would convert its arrays to tensors."""
    return batch


def _pack_batch(batch: LoadedBatch) -> _PackedBatch:
    """Pickle `batch` without its lexicon, which every process has."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: object) -> str | None:
            return "lexicon" if isinstance(value, Lexicon) else None

    header, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
    Pickler(header, pickle.HIGHEST_PROTOCOL, buffer_callback=buffers.append).dump(batch)
    arrays = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
    offsets = [0, *accumulate(len(array) + -len(array) % _ALIGNMENT_BYTES for array in arrays)]
    data = torch.empty(0, dtype=torch.uint8)
    # Allocated in shared memory, as `default_collate` does; `share_memory_` would copy it there.
    data.set_(data.untyped_storage()._new_shared(offsets[-1]))  # type: ignore[no-untyped-call]
    extents = [(start, start + len(array)) for start, array in zip(offsets, arrays, strict=False)]
    for (start, end), array in zip(extents, arrays, strict=True):
        data.numpy()[start:end] = array
    return _PackedBatch(header.getvalue(), data, np.array(extents))


def _unpack_batch(packed: _PackedBatch, lexicon: Lexicon) -> LoadedBatch:
    """Return the batch in `packed`, with `lexicon` restored."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, _: object) -> Lexicon:
            return lexicon

    data = packed.data.numpy()
    buffers = [data[start:end].data for start, end in packed.extents.tolist()]
    batch: LoadedBatch = Unpickler(io.BytesIO(packed.header), buffers=buffers).load()
    return batch
