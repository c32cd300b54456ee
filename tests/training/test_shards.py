import subprocess

import numpy as np
import pytest

import kbtext
from kbtext.data.datasets import SAMPLE
from kbtext.embeddings.entity_shard import EntityShard
from kbtext.embeddings.entity_table import EntityTable
from kbtext.embeddings.options import TableOptions
from kbtext.exports.formats import export
from kbtext.scorers import ScorerOptions, build_scorer
from tests.training.workers import (
    OVERRIDES,
    add_tf_config,
    assert_runs_close,
    format_flags,
    run_training_processes,
    start_training_processes,
)


def test_shard_starts_with_the_rows_of_a_whole_table():
    scorer, options = build_scorer(ScorerOptions("distmult", 3)), TableOptions(1, 0.1, "sgd", 0.1)
    shard, table = (
        EntityShard(range(20_001, 20_006), scorer, options),
        EntityTable(20_010, scorer, options),
    )
    np.testing.assert_array_equal(shard.embed(np.arange(5)), table.embed(np.array(shard.ids)))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({}, "shards=2 needs as many workers, but TF_CONFIG names none"),
        ({"rerank": True, "evidence": "nodes"}, "cannot be combined with rerank, evidence"),
    ],
)
def test_fit_rejects_invalid_sharding(overrides, message):
    with pytest.raises(kbtext.KbtextError, match=message):
        kbtext.fit(shards=2, **overrides)


def test_two_shards_match_one_process_in_training_prediction_and_export(tmp_path):
    overrides = {"dataset": SAMPLE, "epochs": 2, "relation_weight": 0}
    job = tmp_path, format_flags(**overrides, shards=2, out="run")
    run_training_processes(*add_tf_config(job, job))
    assert_runs_close(tmp_path / "run", expected := kbtext.fit(**OVERRIDES, **overrides))
    assert {x.name[:2] for x in (tmp_path / "run/shards").iterdir()} == {"2-"}

    run = kbtext.load(tmp_path / "run")
    assert not run.embeddings.entities.is_resident
    scores = (x.score_tails("Peru", "borders") for x in (run, expected))
    np.testing.assert_allclose(*scores, atol=0.01)
    paths = export(run, tmp_path / "export")
    assert [path.name for path in paths] == ["embeddings.npz", "entities.vec", "relations.vec"]
    vectors = np.load(paths[0])["entity_vectors"]
    np.testing.assert_array_equal(vectors, run.artifacts.weights["entities"][: len(vectors)])


@pytest.mark.slow
def test_run_resumes_after_a_killed_worker_with_three_shards_and_then_one(tmp_path):
    job = tmp_path, format_flags(epochs=1000, patience=1000, shards=2, out="run")
    options = {"stderr": subprocess.PIPE, "text": True}
    with start_training_processes(*add_tf_config(job, job), **options) as (chief, worker):
        assert any("epoch 2:" in line for line in chief.stderr)
        worker.kill()
        errors = chief.communicate(timeout=120)[1]
    assert "Restart all of them with --resume" in errors
    assert "Traceback" not in errors

    epoch_count = len(kbtext.load(tmp_path / "run").history) + 1
    job = tmp_path, ["--out=run", "--resume", "--shards=3", f"--epochs={epoch_count}"]
    run_training_processes(*add_tf_config(job, job, job))
    kbtext.fit(out=tmp_path / "run", resume=True, shards=1, epochs=epoch_count + 1)
    assert not any((tmp_path / "run/shards").iterdir())
    assert_runs_close(tmp_path / "run", kbtext.fit(epochs=epoch_count + 1, **OVERRIDES))
