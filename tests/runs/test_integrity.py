"""Edited files, and files from another run, in current runs and in released ones."""

import json
import resource
import shutil
from contextlib import closing

import numpy as np
import pytest

import kbtext
from kbtext.errors import CorruptRunError
from kbtext.storage.run_directory import RunDirectory
from kbtext.training.state import TrainingState
from kbtext.training.tensorboard_logger import TensorBoardLogger
from tests.released.scenarios import FIXTURES

RELEASED = FIXTURES / "0.1.0"


@pytest.fixture
def current(evidence_run, tmp_path):
    return shutil.copytree(evidence_run, tmp_path / "current")


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(RELEASED / "full", tmp_path / "released")


def edit_json(path, edit):
    value = json.loads(path.read_bytes())
    edit(value)
    path.write_text(json.dumps(value))


def edit_settings(directory, **changes):
    edit_json(directory / "run.json", lambda x: x["settings"].update(changes))


def read_whole_run(directory):
    run = kbtext.load(directory)
    return run.data.text, run.data.sentences, RunDirectory(directory).read_metrics()


@pytest.mark.parametrize("kind", ["current", "released"])
def test_load_rejects_sorted_labels(kind, request):
    directory = request.getfixturevalue(kind)
    edit_json(directory / "labels.json", lambda x: x["entities"].sort())
    with pytest.raises(CorruptRunError, match="labels"):
        kbtext.load(directory)


@pytest.mark.parametrize("changes", [{"scorer": "modele"}, {"distance": "l1"}, {"window": 2}])
def test_load_and_resume_reject_edited_settings_of_equal_shapes(current, changes):
    edit_settings(current, **changes)
    with pytest.raises(CorruptRunError, match=r"run\.json"):
        kbtext.load(current)
    with pytest.raises(CorruptRunError, match=r"run\.json"):
        kbtext.fit(out=current, resume=True, epochs=11)


def test_load_accepts_reformatted_description(current):
    edit_settings(current)
    assert read_whole_run(current)


@pytest.mark.parametrize("kind", ["current", "released"])
def test_every_file_of_another_run_is_rejected(kind, current, released, subtests):
    directory, other = (current, released) if kind == "current" else (released, current)
    unused = {"run.lock", "vocabulary.json"} | ({"metrics.json"} if kind == "released" else set())
    for path in sorted(other.glob("*.*")):
        if path.name not in unused and (target := directory / path.name).exists():
            original = target.read_bytes()
            shutil.copy(path, target)
            with subtests.test(path.name), pytest.raises(CorruptRunError):
                read_whole_run(directory)
            target.write_bytes(original)


@pytest.mark.slow
def test_results_of_a_run_on_the_same_data_are_rejected(current, tmp_path):
    kbtext.fit(out=tmp_path / "other", scorer="modele-x", dim=16, epochs=1, evidence="links")
    for name in ("metrics.json", "evidence.npz", "checkpoint.npz"):
        shutil.copy(tmp_path / "other" / name, current)
        with pytest.raises(CorruptRunError, match=name):
            read_whole_run(current)


@pytest.mark.parametrize("name", ["labels.json", "splits.npz", "text.npz", "sentences.arrow"])
def test_missing_data_file_is_rejected(current, name):
    (current / name).unlink()
    with pytest.raises(CorruptRunError, match=f"{name} is missing"):
        read_whole_run(current)


def test_load_rejects_rewritten_weights(current):
    arrays = dict(np.load(current / "checkpoint.npz"))
    np.savez(current / "checkpoint.npz", **arrays | {"last/entities": -arrays["last/entities"]})
    with pytest.raises(CorruptRunError, match=r"checkpoint\.npz"):
        kbtext.load(current)


def test_released_run_is_checked_against_its_logged_settings(released):
    settings = kbtext.load(released).settings
    with closing(TensorBoardLogger(TrainingState(settings), released / "tensorboard")) as logger:
        logger.on_train_begin()  # The release logged them in the same form.
    assert kbtext.load(released)
    edit_settings(released, scorer="distmult")
    with pytest.raises(CorruptRunError, match="expected scorer complex; got distmult"):
        kbtext.load(released)


def test_released_run_without_logs_is_checked_against_its_shapes(released):
    edit_settings(released, scorer="modele-x")
    with pytest.raises(CorruptRunError, match="do not match the run's scorer"):
        kbtext.load(released).evaluate()
    with pytest.raises(CorruptRunError, match="do not match the run's scorer"):
        kbtext.fit(out=released, resume=True, epochs=11)


@pytest.mark.parametrize("byte_count", [0, 100])
def test_tensorboard_raises_os_error_on_failed_write(released, byte_count):
    state = TrainingState(kbtext.load(released).settings)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        with (
            pytest.raises(OSError, match=r"cannot write to .*logs: File too large$"),
            closing(TensorBoardLogger(state, released / "logs")) as logger,
        ):
            logger.on_train_begin()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
