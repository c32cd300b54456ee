import logging

import pytest

from kbtext.errors import InvalidArgumentError
from kbtext.runs.settings import resolve_settings
from kbtext.training import devices, memory
from tests.reference import create_random_graph


@pytest.mark.parametrize(("visible_devices", "warns"), [("0", True), ("", False), ("-1", False)])
def test_unusable_gpu_warns_unless_hidden(visible_devices, warns, tmp_path, monkeypatch, caplog):
    (tmp_path / "nvidia0").touch()
    monkeypatch.setattr(devices, "_NVIDIA_DEVICE_DIRECTORY", tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible_devices)
    with caplog.at_level(logging.INFO, "kbtext"):
        devices.log_devices()
    assert "Training on the CPU" in caplog.text
    assert ("kbtext[gpu]" in caplog.text) == warns


def test_model_is_checked_against_gpu_memory_and_shards_divide_it(monkeypatch):
    monkeypatch.setattr(memory, "get_gpu_memory", lambda: 50_000_000)
    graph, overrides = (
        create_random_graph(1000, 2, 40_000),
        {"scorer": "distmult", "dim": 10_000, "batch_size": 8},
    )
    with pytest.raises(InvalidArgumentError, match=r"0\.1 GB of GPU memory"):
        memory.check_memory(resolve_settings(overrides), graph)
    memory.check_memory(resolve_settings(overrides | {"shards": 2}), graph)
