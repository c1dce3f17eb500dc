"""Log one line for each request."""

from starlette.types import ASGIApp, Receive, Scope, Send

from keyphrase.service.http.logs import REQUEST_ID, JsonLogHandler
from keyphrase.service.http.middleware.state import get_request_state

PROBE_PATHS = frozenset({"/health", "/ready", "/metrics"})


async def log_request(
    app: ASGIApp, log_handler: JsonLogHandler, scope: Scope, receive: Receive, send: Send
) -> None:
    """Call `app`, then log the request to `log_handler`.

    Successful probes, and requests that were rejected as `overloaded`, are not logged.
    """
    await app(scope, receive, send)
    state = get_request_state(scope)
    if state.error_code != "overloaded" and (state.error_code or state.route not in PROBE_PATHS):
        log_handler.log_event(
            "error" if state.status >= 500 else "info",
            {
                "message": "request",
                "request_id": REQUEST_ID.get(),
                "route": state.route,
                "status": state.status,
                "error": state.error_code,
                "seconds": round(state.elapsed_seconds, 4),
            },
        )
