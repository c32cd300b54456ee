"""kbtext's tasks with and without shards. Each worker is a local `kbtext train` process."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import protocol
from kbtext_runner import VERSION
from protocol import Job, Result, Timer

BATCH_SIZE, NEGATIVE_COUNT = 8192, 64


def create_worker_environments(worker_count: int) -> list[dict[str, str]]:
    if worker_count == 1:
        return [dict(os.environ)]
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(worker_count)
        ]
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]}
    tasks = ({"type": "worker", "index": index} for index in range(worker_count))
    return [os.environ | {"TF_CONFIG": json.dumps({"cluster": cluster, "task": x})} for x in tasks]


def train_with_shards(job: Job, shard_count: int) -> Result:
    """The harness records the peak memory of the largest worker."""
    settings = {
        **{"scorer": job.scorer, "dim": job.dim, "epochs": job.epochs, "shards": shard_count},
        **{"batch_size": BATCH_SIZE, "negatives": NEGATIVE_COUNT, "valid_sample": job.sample_size},
    }
    flags = [f"--{name}={value}" for name, value in settings.items()]
    command = sys.executable, "-m", "kbtext", "train", "--dataset", job.data, "--out=run", *flags
    timer = Timer()
    workers = [subprocess.Popen(command, env=x) for x in create_worker_environments(shard_count)]
    assert not any([worker.wait() for worker in workers])  # noqa: C419
    timer.record_interval()

    from kbtext.storage.run_directory import RunDirectory

    directory = RunDirectory(Path("run"))
    mrr = directory.read_metrics()["test"]["entity"]["filtered"]["micro"]["mrr"]
    epoch_seconds = directory.read_selected_weights()[0][-1].seconds
    note = f"batches of {BATCH_SIZE:,}, {NEGATIVE_COUNT} negatives; {epoch_seconds:.0f} s an epoch"
    return Result(timer.intervals, mrr, note, VERSION)


if __name__ == "__main__":
    tasks = {"one_process": 1, "two_shards": 2}
    protocol.run_job({x: partial(train_with_shards, shard_count=n) for x, n in tasks.items()})
