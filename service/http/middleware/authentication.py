"""Require the API key, if the service has one."""

import secrets

from starlette.types import ASGIApp, Receive, Scope, Send

from keyphrase.service.http import web_page
from keyphrase.service.http.errors import HttpError
from keyphrase.service.http.middleware.access_log import PROBE_PATHS
from keyphrase.service.http.middleware.state import get_request_state
from keyphrase.service.http.settings import Settings

_PUBLIC_PATHS = PROBE_PATHS | web_page.FILES_BY_ROUTE.keys()
_PUBLIC_PREFIXES = ("/docs", "/openapi.json")


async def require_api_key(
    app: ASGIApp, settings: Settings, scope: Scope, receive: Receive, send: Send
) -> None:
    """Call `app`, or raise HttpError if the bearer token is not `settings.api_key`.

    The probes, the page and the API reference need no key.
    """
    path = scope["path"]
    if settings.api_key and path not in _PUBLIC_PATHS and not path.startswith(_PUBLIC_PREFIXES):
        header = get_request_state(scope).headers.get(b"authorization", b"")
        scheme, _, token = header.partition(b" ")
        if (
            not secrets.compare_digest(token.strip(), settings.api_key.encode())
            or scheme.lower() != b"bearer"
        ):
            message = "send the API key as `Authorization: Bearer KEY`"
            raise HttpError("unauthorized", message, {"WWW-Authenticate": "Bearer"})
    await app(scope, receive, send)
