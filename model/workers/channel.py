"""A child process and its parent exchange pickled messages over its standard input and output.

The child is a plain subprocess. `multiprocessing` would import the caller's script again, and
refuses to start inside another pool's workers. asyncio would fork, which waits until no thread is
inside the engine. The child exits when its standard input closes, so it cannot outlive its parent.
"""

import os
import pickle
import pkgutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any
from weakref import WeakSet

from keyphrase.model.errors import EngineError, KeyphraseError, format_trace

_OPEN_CHANNELS: WeakSet[SubprocessChannel] = WeakSet()


class ChannelClosedError(EOFError):
    """The process at the other end of a channel has exited."""


class Channel:
    """One end of a pair of pipes. An exception that is sent is raised by the receiver."""

    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self._reader, self._writer = reader, writer

    def send(self, message: object) -> None:
        """Write `message`. If the other process has exited, the next `receive` reports that."""
        with suppress(BrokenPipeError):
            self._writer.write(pickle.dumps(message))
            self._writer.flush()

    def send_error(self, error: Exception) -> None:
        """Send `error`, as an EngineError with a `trace` unless it is a KeyphraseError.

        Another library's exception may not survive pickling, and no traceback does.
        """
        if not isinstance(error, KeyphraseError):
            trace, error = format_trace(error), EngineError(f"{type(error).__name__}: {error}")
            error.trace = trace
        self.send(error)

    def receive(self) -> Any:
        """Return the next message, or raise it if it is an exception."""
        try:
            message = pickle.load(self._reader)
        except (EOFError, pickle.UnpicklingError) as error:
            raise ChannelClosedError from error
        if isinstance(message, Exception):
            raise message
        return message

    def exchange(self, message: object) -> Any:
        """Send `message`, and return the reply."""
        self.send(message)
        return self.receive()


class SubprocessChannel(Channel):
    """The parent's end of a channel to a new `process`, which calls `target` with the other end.

    `target` is a module-level function; an exception that it raises is the child's last message.
    `environment` holds the child's variables, and `popen_options` are passed to `subprocess.Popen`.
    """

    def __init__(
        self,
        target: Callable[[Channel], None],
        environment: Mapping[str, str] = os.environ,
        **popen_options: Any,
    ) -> None:
        code = f"from {__name__} import run_child; run_child()"
        python_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", code, f"{target.__module__}:{target.__name__}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**environment, "PYTHONPATH": python_path, "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # only the parent handles Ctrl-C
            **popen_options,
        )
        assert self.process.stdin and self.process.stdout
        super().__init__(self.process.stdout, self.process.stdin)
        _OPEN_CHANNELS.add(self)

    def close(self) -> None:
        """Kill the child, close the pipes and wait for it to exit."""
        with suppress(BrokenPipeError), self.process:  # a message may be partly written
            self.process.kill()  # it has no state to save, and may be busy or still loading

    def detach_after_fork(self) -> None:
        """Release a forked process's copies of the pipes, which would keep the child alive."""
        self.process.returncode = 0
        with Path(os.devnull).open("r+b") as null_device:
            for pipe in (self._reader, self._writer):
                if not pipe.closed:  # `close` would flush what the parent is writing
                    os.dup2(null_device.fileno(), pipe.fileno(), inheritable=False)


def _detach_channels() -> None:
    """Detach every channel that this process inherited through `os.fork`."""
    while _OPEN_CHANNELS:
        _OPEN_CHANNELS.pop().detach_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_detach_channels)


def run_child() -> None:
    """Call the function that `sys.argv[1]` names with a channel to the parent process."""
    # A service manager signals every process, and the parent needs this one to finish requests.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with suppress(BrokenPipeError), os.fdopen(os.dup(1), "wb") as writer:
        os.dup2(2, 1)  # a library's output must stay out of the pipe
        channel = Channel(sys.stdin.buffer, writer)
        try:
            pkgutil.resolve_name(sys.argv[1])(channel)
        except Exception as error:
            channel.send_error(error)  # which has no effect if the parent has exited
