import logging
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from kbtext.data.datasets import load_dataset, read_dataset
from kbtext.data.graph import SPLITS
from kbtext.data.side_files import read_entity_texts
from kbtext.data.splitting import SplitOptions
from kbtext.data.tables.options import ReadOptions
from kbtext.errors import InvalidArgumentError, InvalidDataError


@pytest.fixture
def splits(facts):
    return {"train": facts[:100], "valid": facts[100:110], "test": facts[110:]}


@pytest.fixture
def assert_splits(splits, list_facts):
    def assert_splits(graph):
        actual = {split: list_facts(graph, graph.get_split(split)) for split in SPLITS}
        assert actual == {split: sorted(rows) for split, rows in splits.items()}

    return assert_splits


@pytest.fixture
def id_maps(facts):
    entities = sorted({label for head, _, tail in facts for label in (head, tail)})
    return {"entity": entities, "relation": ["set in", "wrote"]}


def test_openke_layout(splits, id_maps, write_rows, assert_splits, tmp_path):
    entity, relation = id_maps["entity"].index, id_maps["relation"].index
    for kind, labels in id_maps.items():
        write_rows(f"{kind}2id.txt", [[len(labels)], *((x, i) for i, x in enumerate(labels))])
    for split, rows in splits.items():
        ids = [(entity(h), entity(t), relation(r)) for h, r, t in rows]
        write_rows(f"{split}2id.txt", [[len(ids)], *ids], " ")
    assert_splits(load_dataset(tmp_path))
    for rows, message in (
        ([[2], [0, 1, 0]], "1: declares 2 rows"),
        ([[1], [0, 0, 2]], "2: expected"),
    ):
        write_rows("test2id.txt", rows, " ")
        with pytest.raises(InvalidDataError, match=rf"test2id\.txt, line {message}"):
            load_dataset(tmp_path)


def test_libkge_layout(splits, id_maps, write_rows, assert_splits, tmp_path):
    entity, relation = id_maps["entity"].index, id_maps["relation"].index
    for kind, labels in id_maps.items():
        write_rows(f"{kind}_ids.del", enumerate(labels))
    for split, rows in splits.items():
        write_rows(f"{split}.del", [(entity(h), relation(r), entity(t)) for h, r, t in rows])
    assert_splits(load_dataset(tmp_path))


def test_dev_split_in_directory_and_zip(splits, write_rows, assert_splits, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    for split, rows in splits.items():
        write_rows(f"kb/{split.replace('valid', 'dev')}.tsv", rows)
    write_rows("kb/names.tsv", [("book1", "Emma")])
    write_rows("kb/train.json", [["{}"]])
    for source in (tmp_path / "kb", shutil.make_archive(tmp_path / "kb", "zip", tmp_path, "kb")):
        graph = load_dataset(source)
        assert_splits(graph)
        assert graph.entity_names == {"book1": "Emma"}
    assert caplog.text.count("not part of the dataset: train.json") == 2


def test_missing_valid_split_is_cut_from_train(splits, write_rows, list_facts, tmp_path):
    write_rows("train.tsv", splits["train"])
    write_rows("test.tsv", splits["test"])
    graph = load_dataset(tmp_path)
    assert list_facts(graph, graph.test) == sorted(splits["test"])
    assert list_facts(graph, [*graph.train, *graph.valid]) == sorted(splits["train"])
    assert len(graph.valid) == 10


def test_negatives_come_from_labels_and_files(
    splits, write_rows, assert_splits, list_facts, tmp_path
):
    negatives = {split: [(t, r, h) for h, r, t in rows] for split, rows in splits.items()}
    write_rows("train.tsv", splits["train"])
    write_rows("train_negatives.tsv", negatives["train"])
    for split in SPLITS[1:]:
        rows = [(*x, 1) for x in splits[split]] + [(*x, -1) for x in negatives[split]]
        write_rows(f"{split}.tsv", rows)
    dataset = read_dataset(tmp_path, ReadOptions(), SplitOptions(), seed=0)
    assert_splits(dataset.graph)
    for split in SPLITS:
        ids = dataset.encode_negatives(dataset.graph)[split]
        assert list_facts(dataset.graph, ids) == sorted(negatives[split])


def test_mapping_of_data_frames_keeps_its_splits(splits, assert_splits):
    assert_splits(load_dataset({split: pd.DataFrame(rows) for split, rows in splits.items()}))
    with pytest.raises(InvalidArgumentError, match="expected the keys"):
        load_dataset(splits | {"holdout": splits["test"]})


def test_standard_input_can_be_read_twice(facts):
    code = "from kbtext.data.datasets import *; print([len(load_dataset('-').train) for _ in 'ab'])"
    content = pd.DataFrame(facts, columns=list("spo")).to_json(orient="records", lines=True)
    assert (
        subprocess.check_output([sys.executable, "-c", code], input=content, text=True)
        == "[96, 96]\n"
    )


def test_node_table_provides_types_and_names(facts, write_rows):
    write_rows("types.tsv", [("id", "name", "kind"), ("book1", "Emma", "novel")])
    graph = load_dataset(write_rows("facts.tsv", facts))
    assert (graph.entity_names, graph.entity_types) == ({"book1": "Emma"}, {"book1": ["novel"]})


def test_malformed_side_file_is_skipped_only_if_unrelated(facts, write_rows, caplog):
    path = write_rows("facts.tsv", facts)
    write_rows("names.txt", [["names for the new cat"], ["Tom"], ["Felix"]])
    assert not load_dataset(path).entity_names
    assert "names no label of the dataset" in caplog.text
    write_rows("names.txt", [("book1", "Emma"), ("book2", "Ulysses"), ["book3"]])
    with pytest.raises(InvalidDataError, match=r"names\.txt, line 3"):
        load_dataset(path)


def test_ambiguous_extract_columns_are_an_error(write_rows):
    path = write_rows("extracts.tsv", [("id", "name", "description", "abstract"), "abcd"])
    with pytest.raises(InvalidDataError, match="'description' and 'abstract' could both be"):
        read_entity_texts(path)
