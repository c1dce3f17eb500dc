"""Add keyphrases or subjects to records, and write them in an output format."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO

from keyphrase.model import Options, Result
from keyphrase.service.files.entries import Record
from keyphrase.service.files.formats.registry import Format
from keyphrase.service.files.writers.destination import open_output
from keyphrase.service.files.writers.results import RecordResult, WriteOptions
from keyphrase.service.jobs.generation import GenerationRun
from keyphrase.service.payloads import parse_json

_UNLIMITED_TOP_K = 10_000


@dataclass(frozen=True)
class TagRequest:
    """What the user requested. The last four fields are the options with the same names."""

    output_format: Format
    options: Options
    source_code: str | None = None  # of the vocabulary, if `options` has one
    into: str | None = None
    only_empty: bool = False
    all_absent: bool = False
    no_absent: bool = False


class TagJob:
    """Generates the results that `request` needs with `run`, and writes them.

    `min_merged_absent_score` is the model's threshold for an absent phrase that is added to a
    record's existing keywords. If `has_report`, the results also have the phrases and scores that
    a report needs.
    """

    def __init__(
        self,
        run: GenerationRun,
        request: TagRequest,
        min_merged_absent_score: float,
        has_report: bool = False,
    ) -> None:
        self._run, self._request, options = run, request, request.options
        merges_keywords = request.output_format.merges_keywords(request.into, request.only_empty)
        filters_absent = merges_keywords and not (request.all_absent or request.source_code)
        min_absent_score = min_merged_absent_score if filters_absent else 0
        needs_scores = has_report or (min_absent_score > 0 and not request.no_absent)
        skips_phrases = merges_keywords and bool(request.source_code) and not has_report
        self._model_options = replace(
            options,
            scores=options.scores or needs_scores,
            subjects_only=options.subjects_only or skips_phrases,
        )
        self._write_options = WriteOptions(
            request.output_format.name,
            request.into,
            request.only_empty,
            options.scores,
            min_absent_score,
            request.source_code,
        )

    def generate_results(self, records: Iterable[Record]) -> Iterator[RecordResult]:
        """Yield a result or an error for every one of `records`, in order."""
        for record_result in self._run.generate_results(records, self._model_options):
            if self._request.no_absent and isinstance(result := record_result.result, Result):
                record_result = RecordResult(record_result.record, replace(result, absent=[]))
            yield record_result

    def write_results(self, results: Iterable[RecordResult], out: IO[bytes]) -> None:
        """Write `results`, which come from `generate_results`, to `out`."""
        output_format, options = self._request.output_format, self._write_options
        if (
            output_format.output_mode == "results"
            and self._model_options.scores
            and not options.scores
        ):
            results = map(_remove_scores, results)  # these formats write every score they are given
        elif output_format.has_columns and output_format.name != "parquet" and not options.into:
            results = self._attach_model_phrases(results)
        output_format.module.write(results, out, options)

    def write_resumably(
        self,
        records: Iterable[Record],
        output: Path,
        inputs: list[Path],
        fingerprint: object,
        notify: Callable[[str], None],
    ) -> None:
        """Write JSON Lines for `records` to `output`, resuming an interrupted run.

        Earlier lines are reused only if the files `inputs` and the `repr` of `fingerprint`, which
        identifies the model and the options, are unchanged. `notify` is told of a resumption.
        """
        from keyphrase.service.files.writers.progress import open_progress_file  # slow to import

        with open_progress_file(output, inputs, fingerprint) as lines:
            start_offset, run = lines.tell(), self._run
            for line in lines:
                run.count_record(parse_json(line.decode()).get("error", {}).get("message"))
            if run.record_count:
                notify(f"resuming after {run.record_count:,} records")
            remaining_records = islice(records, run.record_count, None)
            self.write_results(self.generate_results(remaining_records), lines)
            lines.seek(start_offset)
            with open_output(output) as out:
                shutil.copyfileobj(lines, out)

    def _attach_model_phrases(self, results: Iterable[RecordResult]) -> Iterator[RecordResult]:
        """Yield `results`, with `Record.model_phrases` set where a table writer needs them."""
        from keyphrase.service.files.formats.tables.added_columns import needs_model_phrases

        for record_result in results:
            if needs_model_phrases(record_result, self._write_options):
                record = record_result.record
                record.model_phrases = list(self._generate_all_phrases(record))
            yield record_result

    def _generate_all_phrases(self, record: Record) -> Iterator[str]:
        """Yield every phrase, subject label and subject id that any `top_k` gives for `record`."""
        unfiltered = replace(self._model_options, min_score=None, exclude=(), subjects_only=False)
        for top_k in (None, _UNLIMITED_TOP_K):  # the default list is selected by other rules
            [(_, result)] = self._run.backend([record], replace(unfiltered, top_k=top_k))
            if isinstance(result, Result):
                yield from (phrase.text for phrase in result.present + result.absent)
                yield from (name for s in result.subjects or () for name in (s.label, s.id))


def _remove_scores(record_result: RecordResult) -> RecordResult:
    """Return `record_result` as it would be if scores had not been requested."""
    record, result = record_result
    if isinstance(result, Result):
        result = replace(
            result,
            present=[replace(phrase, score=None) for phrase in result.present],
            absent=[replace(phrase, score=None) for phrase in result.absent],
            subjects=result.subjects and [replace(s, score=None) for s in result.subjects],
            sequence_score=None,
        )
    return RecordResult(record, result)
