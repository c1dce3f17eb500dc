"""The HTTP adapter for the tagging and report jobs. It runs in the request's subprocess."""

import io
import json
import mimetypes
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePath
from urllib.parse import quote

from keyphrase.model import InputError, KeyphraseError, Options, Result
from keyphrase.model.encoding import open_bytes
from keyphrase.model.errors import Message, format_message
from keyphrase.model.workers.scheduler import estimate_cost
from keyphrase.service.files.entries import Record
from keyphrase.service.files.formats.registry import FORMATS, Format
from keyphrase.service.files.readers.source import Source
from keyphrase.service.files.records import read_source
from keyphrase.service.files.writers.results import RecordResult
from keyphrase.service.http.files.messages import (
    EVENTS_MEDIA_TYPE,
    REPORT_FORMAT,
    FileJob,
    FileResponse,
    Step,
    Upload,
)
from keyphrase.service.http.settings import format_option
from keyphrase.service.jobs.generation import GenerationRun
from keyphrase.service.jobs.tag_records import TagJob, TagRequest
from keyphrase.service.payloads import serialize_json
from keyphrase.service.report.names.thesaurus import Thesaurus

_MAX_NOTICES, _MAX_NOTICE_LENGTH = 5, 400  # proxies allow a few kilobytes of headers
_TEMPORARY_FILE = Path("the file")  # in the subprocess's working directory; errors show this name


class FileJobRunner:
    """Runs `job`. `run_step` sends papers to the server and returns their results."""

    def __init__(self, job: FileJob, run_step: Callable[[Step], list[Result | InputError]]) -> None:
        self._job, self._run_step = job, run_step
        self._run = GenerationRun(self._request_results, format_option)
        self._notices: list[Message] = []
        self._unpacked_bytes = self._done_count = self._record_count = 0

    def run(self) -> FileResponse:
        """Return the response. All input is read first, so an invalid file costs no inference."""
        job, report_job, out = self._job, None, io.BytesIO()
        thesaurus = self._read_thesaurus(job.thesaurus) if job.thesaurus else None
        records = self._read_records()
        output_format = self._choose_output_format(records)
        if job.has_events or not output_format:
            from keyphrase.service.jobs.build_report import ReportJob  # slow to import

            report_job = ReportJob(job.min_merged_absent_score, thesaurus)
        if output_format:
            request = TagRequest(
                output_format, job.options, job.source_code, job.into, job.only_empty
            )
            tag_job = TagJob(self._run, request, job.min_merged_absent_score, job.has_events)
            results = list(tag_job.generate_results(records))
            if report_job:
                report_job.add_results(results)
        elif report_job:
            report_job.add_records(self._run, records, job.options)
        if self._run.error_count == len(records):
            raise KeyphraseError(f"no record can be read; the first is at {self._run.first_error}")
        report = report_job.render_report() if report_job else b""
        if output_format:
            tag_job.write_results(results, out)
        name = _derive_output_name(records[0].entry.source, output_format)
        return self._build_response(name, out.getvalue() if output_format else report, report)

    def _build_response(self, name: str, content: bytes, report: bytes) -> FileResponse:
        """Return the file `content` as an attachment, or as the last event, with its `report`."""
        messages = islice(filter(None, [self._run.first_error, *self._notices]), _MAX_NOTICES)
        notices = [
            format_message(message, format_option)[:_MAX_NOTICE_LENGTH] for message in messages
        ]
        summary = {
            "records": self._record_count,
            "errors": self._run.error_count,
            "notices": notices,
        }
        if self._job.has_events:
            files = {"file": b64encode(content).decode(), "report": report.decode()}
            return FileResponse(
                serialize_json(summary | {"name": name} | files),
                {"Content-Type": EVENTS_MEDIA_TYPE},
            )
        headers = {f"X-Keyphrase-{key.title()}": json.dumps(v) for key, v in summary.items()}
        headers["Content-Type"] = mimetypes.guess_type(name)[0] or "application/octet-stream"
        headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
        return FileResponse(content, headers)

    @contextmanager
    def _open_upload(self, upload: Upload, is_only_input: bool) -> Iterator[Source]:
        """Yield `upload` decompressed, within the limit on all the request's unpacked bytes."""
        settings = self._job.settings
        options = replace(self._job.read_options, notify=self._notices.append)
        _TEMPORARY_FILE.write_bytes(upload.content)
        with open_bytes(_TEMPORARY_FILE) as file:
            content = file.read(settings.max_unpacked_bytes - self._unpacked_bytes + 1)
            self._unpacked_bytes += len(content)
            settings.check_limit(
                "max_unpacked_bytes", self._unpacked_bytes, "unpacked, it is too large"
            )
            yield Source(upload.name, io.BytesIO(content), options, is_only_input)
        _TEMPORARY_FILE.unlink()

    def _read_thesaurus(self, upload: Upload) -> Thesaurus:
        """Return the thesaurus in `upload`."""
        with self._open_upload(upload, is_only_input=True) as source:
            return Thesaurus.from_source(source)

    def _read_records(self) -> list[Record]:
        """Return the records of all uploads. One over `max_characters` gets an error."""
        files, settings, records = self._job.files, self._job.settings, list[Record]()
        for upload in files:
            with self._open_upload(upload, is_only_input=len(files) == 1) as source:
                records += islice(read_source(source), settings.max_records + 1 - len(records))
            settings.check_limit("max_records", len(records), "there are too many records")
        if not records:
            raise InputError("empty_input", "the file is empty")
        for record in records:
            try:
                settings.check_text_length(record.paper)
            except InputError as error:
                record.error = record.error or error
        self._record_count = len(records)
        return records

    def _choose_output_format(self, records: list[Record]) -> Format | None:
        """Return the requested format, else that of `records` if writable; None for a report."""
        if requested := self._job.format:
            return None if requested == REPORT_FORMAT else FORMATS[requested]
        input_format, *others = {record.entry.source.format for record in records}
        if others or not FORMATS[input_format].output_mode:
            return FORMATS["ris" if input_format.endswith("-xml") and not others else "csv"]
        return FORMATS[input_format]

    def _request_results(
        self, records: Iterable[Record], options: Options
    ) -> Iterator[RecordResult]:
        """Yield the results of `records` from the server's pool. This is the job's `Backend`."""
        for batch in _batch_records(records, options, self._job.max_step_cost):
            # A record may be sent again after the first pass, which is no further progress.
            self._done_count = min(self._done_count + len(batch), self._record_count)
            papers = [record.paper for record in batch if not record.error]
            step = Step(papers, options, self._done_count, self._record_count)
            results = iter(self._run_step(step))
            yield from (RecordResult(record, record.error or next(results)) for record in batch)


def _derive_output_name(source: Source, output_format: Format | None) -> str:
    """Return the download's file name for the input `source`; `output_format` None is a report."""
    name = PurePath(source.name)
    stem = name.stem if name.suffix.lower() == source.suffix else PurePath(name.stem).stem
    if not output_format:
        return f"{stem}-report.html"
    # Older Excel formats are written as .xlsx, and tagged text keeps its .txt.
    is_same_text_format = output_format.name == source.format and not output_format.is_binary
    default_suffix = (output_format.suffixes or ".txt").split()[0]
    return f"{stem}-keyphrases{(is_same_text_format and source.suffix) or default_suffix}"


def _batch_records(
    records: Iterable[Record], options: Options, max_cost: int
) -> Iterator[list[Record]]:
    """Yield `records` in batches that cost up to `max_cost`; a costlier record is a batch alone."""
    batch, batch_cost = list[Record](), 0
    for record in records:
        batch_cost += (cost := estimate_cost(record.paper, options))
        if batch_cost > max_cost and batch:
            yield batch
            batch, batch_cost = [], cost
        batch.append(record)
    yield batch
