"""Log one line of JSON for each event, to standard error. No message contains user input."""

import json
import logging
import os
import threading
import time
from collections import deque
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime

from keyphrase.model.errors import format_trace

REQUEST_ID: ContextVar[str | None] = ContextVar("request_id", default=None)
_MAX_PENDING_EVENTS = 10_000
_WRITE_INTERVAL_SECONDS = 0.1


class JsonLogHandler(logging.Handler):
    """Writes from a separate thread, and drops the oldest lines if the pipe is full."""

    def __init__(self) -> None:
        super().__init__()
        self._pending_events: deque[tuple[float, str, dict[str, object]]] = deque(
            maxlen=_MAX_PENDING_EVENTS
        )
        self._stopping = threading.Event()
        self._writer = threading.Thread(target=self._write_events, daemon=True)
        self._writer.start()

    def log_event(self, level: str, fields: dict[str, object]) -> None:
        """Queue a log line with `level`, `fields` and the current time."""
        self._pending_events.append((time.time(), level, fields))

    def emit(self, record: logging.LogRecord) -> None:
        fields: dict[str, object] = {"message": record.getMessage()}
        if record.exc_info and (error := record.exc_info[1]):
            fields["trace"] = format_trace(error)
        if request_id := REQUEST_ID.get():
            fields["request_id"] = request_id
        self.log_event(record.levelname.lower(), fields)

    def close(self) -> None:
        self._stopping.set()
        self._writer.join(1)
        super().close()

    def _write_events(self) -> None:
        """Write the queued events at a fixed interval, until the handler is closed."""
        is_last = False
        while not is_last:
            is_last = self._stopping.wait(_WRITE_INTERVAL_SECONDS)
            lines = (
                _format_line(*self._pending_events.popleft())
                for _ in range(len(self._pending_events))
            )
            data = "".join(lines).encode()
            with suppress(OSError):
                while data:
                    data = data[os.write(2, data) :]


def _format_line(timestamp: float, level: str, fields: dict[str, object]) -> str:
    """Return the JSON line for an event at the POSIX time `timestamp`."""
    iso_time = datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="milliseconds")
    return json.dumps({"time": iso_time, "level": level, **fields}) + "\n"
