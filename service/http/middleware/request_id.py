"""Identify each request in its response and in the log."""

import re
import secrets

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keyphrase.service.http.logs import REQUEST_ID
from keyphrase.service.http.middleware.state import get_request_state

_VALID_ID = re.compile(rb"[\w.-]{1,64}")


async def assign_request_id(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """Call `app`, and add `X-Request-ID` to its response: the client's if valid, or a new one."""
    request_id = get_request_state(scope).headers.get(b"x-request-id", b"")
    if not _VALID_ID.fullmatch(request_id):
        request_id = secrets.token_hex(8).encode()
    REQUEST_ID.set(request_id.decode())

    async def send_with_id(message: Message) -> None:
        if "status" in message:
            message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
        await send(message)

    await app(scope, receive, send_with_id)
