"""A subprocess for the files of one request.

Parsing there cannot block or crash the server, can be cancelled at any point, and leaves no memory
or temporary file behind.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any

from keyphrase.model.errors import InputError, KeyphraseError
from keyphrase.model.workers.channel import Channel, SubprocessChannel

_MAX_MEMORY_BYTES = 2 * 10**9


@contextmanager
def start_file_process() -> Iterator[Callable[[object], Future[Any]]]:
    """Yield a function that sends a message to a new subprocess and returns the reply's future."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("KEYPHRASE_")
    }
    with (
        tempfile.TemporaryDirectory(prefix="keyphrase-") as directory,
        closing(
            SubprocessChannel(
                run_file_job,
                environment | {"TMPDIR": directory},
                cwd=directory,
                stderr=subprocess.DEVNULL,  # a library's warning may quote the file
            )
        ) as channel,
        ThreadPoolExecutor(1) as executor,
    ):
        try:
            yield lambda message: executor.submit(channel.exchange, message)
        finally:
            channel.process.kill()  # which unblocks the executor's thread


def run_file_job(channel: Channel) -> None:
    """Run the job that `channel` delivers, in the subprocess, and send back its response."""
    from keyphrase.service.http.files.runner import FileJobRunner  # the server never imports this

    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    last_message: object
    try:
        last_message = FileJobRunner(channel.receive(), channel.exchange).run()
    except MemoryError:
        limit = f"{_MAX_MEMORY_BYTES / 1e9:g} GB"
        last_message = InputError("too_large", f"reading the file takes over {limit} of memory")
    except KeyphraseError as error:
        last_message = InputError(getattr(error, "code", "invalid_request"), t"{error}")
    channel.send(last_message)  # outside the handler, whose traceback keeps the job's memory
