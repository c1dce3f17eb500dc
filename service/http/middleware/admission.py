"""Reject a request by its `Content-Length`, before its body is read."""

from starlette.types import ASGIApp, Receive, Scope, Send

from keyphrase.service.http.admission import Admission, Reservation
from keyphrase.service.http.api.routes import FILE_PATH
from keyphrase.service.http.middleware.state import get_request_state
from keyphrase.service.http.settings import Settings


async def admit_request(
    app: ASGIApp,
    admission: Admission,
    settings: Settings,
    scope: Scope,
    receive: Receive,
    send: Send,
) -> None:
    """Call `app` with a `Reservation` from `admission`, and release it afterwards.

    Raise InputError if the declared length exceeds the limit in `settings`, or the queue is full.
    """
    state = get_request_state(scope)
    length = int(state.headers.get(b"content-length", 0))
    settings.check_limit("max_body_bytes", length, "the body has {} bytes")
    # A file's papers are queued one step at a time, so its length is not its cost.
    state.reservation = Reservation(admission, 0 if scope["path"] == FILE_PATH else length)
    try:
        await app(scope, receive, send)
    finally:
        state.reservation.release()
