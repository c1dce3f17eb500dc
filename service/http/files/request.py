"""Parse a request's files and options, from a raw body or from a multipart form."""

import asyncio
import re
from collections.abc import AsyncGenerator
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, field_validator
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from keyphrase.model.errors import InputError
from keyphrase.model.schema import Doc
from keyphrase.service.files.formats.registry import READABLE_FORMATS, WRITABLE_FORMATS
from keyphrase.service.files.readers.columns import Columns
from keyphrase.service.files.readers.source import ReadOptions, replace_control_characters
from keyphrase.service.http.api.schemas import OptionsBody
from keyphrase.service.http.files.messages import EVENTS_MEDIA_TYPE, REPORT_FORMAT, Upload

_MAX_PARTS, _CHUNK_BYTES, _MAX_NAME_LENGTH = 100, 2**16, 200
_FORMATS = [name for name in WRITABLE_FORMATS if name != "table"] + [REPORT_FORMAT]
_DIRECTORY_PREFIX = re.compile(r".*[/\\]", re.DOTALL)


def _create_choice_validator(names: list[str]) -> object:
    """Return a pydantic validator that accepts only `names`."""

    def validate_choice(name: str) -> str:
        if name not in names:
            raise ValueError(f"{name[:80]!r} is not one of {', '.join(names)}")
        return name

    return AfterValidator(validate_choice)


class FileOptions(OptionsBody):
    model_config = ConfigDict(strict=False)  # query values are all strings

    name: Annotated[str | None, Doc("The file's name, if it is the whole body")] = None
    format: Annotated[
        str | None,
        Doc("The response's format; by default that of the file"),
        _create_choice_validator(_FORMATS),
    ] = None
    into: Annotated[str | None, Doc("The column, field or tag to add the phrases to")] = None
    only_empty: Annotated[bool, Doc("Add phrases only to records that have no keywords")] = False
    title_column: Annotated[str | None, Doc("The titles' column, if not a standard one")] = None
    abstract_column: Annotated[str | None, Doc("The abstracts' column, if not a standard one")] = (
        None
    )
    label_column: Annotated[str | None, Doc("The keywords' column, for a report")] = None
    keyword_separator: Annotated[str | None, Doc("The separator between a cell's keywords")] = None
    input_format: Annotated[
        str | None, Doc("By default, detected"), _create_choice_validator(READABLE_FORMATS)
    ] = None
    encoding: Annotated[str | None, Doc("If not UTF-8, UTF-16 or Windows-1252")] = None

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, name: str) -> str:
        """Return `name` if it is a text encoding."""
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f"no encoding is named {name[:80]!r}") from None
        return name

    def create_read_options(self) -> ReadOptions:
        """Return the options that control how the files are read."""
        columns = Columns(self.title_column, self.abstract_column, labels=self.label_column)
        return ReadOptions(columns, self.encoding, self.input_format, self.keyword_separator)


async def read_request(
    request: Request, body: bytes
) -> tuple[list[Upload], Upload | None, FileOptions]:
    """Return the files, the thesaurus (if any) and the options, from `request` and its `body`."""
    is_form = request.headers.get("content-type", "").lower().startswith("multipart/form-data")
    parts = await _parse_form(request, body) if is_form else []
    parameters = [*request.query_params.multi_items(), *(p for p in parts if isinstance(p[1], str))]
    fields: dict[str, Any] = {name: value for name, value in parameters if value}
    fields["exclude"] = [value for name, value in parameters if name == "exclude"]
    options = FileOptions.parse(fields)
    uploads = [(name, part) for name, part in parts if isinstance(part, Upload)]
    files = [part for name, part in uploads if name != "thesaurus"]
    if not is_form and body:
        files = [Upload(_sanitize_file_name(options.name), body)]
    if not files:
        raise InputError("empty_input", "send a file as the body, or as a form's `file`")
    return files, dict(uploads).get("thesaurus"), options


def build_openapi_operation() -> dict[str, Any]:
    """Return the parts of the OpenAPI operation that the endpoint's annotations do not give."""
    binary = {"type": "string", "format": "binary"}
    parts = {"file": {"type": "array", "items": binary}, "thesaurus": binary}
    form = {"type": "object", "properties": parts, "required": ["file"]}
    bodies = {"application/octet-stream": binary, "multipart/form-data": form}
    responses = {"*/*": {"schema": binary}, EVENTS_MEDIA_TYPE: {"schema": {"type": "string"}}}
    return {
        "parameters": [
            {"name": name, "in": "query", "description": field["description"], "schema": field}
            for name, field in FileOptions.model_json_schema()["properties"].items()
        ],
        "requestBody": {"required": True, "content": {k: {"schema": v} for k, v in bodies.items()}},
        "responses": {"200": {"description": "The file, with keyphrases", "content": responses}},
    }


async def _parse_form(request: Request, body: bytes) -> list[tuple[str, str | Upload]]:
    """Return the name and value of every part of the multipart form in `body`."""

    async def iterate_chunks() -> AsyncGenerator[bytes]:
        for start in range(0, len(body), _CHUNK_BYTES):
            yield body[start : start + _CHUNK_BYTES]
            await asyncio.sleep(0)  # lets other requests run

    parser = MultiPartParser(request.headers, iterate_chunks(), max_files=_MAX_PARTS)
    parser.spool_max_size = len(body)  # so that nothing is written to disk
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise InputError("invalid_request", f"the form cannot be read: {error}") from error
    try:
        return [(name, await _read_part(part)) for name, part in form.multi_items()]
    finally:
        await form.close()


async def _read_part(part: str | UploadFile) -> str | Upload:
    """Return a form field's text unchanged, or a file `part` as an `Upload`."""
    return (
        part
        if isinstance(part, str)
        else Upload(_sanitize_file_name(part.filename), await part.read())
    )


def _sanitize_file_name(name: str | None) -> str:
    """Return a printable base name for `name`. It is only displayed, and never used as a path."""
    return (
        replace_control_characters(
            _DIRECTORY_PREFIX.sub("", (name or "")[-_MAX_NAME_LENGTH:])
        ).strip(" .-")
        or "file"
    )
