"""Admission control for the queue.

A request's cost is measured in characters, and is reserved from its body's last byte until its
response.
"""

import math

from keyphrase.model.workers.scheduler import MAX_SMALL_REQUEST_COST
from keyphrase.service.http.errors import HttpError
from keyphrase.service.http.settings import format_setting_name

_SMALL_REQUEST_FRACTION = 0.25
# Per-core throughput for Retry-After. Overestimated, so clients retry before the queue is empty.
_CHARACTERS_PER_SECOND = 1_000_000


class Admission:
    """The queue's capacity, split between small and large requests so neither starves the other.

    A request that is alone in its size class is admitted whatever its cost.
    """

    def __init__(self, capacity_per_core: int, core_count: int) -> None:
        capacity, self.core_count = capacity_per_core * core_count, core_count
        self.limits = {
            "small": _SMALL_REQUEST_FRACTION * capacity,
            "large": (1 - _SMALL_REQUEST_FRACTION) * capacity,
        }
        self.reserved_costs = dict.fromkeys(self.limits, 0)


class Reservation:
    """One request's part of the queue's capacity.

    Creating it raises HttpError if `content_length` does not fit. Nothing is reserved until the
    body is complete, so a client cannot take capacity by declaring a large body.
    """

    def __init__(self, admission: Admission, content_length: int) -> None:
        self._admission = admission
        self._cost, self._size_class = 0, _classify_size(content_length)
        if content_length:
            self._check_capacity(self._size_class, content_length)

    def reserve(self, cost: int) -> None:
        """Raise the reserved cost to `cost`, if it is lower. Raise HttpError if it does not fit."""
        if cost > self._cost:
            self.release()
            self._check_capacity(size_class := _classify_size(cost), cost)
            self._cost, self._size_class = cost, size_class
            self._admission.reserved_costs[size_class] += cost

    def release(self) -> None:
        """Return the reserved cost to the queue's capacity."""
        self._admission.reserved_costs[self._size_class] -= self._cost
        self._cost = 0

    def _check_capacity(self, size_class: str, cost: int) -> None:
        """Raise HttpError `overloaded` if `cost` does not fit in what `size_class` has left."""
        reserved_cost = self._admission.reserved_costs[size_class]
        if reserved_cost and reserved_cost + cost > self._admission.limits[size_class]:
            retry_seconds = math.ceil(
                reserved_cost / self._admission.core_count / _CHARACTERS_PER_SECOND
            )
            message = f"the queue is full ({format_setting_name('max_queue')}); try again"
            raise HttpError("overloaded", message, {"Retry-After": str(retry_seconds)})


def _classify_size(cost: int) -> str:
    """Return the size class of a request that costs `cost`."""
    return "small" if cost <= MAX_SMALL_REQUEST_COST else "large"
