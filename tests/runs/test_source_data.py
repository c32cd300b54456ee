"""What a warm start carries over from its source run. Nothing here trains."""

import random

import pytest

from kbtext.data.graph import SPLITS
from kbtext.errors import InvalidArgumentError
from kbtext.runs.inputs import read_training_data
from kbtext.runs.jobs import open_new_job
from kbtext.runs.settings import resolve_settings
from kbtext.storage.run_directory import RunDirectory

PAIRS = random.Random(0).sample([(a, b) for a in range(30) for b in range(a)], 400)
TRIPLES = [(f"e{a}", f"r{(a + b) % 2}", f"e{b}") for a, b in PAIRS]
WEIGHTS = {triple: 2 + index % 3 for index, triple in enumerate(TRIPLES[:200])}
NEGATIVES, NEW_FACTS = TRIPLES[200:240], TRIPLES[240:]


def write_rows(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


def decode_triples(graph, triples):
    return [(graph.entities[h], graph.relations[r], graph.entities[t]) for h, r, t in triples]


def decode_splits(data):
    return {x: set(decode_triples(data.graph, data.graph.get_split(x))) for x in SPLITS}


@pytest.fixture
def source(tmp_path):
    rows = [("head", "relation", "tail", "weight"), *((*x, y) for x, y in WEIGHTS.items())]
    path = write_rows(tmp_path / "old/facts.tsv", rows)
    write_rows(tmp_path / "old/train_negatives.tsv", NEGATIVES)
    write_rows(tmp_path / "old/names.tsv", [("e1", "One"), ("e2", "Two")])
    write_rows(tmp_path / "old/types.tsv", [("e1", "number")])
    settings, directory = {"dataset": path, "scorer": "distmult"}, RunDirectory(tmp_path / "run")
    with open_new_job(settings, None, None, directory, overwrite=False) as job:
        return job.data


@pytest.fixture
def read_data(source, tmp_path):
    def read(dataset, **settings):
        if isinstance(dataset, list):
            dataset = write_rows(tmp_path / "new/facts.tsv", dataset)
        overrides = {"dataset": dataset, "start_from": tmp_path / "run"} | settings
        return read_training_data(resolve_settings(overrides))

    return read


def test_one_new_fact_keeps_facts_weights_negatives_names_and_types(source, read_data, tmp_path):
    write_rows(tmp_path / "new/names.tsv", [("e2", "Second")])
    data = read_data([fact := ("newcomer", "r_new", "e3")])
    graph, expected = data.graph, decode_splits(source)
    expected["train"].add(fact)
    assert decode_splits(data) == expected
    assert graph.train_weights.tolist() == [
        WEIGHTS.get(x, 1) for x in decode_triples(graph, graph.train)
    ]
    for split in SPLITS:
        actual, expected = (decode_triples(x.graph, x.negatives[split]) for x in (data, source))
        assert actual == expected
    assert graph.entity_names == {"e1": "One", "e2": "Second"}
    assert graph.entity_types == {"e1": ["number"]}


def test_new_facts_alone_give_the_splits_of_the_whole_file(source, read_data):
    splits = decode_splits(read_data(NEW_FACTS))
    assert splits == decode_splits(read_data([*WEIGHTS, *NEW_FACTS], keep_source_data=False))
    assert all(facts < splits[name] for name, facts in decode_splits(source).items())


def test_dataset_overrides_truth_value_of_source_triple(read_data, tmp_path):
    write_rows(tmp_path / "new/train_negatives.tsv", TRIPLES[:1])
    data = read_data(NEGATIVES[:1])
    assert set().union(*decode_splits(data).values()) == {*TRIPLES[1:200], NEGATIVES[0]}
    negatives = {x for ids in data.negatives.values() for x in decode_triples(data.graph, ids)}
    assert negatives == {TRIPLES[0], *NEGATIVES[1:]}


def test_presplit_dataset_is_added_split_by_split(source, read_data, tmp_path):
    expected = decode_splits(source)
    for index, split in enumerate(SPLITS):
        write_rows(tmp_path / f"new/{split}.tsv", NEW_FACTS[index::3])
        expected[split].update(NEW_FACTS[index::3])
    assert decode_splits(read_data(tmp_path / "new")) == expected


def test_new_mirror_joins_the_split_of_its_source_fact(source, read_data):
    splits = decode_splits(read_data([(t, f"inverse_{r}", h) for h, r, t in WEIGHTS], seed=1))
    for name, facts in decode_splits(source).items():
        assert splits[name] == facts | {(t, f"inverse_{r}", h) for h, r, t in facts}


def test_keep_source_data_false_reads_only_the_dataset(read_data):
    splits = decode_splits(read_data(NEW_FACTS, keep_source_data=False))
    assert set().union(*splits.values()) == set(NEW_FACTS)


def test_bundled_sample_is_not_added_to_another_graph(read_data):
    with pytest.raises(InvalidArgumentError, match="needs --dataset"):
        read_data(None)
