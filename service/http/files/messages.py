"""The messages between the server and the subprocess that runs a file job."""

from dataclasses import dataclass
from typing import NamedTuple

from keyphrase.model.schema import Options, Paper
from keyphrase.service.files.readers.source import ReadOptions
from keyphrase.service.http.settings import Settings

EVENTS_MEDIA_TYPE = "application/x-ndjson"
REPORT_FORMAT = "report"


class Upload(NamedTuple):
    name: str
    content: bytes


@dataclass(frozen=True)
class FileJob:
    """The server's first message: the uploads and the request's options."""

    files: list[Upload]
    thesaurus: Upload | None
    options: Options
    source_code: str | None  # of the vocabulary, if there is one
    read_options: ReadOptions
    format: str | None
    into: str | None
    only_empty: bool
    has_events: bool
    settings: Settings
    min_merged_absent_score: float
    max_step_cost: int  # the maximum estimated cost of one `Step`


class Step(NamedTuple):
    """A batch of papers for the pool. The server replies with a result or an error per paper."""

    papers: list[Paper]
    options: Options
    done_count: int  # the number of records that are complete after this step
    record_count: int


class FileResponse(NamedTuple):
    """The HTTP response, which is the subprocess's last message unless the job fails."""

    body: bytes
    headers: dict[str, str]
