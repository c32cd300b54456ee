import json

import pytest

from kbtext.errors import InvalidArgumentError
from kbtext.utils.cluster import is_chief, is_worker

WORKERS = {"worker": ["first:1", "second:1"]}


@pytest.mark.parametrize(
    "config", [None, "", "{}", '{"cluster": {}}', '{"task": {"type": "worker", "index": 0}}']
)
def test_process_without_cluster_is_chief(monkeypatch, config):
    monkeypatch.delenv("TF_CONFIG", raising=False)
    if config is not None:
        monkeypatch.setenv("TF_CONFIG", config)
    assert is_chief()
    assert not is_worker()


@pytest.mark.parametrize(
    ("cluster", "task_type", "index", "expected"),
    [
        (WORKERS, "worker", 0, True),
        (WORKERS, "worker", 1, False),
        (WORKERS | {"chief": ["chief:1"]}, "worker", 0, False),
        (WORKERS | {"chief": ["chief:1"]}, "chief", 0, True),
        (WORKERS, "worker", "0", True),
        (WORKERS, "worker", "1", False),
        (WORKERS | {"evaluator": ["evaluator:1"]}, "worker", 0, True),
        ({"worker": {"0": "first:1", "1": "second:1"}}, "worker", 1, False),
    ],
)
def test_is_chief_selects_chief_or_first_worker(monkeypatch, cluster, task_type, index, expected):
    config = {"cluster": cluster, "task": {"type": task_type, "index": index}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    assert is_worker()
    assert is_chief() == expected


@pytest.mark.parametrize(
    "config",
    ["{", "[]", json.dumps({"cluster": WORKERS, "task": {"type": "worker", "index": 2}})],
)
def test_is_chief_rejects_malformed_config(monkeypatch, config):
    monkeypatch.setenv("TF_CONFIG", config)
    with pytest.raises(InvalidArgumentError, match="TF_CONFIG: expected"):
        is_chief()


@pytest.mark.parametrize(
    ("extra_job", "task_type"), [("ps", "ps"), ("ps", "worker"), ("evaluator", "evaluator")]
)
def test_parameter_servers_and_evaluator_tasks_are_rejected(monkeypatch, extra_job, task_type):
    config = {"cluster": WORKERS | {extra_job: ["a:1"]}, "task": {"type": task_type, "index": 0}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    with pytest.raises(InvalidArgumentError, match="only chief and worker tasks"):
        is_chief()
