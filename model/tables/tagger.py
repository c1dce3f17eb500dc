"""Convert a table's cells to a result or an error for each row, for any type of table."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from typing import Any, Protocol

from keyphrase.model.bundle.manifest import Manifest
from keyphrase.model.errors import InputError, WorkerError
from keyphrase.model.schema import Options, Paper
from keyphrase.model.tables.columns import Column, RowResult, get_output_columns
from keyphrase.model.tables.openalex import INVERTED_INDEX, reconstruct_abstract
from keyphrase.model.workers.pool import Pool

_TITLE_NAMES, _ABSTRACT_NAMES = ("title", "display_name"), ("abstract", INVERTED_INDEX)


class ModelProtocol(Protocol):
    """The part of `Model` that tagging uses."""

    bundle: Path | None

    @property
    def manifest(self) -> Manifest: ...

    @property
    def pool(self) -> Pool: ...


@dataclass(frozen=True)
class Tagger:
    model: ModelProtocol
    options: Options
    title_column: str | None
    abstract_column: str | None
    details: bool

    @property
    def output_columns(self) -> tuple[Column, ...]:
        return get_output_columns(
            self.options.scores, self.details, self.options.vocabulary is not None
        )

    def find_text_columns(self, names: Sequence[object]) -> tuple[int | None, int | None, bool]:
        """Return the indices of the title and the abstract among the column `names`.

        The third value is True if the abstract is an inverted index.
        """
        title = _find_column(names, self.title_column, _TITLE_NAMES)
        abstract = _find_column(names, self.abstract_column, _ABSTRACT_NAMES)
        if title is None and abstract is None:
            raise InputError(
                "invalid_request",
                f"no column is named title or abstract, among {_format_names(names)}; "
                "set title_column or abstract_column",
            )
        is_inverted = abstract is not None and str(names[abstract]).lower() == INVERTED_INDEX
        return title, abstract, is_inverted

    def compute_columns(
        self, rows: Iterable[tuple[Any, Any]], is_inverted: bool
    ) -> list[list[Any]]:
        """Return a list of values for each output column, given `rows` of (title, abstract).

        `is_inverted` means that each abstract is an inverted index.
        """
        outputs = [(column, list[Any]()) for column in self.output_columns]
        for result in self._generate_results(_parse_paper(*row, is_inverted) for row in rows):
            for column, cells in outputs:
                cells.append(column.compute_cell(result))
        return [cells for _, cells in outputs]

    def _generate_results(self, papers: Iterable[Paper | InputError]) -> Iterator[RowResult]:
        """Yield a result or an error for each of `papers`, in order. Raise a WorkerError."""
        inputs, originals = tee(papers)
        submitted = (paper if isinstance(paper, Paper) else Paper() for paper in inputs)
        with closing(self.model.pool.stream(submitted, self.options)) as futures:
            for future, paper in zip(futures, originals, strict=True):
                error = paper if isinstance(paper, InputError) else future.exception()
                if isinstance(error, WorkerError):  # not caused by the row, so a retry may succeed
                    raise error
                if error is None:
                    yield future.result()
                else:
                    yield InputError(getattr(error, "code", "internal_error"), str(error))


def _parse_paper(title: Any, abstract: Any, is_inverted: bool) -> Paper | InputError:
    """Return the paper for the cells `title` and `abstract`, or an InputError if invalid."""
    try:
        title, abstract = (
            cell.decode() if isinstance(cell, bytes) else cell for cell in (title, abstract)
        )
        return Paper(title, reconstruct_abstract(abstract) if is_inverted else abstract)
    except UnicodeDecodeError as error:
        return InputError("invalid_request", f"not UTF-8 text (byte {error.start + 1})")
    except InputError as error:
        return error


def _find_column(
    names: Sequence[object], requested: str | None, defaults: Sequence[str]
) -> int | None:
    """Return the index of `requested` in `names`, or else that of the first of `defaults`.

    Defaults match in any case, and the result is None if none is present.
    """
    if requested is None:
        lowercase_names = [str(name).lower() for name in names]
        return next(
            (lowercase_names.index(name) for name in defaults if name in lowercase_names), None
        )
    if requested not in names:
        raise InputError(
            "invalid_request", f"no column is named {requested!r}, among {_format_names(names)}"
        )
    return names.index(requested)


def _format_names(names: Sequence[object]) -> str:
    return ", ".join(map(str, names))
