"""A bounded cache for functions of one string."""

from collections.abc import Callable

_MAX_ENTRIES, _MAX_KEY_LENGTH = 65_000, 64


class BoundedCache[Value](dict[str, Value]):
    """A dict in which `cache[text]` is `function(text)`, computed on first access.

    Unlike `lru_cache`, its size in bytes is bounded, because long keys are not stored.
    """

    def __init__(self, function: Callable[[str], Value]) -> None:
        self._function = function

    def __missing__(self, text: str) -> Value:
        value = self._function(text)
        if len(text) <= _MAX_KEY_LENGTH:
            if len(self) >= _MAX_ENTRIES:
                # Frequent words are inserted early, so the newest entries are evicted.
                for _ in range(_MAX_ENTRIES // 4):
                    self.popitem()
            self[text] = value
        return value
