"""Run the model on records: the step that tagging and reporting share."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from keyphrase.model import InputError, Model, Options, Paper, WorkerError
from keyphrase.model.errors import OptionFormatter, format_keyword, format_message
from keyphrase.service.files.entries import Record
from keyphrase.service.files.writers.results import RecordResult

# How an interface reaches the model: it yields a result or an error for every record, in order.
type Backend = Callable[[Iterable[Record], Options], Iterable[RecordResult]]

# The pool limits its read-ahead by the papers' text. This limits the records' other characters.
_MAX_BUFFERED_CHARACTERS, _CHARACTERS_PER_FIELD = 24_000_000, 20


@dataclass
class GenerationRun:
    """Generates results with `backend`, and counts the records and the errors."""

    backend: Backend
    format_option: OptionFormatter = format_keyword  # for options in the records' error messages
    shows_progress: bool = False
    record_count: int = 0
    error_count: int = 0
    first_error: str = ""

    def generate_results(
        self, records: Iterable[Record], options: Options
    ) -> Iterator[RecordResult]:
        """Yield the results of `records` under `options`. An error names its record's location."""
        results = self.backend(records, options)
        if self.shows_progress:
            from tqdm import tqdm

            results = tqdm(results, unit=" records", initial=self.record_count, smoothing=0.02)
        for record, result in results:
            message = None
            if isinstance(result, InputError):
                message = format_message(t"{record.entry.location}: {result}", self.format_option)
                result = InputError(result.code, message)
            self.count_record(message)
            yield RecordResult(record, result)

    def count_record(self, error_message: str | None) -> None:
        """Count one record, which failed if it has an `error_message`."""
        self.record_count += 1
        if error_message:
            self.error_count += 1
            self.first_error = self.first_error or error_message


def stream_results(
    model: Model, records: Iterable[Record], options: Options
) -> Iterator[RecordResult]:
    """Yield the results of `records` from the pool of `model`, with bounded read-ahead.

    With `model` bound, this is a `Backend`. A `WorkerError` is raised, since it is no record's.
    """
    records, pending, buffered_size = iter(records), deque[tuple[Record, int]](), 0

    def read_papers(first_record: Record) -> Iterator[Paper]:
        """Yield papers, starting at `first_record`, until the buffer is full."""
        nonlocal buffered_size
        for record in chain([first_record], records):
            pending.append((record, size := _estimate_overhead(record)))
            buffered_size += size
            yield record.paper
            if buffered_size > _MAX_BUFFERED_CHARACTERS:
                return

    for first_record in records:
        for future in model.pool.stream(read_papers(first_record), options):
            record, size = pending.popleft()
            buffered_size -= size
            if isinstance(error := record.error or future.exception(), WorkerError):
                raise error
            if not (error is None or isinstance(error, InputError)):
                error = InputError("internal_error", t"{error}")
            yield RecordResult(record, error or future.result())


def _estimate_overhead(record: Record) -> int:
    """Return the size of `record` in characters, excluding its title and abstract."""
    entry, paper = record.entry, record.paper
    size = len(entry.before) + len(entry.text) + _CHARACTERS_PER_FIELD * len(entry.fields)
    return max(0, size - len(paper.title) - len(paper.abstract))
