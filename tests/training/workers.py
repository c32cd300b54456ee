"""Starts real training processes, which communicate over the loopback interface."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

import kbtext

# The batch size is odd, so that the last shard is padded. SGD is used because Adagrad's first step
# is ±learning_rate however small the gradient, which would magnify rounding errors.
OVERRIDES = {
    "scorer": "modele-x",
    "dim": 8,
    "negatives": 16,
    "batch_size": 125,
    "text_batch_size": 64,
    "optimizer": "sgd",
    "learning_rate": 0.001,
    "text_learning_rate": 1e-6,
    "validate_every": 1,
}


def format_flags(**overrides):
    return [f"--{name}={value}" for name, value in (OVERRIDES | overrides).items()]


@contextmanager
def start_training_processes(*jobs, **options):
    """Each job is a working directory, flags, and additional environment variables."""
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "kbtext.train", *flags],
            cwd=cwd,
            env=os.environ | variables,
            **options,
        )
        for cwd, flags, variables in jobs
    ]
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()


def run_training_processes(*jobs):
    with start_training_processes(*jobs) as processes:
        assert [process.wait(300) for process in processes] == [0] * len(jobs)


def add_tf_config(*jobs):
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in jobs]
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]}
    for index, (cwd, flags) in enumerate(jobs):
        config = {"cluster": cluster, "task": {"type": "worker", "index": index}}
        yield cwd, flags, {"TF_CONFIG": json.dumps(config)}


def assert_runs_close(directory, expected_run):
    run = kbtext.load(directory)
    epoch, expected_epoch = run.history[-1], expected_run.history[-1]
    assert epoch.valid["mrr"] == pytest.approx(expected_epoch.valid["mrr"], abs=0.005)
    assert epoch.losses == pytest.approx(expected_epoch.losses, rel=0.01)
    entities, expected_entities = (x.artifacts.weights["entities"][:] for x in (run, expected_run))
    np.testing.assert_allclose(entities, expected_entities, atol=0.005)
