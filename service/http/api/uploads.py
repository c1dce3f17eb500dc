"""Read request bodies within a timeout and a memory budget."""

import asyncio
from dataclasses import dataclass, field

from starlette.requests import Request

from keyphrase.model.workers.scheduler import MAX_SMALL_REQUEST_COST
from keyphrase.service.http.errors import HttpError
from keyphrase.service.http.middleware.state import get_request_state
from keyphrase.service.http.settings import Settings, format_setting_name

_BUDGET_BODY_COUNT = 4  # the memory budget, in multiples of max_body_bytes


@dataclass(eq=False)
class _Upload:
    """A body that is still arriving. `timer` expires if it stalls or is dropped."""

    start_time: float
    timer: asyncio.Timeout
    chunks: list[bytes] = field(default_factory=list)
    length: int = 0
    is_dropped: bool = False


class BodyReader:
    """Reads bodies. One reserves no queue capacity until complete, so a slow one blocks nobody.

    When the memory budget is exhausted, the upload with the largest product of size and age is
    dropped.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings, self._large_upload_sizes = settings, dict[_Upload, int]()
        self._remaining_bytes = _BUDGET_BODY_COUNT * settings.max_body_bytes

    async def read_body(self, request: Request) -> bytes:
        """Return the body of `request`. Raise InputError if it stalls or exceeds a limit."""
        clock, timeout = asyncio.get_running_loop().time, self._settings.read_timeout
        upload = _Upload(clock(), asyncio.timeout(timeout))
        try:
            async with upload.timer:
                async for chunk in request.stream():
                    self._append_chunk(upload, chunk, clock())
                    if upload.is_dropped:
                        raise TimeoutError
                    upload.timer.reschedule(clock() + timeout)
        except TimeoutError:
            if upload.is_dropped:
                message = "too many large bodies are arriving at once; try again"
                raise HttpError("overloaded", message, {"Retry-After": "1"}) from None
            message = (
                f"the body stalled for {timeout:g} seconds ({format_setting_name('read_timeout')})"
            )
            raise HttpError("request_timeout", message) from None
        finally:
            self._remaining_bytes += self._large_upload_sizes.pop(upload, 0)
        get_request_state(request.scope).is_body_read = True
        return b"".join(upload.chunks)

    def _append_chunk(self, upload: _Upload, chunk: bytes, now: float) -> None:
        """Append `chunk` to `upload`, then drop uploads until the memory budget is met."""
        upload.chunks.append(chunk)
        upload.length += len(chunk)
        self._settings.check_limit("max_body_bytes", upload.length, "the body has {} bytes so far")
        if upload.length > MAX_SMALL_REQUEST_COST and not upload.is_dropped:
            self._remaining_bytes -= upload.length - self._large_upload_sizes.get(upload, 0)
            self._large_upload_sizes[upload] = upload.length
        while self._remaining_bytes < 0:
            evicted = max(
                self._large_upload_sizes,
                key=lambda candidate: candidate.length * (1 + now - candidate.start_time),
            )
            self._remaining_bytes += self._large_upload_sizes.pop(evicted)
            evicted.is_dropped = True
            if not evicted.timer.expired():
                evicted.timer.reschedule(now)
