import numpy as np
import pytest
import tensorflow as tf

import kbtext
from kbtext.training.examples import Examples
from kbtext.training.replicas import select_shard
from kbtext.training.samplers.negatives import Negatives
from tests.training.workers import (
    OVERRIDES,
    add_tf_config,
    assert_runs_close,
    format_flags,
    run_training_processes,
)


def test_select_shard_splits_whole_blocks_and_pads_with_weight_zero():
    rows, shared = tf.range(6), tf.range(6) + 10
    negatives = {"tail": (Negatives(shared, rows[:, None]),)}
    examples = Examples(tf.stack([rows] * 3, 1), tf.ones(6), negatives, {"x": rows}, {"y": shared})
    for index, expected in enumerate([[0, 1, 2, 3], [4, 5, 4, 5]]):
        shard = select_shard(examples, index, shard_count=2, block_size=2)
        [(shared_ids, log_weights)] = shard.negatives["tail"]
        assert shard.weights.numpy().tolist() == [1, 1, 1 - index, 1 - index]
        for split in (shard.triples[:, 0], shard.features["x"], log_weights[:, 0]):
            np.testing.assert_array_equal(split, expected)
        np.testing.assert_array_equal([shared_ids, shard.shared["y"]], [shared] * 2)


@pytest.mark.slow
def test_two_devices_match_one_device_with_paths_and_no_text(tmp_path):
    overrides = {"epochs": 2, "text_weight": 0, "path_weight": 0.5, "chain_weight": 0.5}
    run_training_processes((tmp_path, format_flags(**overrides, devices=2, out="run"), {}))
    assert_runs_close(tmp_path / "run", kbtext.fit(**OVERRIDES, **overrides))


@pytest.mark.slow
def test_two_workers_match_one_device_after_resuming_and_only_the_chief_writes(tmp_path):
    (worker_directory := tmp_path / "worker").mkdir()
    flags = format_flags(epochs=1, out="run")
    run_training_processes(*add_tf_config((tmp_path, flags), (worker_directory, flags)))
    assert not any(worker_directory.iterdir())
    resume_job = tmp_path, ["--out=run", "--resume", "--epochs=2"]
    run_training_processes(*add_tf_config(resume_job, resume_job))
    assert_runs_close(tmp_path / "run", kbtext.fit(epochs=2, **OVERRIDES))


def test_fit_raises_on_invalid_tf_config(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", '{"cluster": {"worker": []}, "task": {"type": "worker"}}')
    with pytest.raises(kbtext.KbtextError, match="TF_CONFIG: expected"):
        kbtext.fit()
