"""What all routes share: the server's state, and the steps from a request to the worker pool."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from typing import Any

from starlette.requests import ClientDisconnect, Request

from keyphrase.model import Model, Options, Paper
from keyphrase.model.schema import ScoreRequest
from keyphrase.model.workers.scheduler import estimate_cost, estimate_request_cost
from keyphrase.service.http.admission import Admission
from keyphrase.service.http.api.uploads import BodyReader
from keyphrase.service.http.api.vocabularies import Vocabularies
from keyphrase.service.http.metrics import Metrics
from keyphrase.service.http.middleware.state import get_request_state
from keyphrase.service.http.settings import Settings


class RouteContext:
    """The state of one server, which runs the started `model` with `settings`."""

    def __init__(self, model: Model, settings: Settings, metrics: Metrics) -> None:
        self.model, self.settings, self.metrics = model, settings, metrics
        self.body_reader, self.vocabularies = BodyReader(settings), Vocabularies(settings)
        self.admission = Admission(settings.max_queue, model.pool.size)
        self.file_job_count = 0  # the file requests whose subprocess is running
        self.is_stopping = False

    async def read_body(self, request: Request) -> bytes:
        """Return the body of `request`, and reserve queue capacity for its length."""
        body = await self.body_reader.read_body(request)
        get_request_state(request.scope).reservation.reserve(len(body))
        return body

    async def run_papers(
        self, request: Request, papers: list[Paper], options: Options | ScoreRequest
    ) -> list[Future[Any]]:
        """Run `papers` with `options` on behalf of `request`; return a finished future for each."""
        cost = estimate_request_cost(options) + sum(
            estimate_cost(paper, options) for paper in papers
        )
        get_request_state(request.scope).reservation.reserve(cost)
        futures = self.model.pool.submit(papers, options)
        await wait_for_futures(futures, request)
        failure_count = sum(future.exception() is not None for future in futures)
        self.metrics.succeeded_documents.inc(len(futures) - failure_count)
        self.metrics.failed_documents.inc(failure_count)
        return futures


async def wait_for_futures(futures: Sequence[Future[Any]], request: Request) -> None:
    """Wait until all `futures` are done. Raise ClientDisconnect if `request` disconnects.

    On a disconnection or at the deadline, the futures that are still queued are cancelled.
    """
    loop, done_counter = asyncio.get_running_loop(), count(1)
    # Once the body has been read, the only remaining ASGI message is the disconnection.
    disconnection = asyncio.ensure_future(request.receive())

    def count_done_future(_: Future[Any]) -> None:
        if next(done_counter) == len(futures):
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(disconnection.cancel)

    try:
        for future in futures:
            future.add_done_callback(count_done_future)
        if futures:
            await asyncio.wait([disconnection])
            if not disconnection.cancelled():
                raise ClientDisconnect
    finally:
        disconnection.cancel()
        for future in futures:
            future.cancel()
