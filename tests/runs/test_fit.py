import json
import logging
import shutil
import subprocess
import sys

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import kbtext
from kbtext.errors import DivergedError
from kbtext.runs.run import Run
from kbtext.runs.settings import resolve_settings
from kbtext.storage.checkpoint import Epoch, find_best_epoch, get_stop_reason
from kbtext.storage.run_directory import RunDirectory
from kbtext.training.callbacks import Validation
from tests.reference import create_random_graph, write_graph

SMALL = {"scorer": "modele-x", "dim": 8, "word_dim": 4, "filters": 4}


@pytest.fixture
def dataset(tmp_path):
    return write_graph(create_random_graph(), tmp_path / "data")


def read_state(directory):
    stored = RunDirectory(directory).read_checkpoint()
    history = [(epoch.number, epoch.losses, epoch.valid) for epoch in stored.history]
    return history, stored.last_weights, stored.accumulators, stored.best_weights


@pytest.mark.slow
@pytest.mark.parametrize(
    "overrides",
    [
        {"negatives": 32, "dropout": 0.1, "validate_every": 1},
        {"config": "thesis", "validate_every": 3, "average_weights": True},
    ],
    ids=["default", "thesis"],
)
def test_resumed_run_equals_uninterrupted_run(tmp_path, overrides):
    kbtext.fit(out=tmp_path / "whole", epochs=4, **SMALL, **overrides)
    kbtext.fit(out=tmp_path / "halves", epochs=2, **SMALL, **overrides)
    resumed = kbtext.fit(out=tmp_path / "halves", epochs=4, resume=True)
    np.testing.assert_equal(read_state(tmp_path / "halves"), read_state(tmp_path / "whole"))
    assert resumed.evaluate() == json.loads((tmp_path / "whole/metrics.json").read_text())["test"]


@pytest.mark.slow
def test_fit_without_out_writes_nothing_and_depends_on_seed(dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = (kbtext.fit(dataset=dataset, epochs=1, seed=seed, **SMALL) for seed in (0, 1))
    assert not np.allclose(
        first.artifacts.weights["entities"], second.artifacts.weights["entities"], atol=0.05
    )
    assert list(tmp_path.iterdir()) == [dataset]


@pytest.mark.slow
def test_early_stopping_keeps_the_best_weights(dataset, tmp_path, monkeypatch):
    scripted, seen = iter([0.2, 0.5, 0.4, 0.5, 0.9]), []

    def compute_metrics(callback, weights):
        seen.append(callback.model.entities.table.numpy())
        return {"mrr": next(scripted)}

    monkeypatch.setattr(Validation, "compute_metrics", compute_metrics)
    run = kbtext.fit(dataset=dataset, out=tmp_path / "run", validate_every=2, patience=2, **SMALL)
    assert (len(run.history), find_best_epoch(run.history)) == (8, 4)
    for result in (run, kbtext.load(tmp_path / "run")):
        np.testing.assert_array_equal(result.artifacts.weights["entities"], seen[1])
    assert not np.array_equal(seen[1], seen[-1])


@pytest.mark.slow
def test_average_weights_validates_and_keeps_weighted_mean(dataset, tmp_path, monkeypatch):
    epochs, validated = [], []

    def compute_metrics(callback, weights):
        epochs.append(callback.model.entities.table.numpy())
        validated.append(weights["entities"])
        return {"mrr": len(epochs) / 10}

    monkeypatch.setattr(Validation, "compute_metrics", compute_metrics)
    overrides = {"epochs": 3, "validate_every": 1, "average_weights": True}
    run = kbtext.fit(dataset=dataset, out=tmp_path / "run", **overrides, **SMALL)
    expected = np.average(epochs, axis=0, weights=[1 * 2 * 3, 2 * 3 * 4, 3 * 4 * 5])
    stored = kbtext.load(tmp_path / "run")
    for result in (
        validated[-1],
        run.artifacts.weights["entities"],
        stored.artifacts.weights["entities"],
    ):
        np.testing.assert_allclose(result, expected, atol=1e-6)
    assert not np.allclose(epochs[-1], expected, atol=1e-3)


def test_unscheduled_validation_does_not_delay_early_stopping():
    settings = resolve_settings({"epochs": 9, "validate_every": 2, "patience": 1})
    history = [
        Epoch(n, 0, {}, {"mrr": m} if m else {}) for n, m in enumerate([0, 0.5, 0.7, 0.4], 1)
    ]
    assert [get_stop_reason(history[:n], settings) for n in (2, 3, 4)] == [None, None, "patience"]


def test_divergence_raises_and_leaves_directory_available(dataset, tmp_path):
    diverging = {"scorer": "distmult", "optimizer": "sgd", "learning_rate": 1e6, "init_scale": 1}
    with pytest.raises(DivergedError, match=r"epoch 1.*--learning_rate \(now 1e\+06\)"):
        kbtext.fit(dataset=dataset, out=tmp_path / "run", **SMALL | diverging)
    RunDirectory(tmp_path / "run").check_available(overwrite=False)


def test_tensorboard_has_terms_metrics_settings_and_labelled_embeddings(sample_run):
    log_directory = sample_run / "tensorboard"
    terms = ["total", "kb_head", "kb_tail", "kb_relation", "text_regularization", "text_relation"]
    expected = {"settings", "valid/mrr", "valid/hits@10", *(f"loss/{term}" for term in terms)}
    assert expected <= set(EventAccumulator(str(log_directory)).Reload().Tags()["tensors"])

    run = kbtext.load(sample_run)
    assert (
        'metadata_path: "entities_labels.tsv"'
        in (log_directory / "projector_config.pbtxt").read_text()
    )
    rows = (log_directory / "entities_labels.tsv").read_text().splitlines()[1:]
    ids = [run.entities.index(row.split("\t")[1]) for row in rows]
    np.testing.assert_allclose(
        np.loadtxt(log_directory / "entities_vectors.tsv"),
        run.artifacts.weights["entities"][ids],
        rtol=1e-6,
    )


class TestExistingRun:
    @pytest.fixture
    def out(self, evidence_run, tmp_path):
        directory = shutil.copytree(evidence_run, tmp_path / "run")
        files = [directory / name for name in ("checkpoint.npz", "evidence.npz", "metrics.json")]
        before = [file.read_bytes() for file in files]
        yield directory
        assert [file.read_bytes() for file in files] == before

    def test_requires_overwrite_flag(self, out):
        with pytest.raises(kbtext.KbtextError, match="already holds a run"):
            kbtext.fit(out=out)

    def test_survives_overwrite_with_invalid_data(self, out):
        with pytest.raises(kbtext.KbtextError):
            kbtext.fit(out=out, overwrite=True, dataset="no-such-dataset")

    def test_survives_an_overwrite_that_diverges(self, out):
        diverging = {
            "scorer": "distmult",
            "optimizer": "sgd",
            "learning_rate": 1e6,
            "init_scale": 1,
        }
        files = sorted(out.rglob("*"))
        with pytest.raises(DivergedError):
            kbtext.fit(out=out, overwrite=True, text_weight=0, **SMALL | diverging)
        assert sorted(out.rglob("*")) == files
        assert kbtext.load(out).settings.scorer == "modele-x"

    def test_resume_rejects_changed_settings(self, out):
        with pytest.raises(kbtext.KbtextError, match="seed was 0, not 3"):
            kbtext.fit(out=out, resume=True, seed=3, epochs=99)

    def test_resume_rejects_changed_text(self, out, tmp_path):
        lines = kbtext.data.datasets.SAMPLE_TEXT.read_text().splitlines(keepends=True)
        (tmp_path / "text.tsv").write_text("".join(lines[1:]))
        with pytest.raises(kbtext.KbtextError, match="other data"):
            kbtext.fit(out=out, resume=True, text=tmp_path / "text.tsv", epochs=99)

    def test_resume_rejects_changed_facts(self, out, tmp_path):
        changed = shutil.copytree(kbtext.data.datasets.SAMPLE, tmp_path / "data")
        with (changed / "train.tsv").open("a") as file:
            file.write("Peru\tborders\tFrance\n")
        with pytest.raises(kbtext.KbtextError, match="other data"):
            kbtext.fit(out=out, resume=True, dataset=changed, text=changed / "text.tsv", epochs=99)

    def test_lock_rejects_second_writer(self, out):
        with (
            RunDirectory(out).acquire_lock(),
            pytest.raises(kbtext.KbtextError, match="another run"),
        ):
            kbtext.fit(out=out, resume=True, epochs=99)

    def test_resume_warns_when_training_has_ended(self, out, caplog):
        with caplog.at_level(logging.WARNING):
            kbtext.fit(out=out, resume=True)
        assert "raise --epochs" in caplog.text

    def test_survives_a_failed_save(self, out, monkeypatch):
        def raise_disk_full(file, **arrays):
            file.write(b"half")
            raise OSError("No space expected on device")

        monkeypatch.setattr(np, "savez", raise_disk_full)
        with pytest.raises(OSError, match="No space"):
            kbtext.fit(out=out, resume=True, epochs=11)
        assert len(kbtext.load(out).history) == 10


def test_overwrite_deletes_run_files_and_keeps_others(sample_run, dataset, tmp_path):
    out = shutil.copytree(sample_run, tmp_path / "run")
    (out / "notes.txt").write_text("mine")
    kbtext.fit(dataset=dataset, out=out, overwrite=True, epochs=1, **SMALL)
    expected = (
        "checkpoint.npz labels.json metrics.json notes.txt run.json run.lock splits.npz tensorboard"
    )
    assert sorted(path.name for path in out.iterdir()) == expected.split()


@pytest.mark.slow
def test_text_about_held_out_entity_does_not_affect_weights(dataset, tmp_path):
    lines = ["e1\t[XXX]:<a>:met:<b>:[YYY]\te2\t1\n", "e19\t[XXX]:<c>:met:<b>:[YYY]\te2\t1\n"]
    weights = []
    for text in (lines[:1], lines[::-1]):
        (tmp_path / "text.tsv").write_text("".join(text))
        weights.append(
            kbtext.fit(
                dataset=dataset, text=tmp_path / "text.tsv", epochs=1, **SMALL
            ).artifacts.weights
        )
    np.testing.assert_equal(*weights)


def test_fit_rejects_model_that_exceeds_memory(dataset):
    with pytest.raises(kbtext.KbtextError, match=r"needs at least [\d,.]+ GB of memory.*--dim"):
        kbtext.fit(dataset=dataset, scorer="bilinear", dim=1_000_000)


def test_the_weights_are_saved_before_the_final_evaluation(dataset, tmp_path, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Run, "evaluate", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        kbtext.fit(dataset=dataset, out=tmp_path / "run", epochs=1, **SMALL)
    assert len(kbtext.load(tmp_path / "run").history) == 1


def test_kill_during_save_keeps_previous_checkpoint(sample_run, tmp_path):
    out = shutil.copytree(sample_run, tmp_path / "run")
    code = (
        "import os, numpy, kbtext.storage.run_directory as r; directory = r.RunDirectory('run'); "
        "numpy.savez = lambda x, **_: (x.write(b'half'), x.flush(), os.kill(os.getpid(), 9)); "
        "directory.write_checkpoint(directory.read_checkpoint())"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -9
    np.testing.assert_equal(read_state(out), read_state(sample_run))


@pytest.mark.slow
@pytest.mark.parametrize("encoder", ["sentence-cnn", "bag", "lookup"])
def test_every_encoder_learns_both_text_losses(encoder, tmp_path):
    (tmp_path / "words.txt").write_text("born 1 0 2\nin 0 -1 1\n")
    words = None if encoder == "lookup" else tmp_path / "words.txt"
    run = kbtext.fit(
        encoder=encoder, word_vectors=words, epochs=6, text_regularization="margin", **SMALL
    )
    assert run.artifacts.weights["words"].shape[1] == (4 if words is None else 3)
    for term in ("text_relation", "text_regularization"):
        assert run.history[-1].losses[term] < run.history[0].losses[term]


def test_fit_rejects_directory_with_unrelated_files(dataset):
    with pytest.raises(kbtext.KbtextError, match="not a run"):
        kbtext.fit(dataset=dataset, out=dataset, overwrite=True)


@pytest.mark.slow
def test_complex_defaults_exceed_mrr_093_on_umls(data_directory):
    run = kbtext.fit(dataset="UMLS", scorer="complex")
    assert run.evaluate("valid")["entity"]["filtered"]["micro"]["mrr"] > 0.93


@pytest.mark.slow
def test_resume_ends_interrupted_run_at_its_current_epoch(dataset, tmp_path):
    def interrupt_at_epoch_two(epoch):
        if epoch.number == 2:
            raise KeyboardInterrupt

    settings = {"dataset": dataset, "epochs": 5, "validate_every": 1, **SMALL}
    with pytest.raises(KeyboardInterrupt):
        kbtext.fit(out=tmp_path / "run", on_check=interrupt_at_epoch_two, **settings)
    kbtext.fit(out=tmp_path / "run", resume=True, epochs=2)
    run = kbtext.load(tmp_path / "run")
    assert (len(run.history), run.settings.epochs) == (2, 2)
