"""Thread-safe lazy initialization."""

from collections.abc import Callable
from functools import cache
from threading import Lock


def compute_once[T](function: Callable[..., T]) -> Callable[..., T]:
    """Cache `function` like `functools.cache`, but never run it in two threads at once."""
    cached_function, lock = cache(function), Lock()

    def get_value(*arguments: object) -> T:
        with lock:
            return cached_function(*arguments)

    return get_value
