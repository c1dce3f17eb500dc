"""Cancel a request at its deadline."""

import asyncio
from functools import partial

from starlette.types import ASGIApp, Receive, Scope, Send

from keyphrase.service.http.errors import HttpError
from keyphrase.service.http.middleware.state import get_request_state
from keyphrase.service.http.settings import format_setting_name


class DeadlineMiddleware:
    """Allows each request `timeout` seconds from its arrival, or from its last renewal."""

    def __init__(self, app: ASGIApp, timeout: float) -> None:
        self._app, self._timeout, self._shutdown_time = app, timeout, float("inf")
        self._deadlines: set[asyncio.Timeout] = set()

    def begin_shutdown(self, timeout: float) -> None:
        """Limit every deadline, current or future, to `timeout` seconds from now."""
        self._shutdown_time = asyncio.get_running_loop().time() + timeout
        for deadline in self._deadlines:
            if not deadline.expired():
                deadline.reschedule(min(deadline.when() or 0, self._shutdown_time))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        state, deadline = get_request_state(scope), asyncio.timeout_at(self._compute_expiry_time())
        state.renew_deadline = partial(self._renew_deadline, deadline)
        try:
            async with deadline:
                self._deadlines.add(deadline)
                await self._app(scope, receive, send)
        except TimeoutError:
            if (deadline.when() or 0) >= self._shutdown_time:
                raise HttpError("shutting_down", "the service is stopping; try again") from None
            limit = f"{self._timeout:g} seconds ({format_setting_name('timeout')})"
            if state.is_body_read:
                raise HttpError("deadline_exceeded", f"no result within {limit}") from None
            raise HttpError("request_timeout", f"the body took over {limit}") from None
        finally:
            self._deadlines.discard(deadline)

    def _compute_expiry_time(self) -> float:
        """Return the event loop's time at which a deadline that starts now expires."""
        return min(asyncio.get_running_loop().time() + self._timeout, self._shutdown_time)

    def _renew_deadline(self, deadline: asyncio.Timeout) -> None:
        """Restart `deadline` from now, unless it has expired."""
        if not deadline.expired():
            deadline.reschedule(self._compute_expiry_time())
