"""Run tasks in local processes, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kbtext.align.progress import track_progress
from kbtext.errors import InvalidArgumentError
from kbtext.utils.progress import ProgressCallback

# A task writes one file or directory atomically and returns its path, so it is safe to run twice.
Task = Callable[..., Path]
# The positional arguments of each call of a task.
Calls = Sequence[tuple[Any, ...]]
# Runs a task once per call, and yields the results in order of completion.
TaskRunner = Callable[[Task, Calls], Iterable[Path]]
# The same, with a first argument that names the stage in progress reports.
StageRunner = Callable[[str, Task, Calls], Iterable[Path]]

_WORKER_DIED_MESSAGE = "a worker died, possibly out of memory. Repeat the command to resume"


@contextmanager
def start_workers(
    process_count: int | None, scheduler: str | None, progress: ProgressCallback | None
) -> Iterator[StageRunner]:
    """Yield a runner on the Dask `scheduler`, or else on `process_count` local processes."""
    pool = _connect_to_cluster(scheduler) if scheduler else _open_local_pool(process_count)
    with pool as run_tasks:

        def run_stage(stage: str, task: Task, calls: Calls) -> Iterable[Path]:
            if not calls:
                return ()
            return track_progress(run_tasks(task, calls), len(calls), stage, progress)

        yield run_stage


@contextmanager
def _open_local_pool(process_count: int | None) -> Iterator[TaskRunner]:
    from joblib import Parallel, cpu_count, delayed  # type: ignore[import-untyped]

    def run_tasks(task: Task, calls: Calls) -> Iterable[Path]:
        job_count = min(process_count or cpu_count(), len(calls))
        pool = Parallel(job_count, return_as="generator_unordered", batch_size=1)
        return pool(delayed(task)(*arguments) for arguments in calls)

    try:
        yield run_tasks
    except BrokenExecutor as error:
        raise ChildProcessError(_WORKER_DIED_MESSAGE) from error


@contextmanager
def _connect_to_cluster(scheduler: str) -> Iterator[TaskRunner]:
    from distributed import Client, KilledWorker, as_completed

    def run_tasks(task: Task, calls: Calls) -> Iterable[Path]:
        submitted = (client.submit(task, *arguments, pure=False) for arguments in calls)
        # Without `loop`, `as_completed` requires a default client.
        futures = as_completed(submitted, loop=client.loop)
        # No future is retained, since Dask would recompute its result if its worker were lost.
        return (future.result() for future in futures)

    try:
        client = Client(scheduler, set_as_default=False)
    except OSError as error:
        raise InvalidArgumentError(
            f"scheduler: found no Dask scheduler at {scheduler!r}: {error}"
        ) from error
    try:
        with client:
            yield run_tasks
    except KilledWorker as error:
        raise ChildProcessError(_WORKER_DIED_MESSAGE) from error
