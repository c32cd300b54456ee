"""The protocol between the benchmark harness and its runners.

A runner is started as `python X_runner.py JOB_JSON`, and prints its `Result` as one line of JSON.
Each library has a separate virtual environment, so this module uses only the standard library.
"""

import ctypes
import json
import platform
import random
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

SPLITS = ("train", "valid", "test")

# The thesis recipe, for the task "margin_epoch". The learning rate applies to the summed loss.
MARGIN = 0.2
NEGATIVE_COUNT = 3
BATCHES_PER_EPOCH = 100
SGD_LEARNING_RATE = 0.01

SHARED_NEGATIVE_COUNT = 512  # For the task "softmax_epoch".

# The recipe of the task "small".
SMALL_BATCH_SIZE = 128
ADAGRAD_LEARNING_RATE = 0.1
INITIAL_SCALE = 1e-3


@dataclass(frozen=True)
class Job:
    """A task and its parameters, which are the same for every library."""

    task: str
    data: str  # A directory with uncompressed train.txt, valid.txt and test.txt, or a run.
    scorer: str  # kbtext's name for the scorer.
    dim: int  # Real numbers per entity.
    distance: str = "l1"  # Applies to the thesis recipe.
    text: str = ""  # A directory with textual triples in text.txt, or with a web corpus.
    repeat_count: int = 1
    sample_size: int = 500  # Triples to rank where a whole split is too slow, or queries to send.
    rank_batch_sizes: Sequence[int] = (2,)  # PyKEEN ranks with each, and the fastest is reported.
    epochs: int = 30  # For the task "small".
    target_mrr: float = 0.33  # The filtered validation MRR at which "converge" stops.
    timeout_seconds: float = 600.0  # The training time after which "converge" is aborted.

    def get_split_path(self, split: str) -> Path:
        return Path(self.data) / f"{split}.txt"


@dataclass
class Result:
    """What a runner measured. If `seconds` is empty, the harness uses the process's wall time."""

    seconds: list[float] = field(default_factory=list)
    mrr: float | None = None
    note: str = ""  # The configuration, as the performance page shows it.
    version: str = ""
    timed_out: bool = False  # True if "converge" ended before it reached `Job.target_mrr`.


class Timer:
    """Records consecutive wall-clock intervals. The first starts at construction."""

    def __init__(self) -> None:
        self.intervals: list[float] = []
        self.restart_interval()

    def restart_interval(self) -> None:
        """Discard the time that has elapsed in the current interval."""
        self._start_time = time.perf_counter()

    def record_interval(self) -> None:
        """Append the current interval to `intervals`, and start the next."""
        self.intervals.append(time.perf_counter() - self._start_time)
        self.restart_interval()


def sample_queries(triples: Sequence[Sequence[str]], job: Job) -> list[dict[str, str]]:
    """Sample `job.sample_size` of the labeled `triples`, and omit the head or the tail in turn."""
    sample = random.Random(0).sample(sorted(map(tuple, triples)), job.sample_size)
    return [
        {"relation": relation, **({"head": head} if index % 2 else {"tail": tail})}
        for index, (head, relation, tail) in enumerate(sample)
    ]


def time_median_call(function: Callable[[Any], object], arguments: Sequence[Any]) -> float:
    """Return the median time of `function` on each of `arguments`."""
    timer = Timer()
    for argument in arguments:
        function(argument)
        timer.record_interval()
    return median(timer.intervals)


def extrapolate_to_split(
    setup_seconds: float, sample_seconds: list[float], sample_size: int, split_size: int
) -> list[float]:
    """Scale each time in `sample_seconds` to `split_size` triples, and add `setup_seconds` once."""
    return [setup_seconds + seconds * split_size / sample_size for seconds in sample_seconds]


def retain_freed_memory() -> None:
    """Stop glibc from returning large buffers to the system, which causes page faults on reuse.

    kbtext configures this itself. The other libraries also benefit, so their runners call this.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8  # From malloc.h.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(mmap_threshold, 2**30)
        mallopt(arena_max, 1)


def run_job(tasks: Mapping[str, Callable[[Job], Result]]) -> None:
    """Parse the job in `sys.argv[1]`, call its function in `tasks`, and print the result."""
    job = Job(**json.loads(sys.argv[1]))
    print(json.dumps(asdict(tasks[job.task](job))))
