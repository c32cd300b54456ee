"""This process's role in a multi-worker job, according to TF_CONFIG."""

import json
import os

from kbtext.errors import InvalidArgumentError

_TRAINING_JOBS = ("chief", "worker")


def is_worker() -> bool:
    """Test whether this process is part of a multi-worker job. Raises as `is_chief` does."""
    return _read_rank() is not None


def is_chief() -> bool:
    """Test whether this process writes the output: the chief, else worker 0, or the only process.

    Raises:
        InvalidArgumentError: If TF_CONFIG is malformed, has parameter servers, or makes this
            process an evaluator.
    """
    return _read_rank() in (None, 0)


def get_rank() -> int:
    """Return this process's index among the chief and the workers. Raises as `is_chief` does."""
    return _read_rank() or 0


def count_workers() -> int:
    """Count the processes that train, including the chief. `is_worker` must be true."""
    jobs = json.loads(os.environ["TF_CONFIG"])["cluster"]
    return sum(len(jobs.get(name, ())) for name in _TRAINING_JOBS)


def _read_rank() -> int | None:
    """Return this task's index among the chief and the workers, or None without a cluster."""
    text = os.environ.get("TF_CONFIG", "").strip() or "{}"
    try:
        config = json.loads(text)
        # As in TensorFlow, a job is a list or a mapping by index, and an index may be a string.
        if not (jobs := config.get("cluster", {})):
            return None
        task_type, index = config["task"]["type"], int(config["task"]["index"])
        is_supported = task_type in _TRAINING_JOBS and jobs.keys() <= {*_TRAINING_JOBS, "evaluator"}
        has_valid_chief = "chief" not in jobs or len(jobs["chief"]) == 1
        is_valid = not is_supported or (0 <= index < len(jobs[task_type]) and has_valid_chief)
    except AttributeError, LookupError, TypeError, ValueError:
        is_valid = False
    if not is_valid:
        raise InvalidArgumentError(
            'TF_CONFIG: expected {"cluster": {"worker": ["HOST:PORT", ...]}, '
            '"task": {"type": "worker", "index": N}}, where N is an index into that list, '
            f"and at most one chief; got {text}"
        )
    if not is_supported:
        raise InvalidArgumentError(
            "TF_CONFIG: expected only chief and worker tasks, since those hold the model and "
            f"the chief evaluates it; got a task of type {task_type!r} in a cluster of "
            f"{', '.join(jobs)}"
        )
    return index + ("chief" in jobs) if task_type == "worker" else 0
