"""Run the service on uvicorn, monitor its workers, and shut it down."""

import gc
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial

import uvicorn
from starlette.types import ASGIApp

from keyphrase.model import Model
from keyphrase.model.workers.supervisor import Observer
from keyphrase.service.http.api.context import RouteContext
from keyphrase.service.http.listener import BACKLOG, Backlog, create_listener, raise_open_file_limit
from keyphrase.service.http.logs import JsonLogHandler
from keyphrase.service.http.metrics import Metrics
from keyphrase.service.http.middleware.deadline import DeadlineMiddleware
from keyphrase.service.http.middleware.stack import build_app
from keyphrase.service.http.protocol import LimitedProtocol
from keyphrase.service.http.settings import Settings

# For this long after SIGTERM it still serves, and asks each client to close its connection.
_LAME_DUCK_SECONDS = 1
_KEEP_ALIVE_SECONDS = 75  # longer than proxies keep an idle connection, so that they close first
_LOG = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    """Serves `app`, monitors the workers of `context`, and shortens `deadlines` at shutdown."""

    def __init__(self, app: ASGIApp, deadlines: DeadlineMiddleware, context: RouteContext) -> None:
        self._deadlines, self._context = deadlines, context
        self._pool, self._settings = context.model.pool, context.settings
        self._protocol = partial(LimitedProtocol, self._settings.read_timeout)
        config = uvicorn.Config(
            app,
            http=self._protocol,  # type: ignore[arg-type]
            backlog=BACKLOG,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            access_log=False,
            log_config=None,
            log_level="warning",
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_lame_duck=_LAME_DUCK_SECONDS,
            timeout_graceful_shutdown=int(self._settings.shutdown_timeout) + 1,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        protocol = partial(
            self._protocol, config=self.config, server_state=self.server_state, app_state={}
        )
        self._backlogs = [Backlog(listener, protocol) for listener in sockets or ()]

    async def on_tick(self, counter: int) -> bool:
        """Abort stuck workers, and return True if the server must exit."""
        self._pool.abort_stuck_workers(self._settings.worker_timeout)
        return await super().on_tick(counter) or self._pool.failure is not None

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        _LOG.info("stopping")
        self._context.is_stopping = True
        self._deadlines.begin_shutdown(self._settings.shutdown_timeout)
        # uvicorn calls `close` on each of these at the moment when it stops accepting.
        await super().shutdown([*(sockets or ()), *self._backlogs])  # type: ignore[list-item]


def serve(
    load_model: Callable[[Observer], Model],
    device: str,
    settings: Settings,
    unknown_variables: Iterable[str],
) -> None:
    """Serve the model that `load_model` returns, with `settings`, then exit the process.

    `device` is the requested device. `unknown_variables` are the KEYPHRASE_* variables that match
    no setting, and are logged.
    """
    with closing(JsonLogHandler()) as log_handler:
        logging.basicConfig(level=logging.INFO, handlers=[log_handler])
        model = load_model(metrics := Metrics())
        model.start()
        try:
            context = RouteContext(model, settings, metrics)
            metrics.register_gauges(model, device, context.admission)
            app, deadlines = build_app(context, log_handler)
            with create_listener(settings.host, settings.port) as listener:
                raise_open_file_limit()
                address = f"[{settings.host}]" if ":" in settings.host else settings.host
                url = f"http://{address}:{listener.getsockname()[1]}"
                server = _Server(app, deadlines, context)
                # uvicorn raises the signal again once it has stopped, which this handler absorbs.
                for signal_number in (signal.SIGINT, signal.SIGTERM):
                    signal.signal(signal_number, server.handle_exit)
                _LOG.info("serving %s on %s at %s", model.manifest.name, model.device, url)
                for variable in unknown_variables:
                    _LOG.warning("%s is not a setting, and is ignored", variable)
                gc.freeze()  # otherwise every full collection traverses all the imported modules
                server.run([listener])
        finally:
            has_stopped = model.pool.close(timeout=1)
        if failure := model.pool.failure:
            _LOG.error("exiting: %s", failure)
    if not has_stopped:
        os._exit(bool(failure))  # a thread is still inside the engine, which may never return
    sys.exit(int(bool(failure)))
