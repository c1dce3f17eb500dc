"""Prometheus metrics. Workers report to the single HTTP process, so its totals are complete."""

from collections.abc import Sequence
from functools import cache, partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

from keyphrase.model import Model
from keyphrase.model.inference.runtime import BatchSize
from keyphrase.model.workers.supervisor import Observer
from keyphrase.service.http.admission import Admission
from keyphrase.service.http.errors import STATUS_BY_CODE

_PREFIX = "keyphrase"
_INFERENCE_ROUTES = ("/keyphrases", "/keyphrases/batch", "/keyphrases/score", "/keyphrases/file")
_DURATION_BUCKETS = [
    round(scale * 10.0**power, 5) for power in range(-4, 2) for scale in (1, 1.5, 2.5, 5, 7.5)
]


class Metrics(Observer):
    """The series that /metrics reports. As an `Observer`, it also records the workers' batches."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        counter = partial(Counter, namespace=_PREFIX, registry=self.registry)
        histogram = partial(Histogram, namespace=_PREFIX, registry=self.registry)
        duration_histogram = partial(histogram, buckets=_DURATION_BUCKETS)
        latency = duration_histogram(
            "request_duration_seconds", "From arrival to response", ["route", "status"]
        )
        errors = counter("refusals", "Requests that got an error, by its code", ["reason"])
        documents = counter("documents", "Documents that got a result or an error", ["outcome"])
        self.get_latency_histogram = cache(latency.labels)  # by route and status
        self.get_error_counter = cache(errors.labels)  # by error code
        self.succeeded_documents, self.failed_documents = (
            documents.labels("result"),
            documents.labels("error"),
        )
        self._queue_duration = duration_histogram(
            "queue_duration_seconds", "A document's wait for a worker"
        )
        self._model_duration = duration_histogram(
            "model_duration_seconds", "A work batch, from texts to results"
        )
        sizes = [2**power for power in range(11)]
        self._batch_size = histogram("batch_size", "Documents in a batch", buckets=sizes)
        self._tokens = counter("batch_tokens", "Tokens of text in batches")
        self._padding = counter("batch_padding_tokens", "Tokens of padding in batches")
        self._replacements = counter("worker_replacements", "Workers that died or timed out")
        # Series that start at zero, so that their first event shows in rate().
        for route in _INFERENCE_ROUTES:
            self.get_latency_histogram(route, 200)
        for code in STATUS_BY_CODE:
            self.get_error_counter(code)

    def register_gauges(self, model: Model, requested_device: str, admission: Admission) -> None:
        """Register the gauges for `model`, its `requested_device` and the `admission` queue."""
        gauge, pool = partial(Gauge, namespace=_PREFIX, registry=self.registry), model.pool
        model_labels = {
            "model": model.manifest.name,
            "device": model.device,
            "requested_device": requested_device,
        }
        Info(f"{_PREFIX}_model", "The model and its device", registry=self.registry).info(
            model_labels
        )
        gauge("workers", "Workers, one per core").set(pool.size)
        gauge("queue_documents", "Documents waiting").set_function(lambda: pool.queue.paper_count)
        reserved = gauge("queue_characters", "Work accepted and not yet completed", ["size"])
        limits = gauge("queue_limit_characters", "The maximum work accepted", ["size"])
        for size_class, limit in admission.limits.items():
            reserved.labels(size_class).set_function(
                partial(admission.reserved_costs.__getitem__, size_class)
            )
            limits.labels(size_class).set(limit)

    def record_batch_start(self, seconds_queued: Sequence[float]) -> None:
        for seconds in seconds_queued:
            self._queue_duration.observe(seconds)

    def record_batch_end(self, seconds: float, batches: Sequence[BatchSize]) -> None:
        self._model_duration.observe(seconds)
        for batch in batches:
            if batch.paper_count:  # a long paper is counted in the batch of its first window
                self._batch_size.observe(batch.paper_count)
            self._tokens.inc(batch.token_count)
            self._padding.inc(batch.padded_token_count - batch.token_count)

    def record_replacement(self) -> None:
        self._replacements.inc()
