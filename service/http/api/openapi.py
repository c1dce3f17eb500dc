"""The OpenAPI schema, which FastAPI derives from the annotations of the routes' endpoints."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from fastapi import Depends, FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from keyphrase.service.http.api.schemas import Error
from keyphrase.service.http.errors import STATUS_BY_CODE

_RETRY_AFTER = {"description": "Seconds to wait", "required": True, "schema": {"type": "integer"}}


class Route(NamedTuple):
    method: str
    path: str
    name: str  # the operation's id, by which generated clients name their methods
    endpoint: Callable[..., Awaitable[object]]
    error_statuses: Sequence[int] = (400, 401, 408, 413, 422, 429, 500, 503)
    describe_raw_body: Callable[[], dict[str, Any]] | None = None  # for a non-JSON body


def build_openapi_schema(app: FastAPI, routes: Sequence[Route], has_key: bool) -> dict[str, Any]:
    """Return the OpenAPI schema of `routes` in `app`, with bearer security if `has_key`."""
    security = [Depends(HTTPBearer(scheme_name="key"))] if has_key else []
    api_routes = [
        APIRoute(
            path,
            endpoint,
            methods=[method],
            name=name,
            operation_id=name,
            response_class=PlainTextResponse if path == "/metrics" else JSONResponse,
            responses={status: _describe_error(status) for status in error_statuses},
            dependencies=security if 401 in error_statuses else [],
            openapi_extra=describe_raw_body() if describe_raw_body else None,
        )
        for method, path, name, endpoint, error_statuses, describe_raw_body in routes
    ]
    return get_openapi(title=app.title, version=app.version, routes=api_routes)


def _describe_error(status: int) -> dict[str, Any]:
    """Return the OpenAPI response object for the error `status`."""
    codes = ", ".join(code for code, code_status in STATUS_BY_CODE.items() if code_status == status)
    headers = {"Retry-After": _RETRY_AFTER} if status in (429, 503) else None
    return {"model": Error, "description": codes, "headers": headers}
