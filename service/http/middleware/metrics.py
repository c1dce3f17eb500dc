"""Record each request's latency and error code."""

from starlette.types import ASGIApp, Receive, Scope, Send

from keyphrase.service.http.metrics import Metrics
from keyphrase.service.http.middleware.state import get_request_state


async def record_metrics(
    app: ASGIApp, metrics: Metrics, scope: Scope, receive: Receive, send: Send
) -> None:
    """Call `app`, then record the request's latency and error code in `metrics`."""
    await app(scope, receive, send)
    state = get_request_state(scope)
    metrics.get_latency_histogram(state.route, state.status).observe(state.elapsed_seconds)
    if state.error_code:
        metrics.get_error_counter(state.error_code).inc()
