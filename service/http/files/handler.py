"""The server's side of a file request: it runs the papers that the file's subprocess sends."""

from collections.abc import AsyncGenerator
from concurrent.futures import Future
from contextlib import aclosing
from dataclasses import replace

from fastapi import Request, Response
from starlette.datastructures import Headers
from starlette.types import Receive, Scope, Send

from keyphrase.model import InputError, Result, WorkerError
from keyphrase.model.workers.scheduler import estimate_request_cost
from keyphrase.service.http.api.context import RouteContext, wait_for_futures
from keyphrase.service.http.errors import HttpError
from keyphrase.service.http.files.messages import EVENTS_MEDIA_TYPE, FileJob, FileResponse, Step
from keyphrase.service.http.files.process import start_file_process
from keyphrase.service.http.files.request import read_request
from keyphrase.service.http.middleware.state import get_request_state
from keyphrase.service.http.settings import format_setting_name
from keyphrase.service.payloads import serialize_json

_STEP_COST = 400_000  # for each worker: about half a second
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


async def handle_file_request(context: RouteContext, request: Request) -> Response:
    """Read the files and options of `request`, and return a response that runs their job."""
    _check_capacity(context)
    body = await context.body_reader.read_body(request)
    step_cost = _STEP_COST * context.model.pool.size
    get_request_state(request.scope).reservation.reserve(min(len(body), step_cost))
    files, thesaurus, options = await read_request(request, body)
    job = FileJob(
        files,
        thesaurus,
        context.vocabularies.resolve_options(options.to_options(context.settings)),
        options.vocabulary
        and context.vocabularies.describe_vocabulary(options.vocabulary).source_code,
        options.create_read_options(),
        options.format,
        options.into,
        options.only_empty,
        EVENTS_MEDIA_TYPE in request.headers.get("accept", ""),
        replace(context.settings, api_key=None),
        context.model.thresholds.min_merged_absent_score,
        step_cost,
    )
    return FileJobResponse(_run_job(context, request, job))


def _check_capacity(context: RouteContext) -> None:
    """Raise HttpError `overloaded` if `context` is already running `max_files` file jobs."""
    if context.file_job_count >= context.settings.max_files:
        message = f"other files are being read ({format_setting_name('max_files')}); try again"
        raise HttpError("overloaded", message, {"Retry-After": "5"})


async def _run_job(
    context: RouteContext, request: Request, job: FileJob
) -> AsyncGenerator[FileResponse]:
    """Run `job` in a subprocess. Yield any progress lines, and then the final response."""
    _check_capacity(context)
    context.file_job_count += 1
    try:
        with start_file_process() as exchange:
            message: object = job
            done_count = 0
            while True:
                await wait_for_futures([reply := exchange(message)], request)
                if isinstance(step := reply.result(), FileResponse):
                    break
                message = await _run_step(context, request, step, job)
                get_request_state(request.scope).renew_deadline()
                if job.has_events and done_count < (done_count := step.done_count):
                    progress = serialize_json({"done": done_count, "records": step.record_count})
                    yield FileResponse(progress, {"Content-Type": EVENTS_MEDIA_TYPE})
    finally:
        context.file_job_count -= 1
    yield step


async def _run_step(
    context: RouteContext, request: Request, step: Step, job: FileJob
) -> list[Result | InputError]:
    """Run the papers of `step` in the pool, and return a result or an error for each."""
    if step.done_count < step.record_count:
        # Reserve for a full step, so that no later one is rejected.
        get_request_state(request.scope).reservation.reserve(
            job.max_step_cost + estimate_request_cost(step.options)
        )
    return [*map(_get_outcome, await context.run_papers(request, step.papers, step.options))]


def _get_outcome(future: Future[Result]) -> Result | InputError:
    """Return the result of a finished `future`, or its error. Raise a WorkerError."""
    if (error := future.exception()) is None:
        return future.result()
    if isinstance(error, WorkerError):
        raise error
    failure = HttpError.from_exception(error)
    return InputError(failure.code, str(failure))


class FileJobResponse(Response):
    """A response that starts at the first of `parts`, so a rejected file gets an error status."""

    def __init__(self, parts: AsyncGenerator[FileResponse]) -> None:
        super().__init__()
        self._parts = parts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._parts):
            async for body, headers in self._parts:
                if headers["Content-Type"] != EVENTS_MEDIA_TYPE:
                    await Response(body, headers=_HEADERS | headers)(scope, receive, send)
                    return
                if not (state := get_request_state(scope)).is_streaming:
                    state.is_streaming = True
                    stream_headers = Headers(_HEADERS | headers | {"X-Accel-Buffering": "no"}).raw
                    await send(
                        {"type": "http.response.start", "status": 200, "headers": stream_headers}
                    )
                await send({"type": "http.response.body", "body": body + b"\n", "more_body": True})
        await send({"type": "http.response.body"})
