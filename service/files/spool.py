"""Buffer a stream in a temporary file, for algorithms that need two passes over it."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from keyphrase.model.errors import KeyphraseError
from keyphrase.service.files.entries import Entry
from keyphrase.service.files.limits import MAX_SPOOL_DEPTH
from keyphrase.service.files.readers.source import Source


@contextmanager
def spool_items[T](items: Iterable[T]) -> Iterator[Iterator[T]]:
    """Write all `items` to a temporary file on entry, and yield an iterator that replays them."""
    sources: dict[int, Source] = {}  # kept in memory, since many entries share one source

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: object) -> int | None:
            # Pickle's own recursion limit depends on the size of the C stack, so it varies.
            if type(value) is Entry and _exceeds_max_depth(value.fields):
                raise RecursionError
            return id(sources.setdefault(id(value), value)) if isinstance(value, Source) else None

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: int) -> Source:
            return sources[key]

    with tempfile.TemporaryFile() as file:
        item_count = 0
        for item in items:
            try:
                Pickler(file).dump(item)
            except RecursionError:
                raise KeyphraseError(f"record {item_count + 1} is nested too deeply") from None
            item_count += 1
        file.seek(0)
        yield (Unpickler(file).load() for _ in range(item_count))


def _exceeds_max_depth(value: object) -> bool:
    """Return True if `value` nests lists and dicts more than `MAX_SPOOL_DEPTH` levels deep."""
    level: list[Any] = [value]
    for _ in range(MAX_SPOOL_DEPTH + 1):
        if not (containers := [item for item in level if isinstance(item, (list, dict))]):
            return False
        level = [
            item
            for container in containers
            for item in (container.values() if isinstance(container, dict) else container)
        ]
    return True
