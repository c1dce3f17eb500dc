"""The typed state that the middleware and the routes share for one request."""

import time
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import cast

from starlette.types import ASGIApp, Receive, Scope, Send

from keyphrase.service.http.admission import Reservation

_SCOPE_KEY = "keyphrase.request_state"


@dataclass(slots=True)
class RequestState:
    route: str  # a known path, or "other": an unknown path is client input, and is never recorded
    headers: dict[bytes, bytes]
    start_time: float  # by `time.perf_counter`
    status: int = 0  # until the response starts
    error_code: str | None = None
    is_body_read: bool = False
    is_streaming: bool = False  # whether a response of JSON lines has started
    reservation: Reservation = field(init=False)  # set by `admit_request`
    renew_deadline: Callable[[], None] = field(init=False)  # set by `DeadlineMiddleware`

    @property
    def elapsed_seconds(self) -> float:
        return time.perf_counter() - self.start_time


def get_request_state(scope: Scope) -> RequestState:
    """Return the state that `attach_request_state` stored in `scope`."""
    return cast(RequestState, scope[_SCOPE_KEY])


async def attach_request_state(
    app: ASGIApp, known_paths: Container[str], scope: Scope, receive: Receive, send: Send
) -> None:
    """Store a new `RequestState` in `scope`, and call `app`.

    The state's route is "other" unless the path is one of `known_paths`.
    """
    route = scope["path"] if scope["path"] in known_paths else "other"
    scope[_SCOPE_KEY] = RequestState(route, dict(scope["headers"]), time.perf_counter())
    await app(scope, receive, send)
