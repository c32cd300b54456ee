"""Thread-based parallelism, which speeds up functions that release the GIL."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from kbtext.utils.progress import log_progress

THREAD_COUNT = min(os.process_cpu_count() or 1, 8)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], task_name: str | None = None
) -> list[Result]:
    """Apply `function` to `items` in up to `THREAD_COUNT` threads. The results keep their order.

    With a `task_name`, a call that takes long logs its progress.
    """
    items = list(items)
    if len(items) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        results = executor.map(function, items)
        return list(log_progress(results, len(items), task_name) if task_name else results)
