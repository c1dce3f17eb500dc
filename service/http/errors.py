"""Represent every failure as `{"error": {"code", "message"}}`."""

import logging
from collections.abc import Mapping

from starlette.responses import Response

from keyphrase.model.errors import (
    GpuFullError,
    InputError,
    WorkerError,
    format_message,
    format_trace,
)
from keyphrase.service.http.settings import format_option
from keyphrase.service.payloads import build_error_payload, serialize_json

STATUS_BY_CODE = {
    "invalid_json": 400,
    "unauthorized": 401,
    "not_found": 404,
    "method_not_allowed": 405,
    "request_timeout": 408,
    "too_large": 413,
    "invalid_request": 422,
    "empty_input": 422,
    "overloaded": 429,
    "internal_error": 500,
    "deadline_exceeded": 503,
    "worker_failed": 503,
    "shutting_down": 503,
}
_LOG = logging.getLogger(__name__)


class HttpError(InputError):
    """An error for a client. `code` selects the status, and `headers` go in the response."""

    def __init__(self, code: str, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(code, message)
        self.headers = headers

    @staticmethod
    def from_exception(error: BaseException) -> HttpError:
        """Return the HttpError that reports `error` to a client.

        An unexpected error is logged here, and its message, which may quote input, is dropped.
        """
        if isinstance(error, InputError):
            return HttpError(
                error.code, format_message(error, format_option), getattr(error, "headers", None)
            )
        if isinstance(error, GpuFullError):
            return HttpError(
                "worker_failed", format_message(t"{error}, or try again", format_option)
            )
        if isinstance(error, WorkerError):
            return HttpError("worker_failed", "the worker that ran this request failed; try again")
        _LOG.error(format_trace(error))
        return HttpError(
            "internal_error", "the service failed on this input; its log has the stack trace"
        )

    def to_payload(self) -> dict[str, object]:
        """Return the JSON object that describes this error."""
        return build_error_payload(self.code, str(self))

    def to_response(self) -> Response:
        """Return the JSON response for this error, with the status of its code."""
        status = STATUS_BY_CODE[self.code]
        headers = self.headers or ({"Retry-After": "1"} if status == 503 else None)
        return create_json_response(self.to_payload(), status, headers)


def create_json_response(
    value: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """Return a response with `value` as its JSON body, and with `status` and `headers`."""
    return Response(serialize_json(value), status, headers, media_type="application/json")
