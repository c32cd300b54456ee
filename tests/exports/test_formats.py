from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pytest

from kbtext import export as command
from kbtext.config import Settings
from kbtext.data.training_data import TrainingData
from kbtext.errors import CorruptRunError, InvalidArgumentError
from kbtext.exports import labeled_vectors
from kbtext.exports.formats import export
from kbtext.runs.artifacts import RunArtifacts
from kbtext.runs.run import Run
from tests.reference import create_random_graph

LABELS = ["NA", "null", "nan", "007", "7", "1e3", '"Weird Al', "Zürich"]
LABELS += ["a b", "a%20b", "a_b", "a\tb", "a\xa0b", "a\u2028b", "100%", "%s"]
VECTOR_FORMATS = ["numpy", "word2vec"]


@pytest.fixture
def run():
    graph = create_random_graph(entity_count=len(LABELS) + 1)
    graph = replace(graph, entities=[*LABELS, "not in train"], entity_names={"007": "Bond"})
    rng = np.random.default_rng(0)
    weights = {
        name: rng.standard_cauchy((len(labels), 3)).astype(np.float32)
        for name, labels in (("entities", graph.entities), ("relations", graph.relations))
    }
    return Run(Settings(), TrainingData(graph), RunArtifacts([], weights))


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_export_rejects_vector_formats_without_embeddings(run, tmp_path):
    zero_scorer_run = Run(Settings(scorer="none"), run.data, run.artifacts)
    with pytest.raises(InvalidArgumentError, match="no embeddings"):
        export(zero_scorer_run, tmp_path, formats=VECTOR_FORMATS)
    assert not read_files(tmp_path)


def test_export_numpy_writes_only_trained_labels(run, tmp_path, caplog):
    (path,) = export(run, tmp_path, formats=["numpy"])
    with np.load(path, allow_pickle=False) as arrays:
        assert arrays["entities"].tolist() == LABELS
        assert arrays["entity_names"][3:5].tolist() == ["Bond", "7"]
        assert arrays["relations"].tolist() == ["r0", "r1", "r2"]
        np.testing.assert_array_equal(
            arrays["entity_vectors"], run.artifacts.weights["entities"][:-1]
        )
        np.testing.assert_array_equal(
            arrays["relation_vectors"], run.artifacts.weights["relations"][:-1]
        )
    assert "Omitted 1 entities and 1 relations" in caplog.text


def test_export_word2vec_round_trips_labels_and_vectors(run, tmp_path):
    for path in export(run, tmp_path, formats=["word2vec"]):
        header, *rows = (line.split() for line in path.read_text("utf-8").splitlines())
        assert header == [str(len(rows)), "3"]
        assert [unquote(row[0]) for row in rows] == getattr(run, path.stem)[:-1]
        vectors = np.array([row[1:] for row in rows], np.float32)
        np.testing.assert_array_equal(vectors, run.artifacts.weights[path.stem][:-1])


def test_export_raises_on_nan_weight(run, tmp_path):
    run.artifacts.weights["relations"][1, 2] = np.nan
    with pytest.raises(CorruptRunError, match="relation vectors are not finite"):
        export(run, tmp_path)
    assert not read_files(tmp_path)


def test_export_keeps_previous_files_on_write_error(run, tmp_path, monkeypatch):
    export(run, tmp_path, formats=VECTOR_FORMATS)
    previous_files = read_files(tmp_path)
    run.artifacts.weights["entities"] += 1

    def raise_disk_full(path, _):
        path.write_text("16 3")
        raise OSError("No space left on device")

    monkeypatch.setattr(labeled_vectors, "write_word2vec", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        export(run, tmp_path, formats=VECTOR_FORMATS, overwrite=True)
    assert read_files(tmp_path) == previous_files


def test_export_command_requires_overwrite_to_replace_files(sample_run, tmp_path, capsys):
    existing_files = {"relations.vec": b"existing", "notes.txt": b"notes"}
    for name, content in existing_files.items():
        (tmp_path / name).write_bytes(content)
    argv = [str(sample_run), "--out", str(tmp_path), "--format", "word2vec"]
    with pytest.raises(SystemExit):
        command.main(argv)
    assert "relations.vec exists" in capsys.readouterr().err
    assert read_files(tmp_path) == existing_files

    command.main([*argv, "--overwrite"])
    assert read_files(tmp_path).keys() == {*existing_files, "entities.vec"}
    assert b"\nborders " in read_files(tmp_path)["relations.vec"]
