"""The listening socket and its backlog of pending connections."""

import asyncio
import socket
import sys
from collections.abc import Callable
from contextlib import suppress

from keyphrase.model import KeyphraseError
from keyphrase.service.http.protocol import LimitedProtocol

BACKLOG = 4096
_MAX_OPEN_FILES = 65_536
_ACCEPT_INTERVAL_SECONDS = 0.1


class Backlog:
    """Accepts all pending connections periodically, and once more when the socket closes.

    uvloop accepts one connection in each iteration of its event loop, and under load an iteration
    is slow. New clients, including probes, would otherwise wait, and be reset when the socket
    closes.
    """

    def __init__(self, listener: socket.socket, protocol: Callable[[], LimitedProtocol]) -> None:
        self._socket, self._create_protocol = listener.dup(), protocol
        self._socket.setblocking(False)
        self._loop, self._pending_tasks = asyncio.get_running_loop(), set[asyncio.Task[None]]()
        self._timer = self._loop.call_later(_ACCEPT_INTERVAL_SECONDS, self._handle_timer)

    def close(self) -> None:
        """Accept the remaining connections, and close this copy of the socket."""
        self._timer.cancel()
        self._accept_connections()
        self._socket.close()

    def _handle_timer(self) -> None:
        """Accept the pending connections, and schedule the next call."""
        self._timer = self._loop.call_later(_ACCEPT_INTERVAL_SECONDS, self._handle_timer)
        self._accept_connections()

    def _accept_connections(self) -> None:
        """Accept up to `BACKLOG` pending connections, and start serving each one."""
        with suppress(OSError):  # none is pending, or no file descriptor is free
            for _ in range(BACKLOG):
                task = self._loop.create_task(self._serve_connection(self._socket.accept()[0]))
                self._pending_tasks.add(task)
                task.add_done_callback(self._pending_tasks.discard)

    async def _serve_connection(self, connection: socket.socket) -> None:
        """Attach a protocol instance to the accepted `connection`."""
        with suppress(OSError):  # the client has disconnected
            _, protocol = await self._loop.connect_accepted_socket(
                self._create_protocol, connection
            )
            if self._socket.fileno() < 0:  # shutdown began before it was attached
                protocol.shutdown()


def create_listener(host: str, port: int) -> socket.socket:
    """Return a TCP socket that listens on `host` and `port`. Raise KeyphraseError on failure."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except (OSError, TypeError) as error:
        raise KeyphraseError(f"cannot listen on {host} port {port}: {error}") from error
    # Connections inherit this. Without it, each reply on a kept-alive one waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def raise_open_file_limit() -> None:
    """Raise the limit on open files, since a full queue has more requests than the usual 1,024."""
    if sys.platform == "linux":
        import resource

        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (max(soft_limit, min(hard_limit, _MAX_OPEN_FILES)), hard_limit)
        )
