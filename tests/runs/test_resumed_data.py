"""A run or a search resumes on unchanged files, even if they are now read or split differently."""

import json
import os
import random
import time

import numpy as np
import pytest

from kbtext.errors import InvalidArgumentError
from kbtext.runs.inputs import compute_data_fingerprint, read_training_data
from kbtext.runs.jobs import open_new_job, open_resumed_job
from kbtext.runs.settings import resolve_settings
from kbtext.storage.run_directory import RunDirectory
from kbtext.tuning import search
from kbtext.tuning.search_directory import SearchDescription, SearchDirectory

EDGES = random.Random(0).sample([(a, b) for a in range(30) for b in range(a)], 100)
LINES = [f"e{a},near,e{b},{a + b}" for edge in EDGES for a, b in (edge, edge[::-1])]
NEW_SETTINGS = "columns", "delimiter", "encoding", "annotations", "split_seed", "group_mirrors"


@pytest.fixture
def path(tmp_path):
    write_facts(tmp_path / "facts.csv", LINES, age=100)
    return tmp_path / "facts.csv"


def write_facts(path, lines, *, age=-100, header="head,relation,tail,weight"):
    path.write_text("\n".join([header, *lines]))
    os.utime(path, (time.time() - age,) * 2)


def create_run(path, **settings):
    directory = RunDirectory(path.with_name("run"))
    with open_new_job({"dataset": path} | settings, None, None, directory, overwrite=False) as job:
        return directory, job.data.graph


def assert_resumes(directory, path, expected):
    with open_resumed_job({"dataset": path}, None, None, directory) as job:
        assert job.data.graph.entities == expected.entities
        np.testing.assert_array_equal(job.data.graph.train, expected.train)
        np.testing.assert_array_equal(job.data.graph.train_weights, expected.train_weights)


def test_run_without_the_data_settings_keeps_its_split_and_has_no_weights(path, caplog):
    directory, graph = create_run(path, annotations=False, group_mirrors=False)
    description = json.loads((directory.path / "run.json").read_text())
    del description["checksums"]
    for name in NEW_SETTINGS:
        del description["settings"][name]
    (directory.path / "run.json").write_text(json.dumps(description))
    assert_resumes(directory, path, graph)
    assert "now yields" not in caplog.text


def test_same_facts_in_another_order_resume_on_the_stored_copy(path):
    directory, graph = create_run(path)
    write_facts(path, LINES[::-1])
    assert_resumes(directory, path, graph)


@pytest.mark.parametrize("lines", [LINES[1:], [line + "0" for line in LINES]])
def test_changed_facts_or_weights_are_rejected(path, lines):
    directory, graph = create_run(path)
    write_facts(path, lines)
    with pytest.raises(InvalidArgumentError, match="other data"):
        assert_resumes(directory, path, graph)


@pytest.mark.parametrize("header", ["tail,relation,head,weight", "source,type,target,label"])
def test_unmodified_file_that_reads_differently_resumes_on_the_stored_copy(path, header):
    directory, graph = create_run(path)
    write_facts(path, LINES[::2], age=100, header=header)  # As if the reader had changed.
    assert_resumes(directory, path, graph)


def test_search_without_the_data_settings_resumes_on_unmodified_files(path):
    settings = resolve_settings({"dataset": path, "annotations": False, "group_mirrors": False})
    data = read_training_data(settings)
    stored = settings.resolve_data_defaults(160).model_dump(exclude={*NEW_SETTINGS})
    directory = SearchDirectory(path.with_name("search"))
    fingerprint = compute_data_fingerprint(settings, data)
    directory.create_study(SearchDescription(stored, ["dataset"], fingerprint)).ask()
    for header, age in ("head,relation,tail,weight", -100), ("tail,relation,head,weight", 100):
        write_facts(path, LINES, age=age, header=header)
        assert not search._resume_search(directory, None, {"dataset": path})[1].group_mirrors
    path.touch()
    with pytest.raises(InvalidArgumentError, match="other data"):
        search._resume_search(directory, None, {"dataset": path})


def test_split_seed_fixes_the_split_across_seeds(path):
    def read_test(**settings):
        graph = read_training_data(resolve_settings({"dataset": path} | settings)).graph
        return [[graph.entities[h], graph.entities[t]] for h, _, t in graph.test]

    assert read_test(seed=1, split_seed=2) == read_test(seed=2) != read_test(seed=1)


def test_weights_survive_the_split_of_a_warm_start(path):
    directory, _ = create_run(path)
    settings = resolve_settings({"dataset": path, "seed": 5, "start_from": directory.path})
    graph = read_training_data(settings).graph
    numbers = np.array([int(label[1:]) for label in graph.entities])
    np.testing.assert_array_equal(graph.train_weights, numbers[graph.train[:, ::2]].sum(axis=1))
