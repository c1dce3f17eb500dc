"""A worker in a subprocess, since one Python process can use only one core for text processing."""

import gc
from collections.abc import Sequence
from typing import Any

from keyphrase.model.bundle.manifest import read_manifest
from keyphrase.model.errors import BundleError, GpuLostError, WorkerError
from keyphrase.model.workers.channel import Channel, ChannelClosedError, SubprocessChannel
from keyphrase.model.workers.worker import EngineSettings, LocalWorker, Output, Task


class ProcessWorker:
    """A `Worker` that runs an engine with `settings` in a subprocess."""

    max_threads = 1

    def __init__(self, settings: EngineSettings) -> None:
        self._settings = settings
        self._channel: SubprocessChannel | None = None
        self._device = ""
        self.free_gpu_megabytes = 0  # measured by the subprocess once it is ready

    @property
    def has_died(self) -> bool:
        return self._channel is not None and self._channel.process.poll() is not None

    def start(self) -> None:
        if self._channel is None:
            self._channel = SubprocessChannel(serve_tasks)
            self._channel.send(self._settings)

    def wait_until_ready(self) -> str:
        self.start()
        if not self._device:
            try:
                self._device, self.free_gpu_megabytes = self._receive_reply()
            except BaseException:
                self.close()
                raise
        return self._device

    def run(self, tasks: Sequence[Task]) -> Output:
        assert self._channel
        self._channel.send(tasks)
        output: Output = self._receive_reply()
        return output

    def abort(self) -> bool:
        if channel := self._channel:
            channel.process.kill()
        return True

    def close(self) -> None:
        if channel := self._channel:
            self._channel, self._device = None, ""
            channel.close()

    def _receive_reply(self) -> Any:
        """Return the subprocess's next message. Raise WorkerError if it has exited."""
        channel = self._channel
        assert channel
        try:
            return channel.receive()
        except ChannelClosedError as error:
            raise WorkerError(f"a worker stopped with status {channel.process.wait()}") from error
        except GpuLostError:  # only a new process can use the GPU again
            channel.process.kill()
            channel.process.wait()
            raise


def serve_tasks(channel: Channel) -> None:
    """Open an engine in the subprocess, then run each batch of tasks that `channel` delivers."""
    from keyphrase.model.inference import cuda  # slow to import, and the parent does not need it

    settings: EngineSettings = channel.receive()
    if read_manifest(settings.bundle).checksums != settings.manifest.checksums:
        raise BundleError(f"model {settings.bundle} has changed since it was loaded")
    worker = LocalWorker(settings.open_engine(), pauses_gc=True)
    gc.freeze()  # otherwise every full collection traverses all the imported modules
    device = worker.wait_until_ready()
    channel.send((device, cuda.get_free_megabytes() if device == "cuda" else 0))
    while True:
        tasks = channel.receive()
        try:
            channel.send(worker.run(tasks))
        except Exception as error:
            channel.send_error(error)
