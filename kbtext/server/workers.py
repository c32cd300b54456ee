"""Runs blocking work in threads. Each kind has its own limit, so it waits only for its own kind."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from anyio import CapacityLimiter, to_thread
from fastapi import Response
from pydantic_core import to_json

type Workload = Literal["query", "batch", "discovery", "page"]

_THREAD_COUNTS: dict[Workload, int] = {"query": 2, "batch": 2, "discovery": 1, "page": 4}


class Workers:
    """The threads of one server."""

    def __init__(self) -> None:
        self._limiters = {name: CapacityLimiter(count) for name, count in _THREAD_COUNTS.items()}

    async def run_task[T](self, workload: Workload, task: Callable[..., T], *arguments: Any) -> T:
        """Return `task(*arguments)`, computed in one of the threads of `workload`."""
        return await to_thread.run_sync(task, *arguments, limiter=self._limiters[workload])

    async def compute_response(
        self, workload: Workload, task: Callable[..., Any], *arguments: Any
    ) -> Response:
        """Return the result of `run_task` as JSON, which is also encoded in that thread."""
        bound_task = partial(task, *arguments)
        content = await self.run_task(workload, lambda: to_json(bound_task()))
        return Response(content, media_type="application/json")
