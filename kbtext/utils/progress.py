"""Reports the progress of long work."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator

log = logging.getLogger(__name__)

_LOG_INTERVAL_SECONDS = 20

ProgressCallback = Callable[[float, str], None]
"""Receives the completed fraction, from 0 to 1, and a one-line description."""


def log_progress[T](items: Iterable[T], item_count: int, task_name: str) -> Iterator[T]:
    """Yield `items`, and log the completed fraction of `item_count` at long intervals."""
    log_time = time.monotonic()
    for index, item in enumerate(items):
        if time.monotonic() - log_time >= _LOG_INTERVAL_SECONDS:
            log.info("%s: %d%%", task_name, 100 * index // item_count)
            log_time = time.monotonic()
        yield item
