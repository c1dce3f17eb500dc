"""Limit the time and the size of a request's headers, which uvicorn does not."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MAX_HEADER_BYTES = 2**20
_FIRST_REQUEST_GRACE_SECONDS = 1


class LimitedProtocol(HttpToolsProtocol):
    """Closes a connection that goes `read_timeout` seconds without completing a request's headers.

    The timer starts when the connection opens, or at the first byte after a response. It therefore
    also limits the remainder of a rejected body.
    """

    def __init__(self, read_timeout: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._read_timeout = read_timeout
        self._timer: asyncio.TimerHandle | None = None
        self._header_bytes: int | None = None  # None outside the headers

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        super().data_received(data)
        if not self.cycle or self.cycle.response_complete:
            self._start_timer()
        if self._header_bytes is not None:
            self._header_bytes += len(data)
            if self._header_bytes > _MAX_HEADER_BYTES:
                self.transport.abort()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._header_bytes = 0

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        self._stop_timer()
        super().on_headers_complete()

    def shutdown(self) -> None:
        """Close the connection, after a grace period if its first request may be in transit."""
        if self.cycle is None:
            self.loop.call_later(_FIRST_REQUEST_GRACE_SECONDS, super().shutdown)
        else:
            super().shutdown()

    def _start_timer(self) -> None:
        self._timer = self._timer or self.loop.call_later(self._read_timeout, self.transport.abort)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
