"""Convert exceptions to error responses."""

import asyncio
from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keyphrase.service.http.errors import STATUS_BY_CODE, HttpError
from keyphrase.service.http.middleware.state import get_request_state
from keyphrase.service.payloads import serialize_json

_CLIENT_DISCONNECTED_STATUS = 499
_ERROR_LINE_TIMEOUT_SECONDS = 1  # for a client that has stopped reading


async def handle_errors(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """Call `app`, and respond to any exception. Store the request's status and error code."""
    state = get_request_state(scope)

    async def send_and_record_status(message: Message) -> None:
        state.status = message.get("status", state.status)
        await send(message)

    try:
        await app(scope, receive, send_and_record_status)
    except ClientDisconnect:
        state.status, state.error_code = _CLIENT_DISCONNECTED_STATUS, "client_left"
    except Exception as exception:
        state.error_code = (error := HttpError.from_exception(exception)).code
        if not state.status:
            await error.to_response()(scope, receive, send_and_record_status)
        elif state.is_streaming:  # the status has been sent, so the error is the last line
            state.status, line = (
                STATUS_BY_CODE[error.code],
                serialize_json(error.to_payload()) + b"\n",
            )
            with suppress(TimeoutError):
                async with asyncio.timeout(_ERROR_LINE_TIMEOUT_SECONDS):
                    await send({"type": "http.response.body", "body": line})
