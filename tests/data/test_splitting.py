import csv
import logging
import random

import pandas as pd
import pytest

from kbtext.data.datasets import find_dataset_directory, load_dataset, read_dataset
from kbtext.data.graph import SPLITS
from kbtext.data.splitting import SplitOptions, hold_out_train_slice
from kbtext.data.tables.options import ReadOptions
from kbtext.errors import InvalidDataError

EDGE_CASE_LABELS = ["NA", "null", "nan", "007", "7", "1e3", '"Weird Al', "Zürich"]


def create_random_facts(count, entity_count=300, seed=0):
    randrange = random.Random(seed).randrange
    facts = (
        (f"e{randrange(entity_count)}", f"r{randrange(20)}", f"e{randrange(entity_count)}")
        for _ in range(count)
    )
    return list(dict.fromkeys(facts))


def load_split_labels(source, seed=0, **options):
    graph = read_dataset(source, ReadOptions(), SplitOptions(**options), seed=seed).graph
    entities, relations = graph.entities, graph.relations
    splits = map(graph.get_split, SPLITS)
    return [[(entities[h], relations[r], entities[t]) for h, r, t in split] for split in splits]


def collect_labels(facts):
    return {x for h, _, t in facts for x in (h, t)}, {r for _, r, _ in facts}


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return str(path)


def test_split_partitions_facts_and_keeps_every_label_in_train(caplog):
    caplog.set_level(logging.INFO)
    self_loops = [(f"loop{i}", "r0", f"loop{i}") for i in range(50)]
    facts = create_random_facts(1000)[:950] + self_loops
    train, valid, test = load_split_labels(facts + facts[:7], seed=3)
    assert sorted(train + valid + test) == sorted(facts)
    assert (len(train), len(valid), len(test)) == (800, 100, 100)
    assert collect_labels(train) == collect_labels(facts)
    assert "seed 3" in caplog.text
    assert "duplicates removed: 7" in caplog.text
    assert "WARNING" not in caplog.text


def test_split_depends_on_seed_but_not_row_order():
    facts = create_random_facts(1000)
    test = set(load_split_labels(facts)[2])
    assert set(load_split_labels(sorted(facts))[2]) == test
    assert len(test & set(load_split_labels(facts, seed=1)[2])) < 25


def test_split_holds_out_facts_uniformly():
    facts = [(f"e{h}", "r", f"e{t}") for h in range(5) for t in range(6)]
    test_facts = [fact for seed in range(200) for fact in load_split_labels(facts, seed)[2]]
    assert all(5 <= test_facts.count(fact) <= 40 for fact in facts)  # The mean is 20.


def test_adding_facts_rarely_moves_training_facts_to_test():
    facts = create_random_facts(3000)
    old_train, test = load_split_labels(facts[:2500])[0], load_split_labels(facts)[2]
    assert len(set(old_train) & set(test)) < 0.02 * len(test)


def test_sparse_graph_reports_achievable_split_sizes(caplog):
    star = [("hub", "r", f"leaf{i}") for i in range(95)]
    with pytest.raises(InvalidDataError, match=r"too sparse .* only 0 of its 95"):
        load_dataset(star)
    reverse_edges = [(f"leaf{i}", "r", "hub") for i in range(5)]
    assert [len(split) for split in load_split_labels(star + reverse_edges)] == [95, 2, 3]
    assert "allows only 2 valid and 3 test triples, not 10 and 10" in caplog.text


def test_file_data_frame_and_list_yield_same_split(tmp_path):
    facts = [(head, "r", tail) for head in EDGE_CASE_LABELS for tail in EDGE_CASE_LABELS]
    path = write_csv(tmp_path / "facts.csv", facts)
    assert (
        load_split_labels(path)
        == load_split_labels(pd.DataFrame(facts))
        == load_split_labels(facts)
    )
    assert sorted(load_dataset(path).entities) == sorted(EDGE_CASE_LABELS)


def test_side_files_are_read_from_directory_of_facts_file(tmp_path, caplog):
    path = write_csv(tmp_path / "facts.csv", create_random_facts(100, entity_count=10))
    write_csv(tmp_path / "names.csv", [("id", "type", "name"), ("e1", "city", "Paris")])
    write_csv(tmp_path / "types.csv", [("id", "name", "type"), ("e1", "Paris", "city")])
    write_csv(tmp_path / "relation_names.csv", [("P1", "born in")])
    graph = load_dataset(path)
    assert (graph.entity_names, graph.entity_types) == ({"e1": "Paris"}, {"e1": ["city"]})
    assert "relation_names.csv describes 0 of 20 labels" in caplog.text
    assert find_dataset_directory(path) == tmp_path


def test_facts_file_is_not_read_as_side_file(tmp_path):
    assert not load_dataset(
        write_csv(tmp_path / "types.csv", create_random_facts(100, 10))
    ).entity_types


def test_single_file_warns_about_unrecognized_header(tmp_path, caplog):
    load_dataset(
        write_csv(tmp_path / "facts.csv", [("Who", "Link", "Whom"), *create_random_facts(100, 10)])
    )
    assert "(Who, Link, Whom) was read as a triple" in caplog.text


@pytest.mark.parametrize("mirror_suffix", ["", "_inverse"])
@pytest.mark.parametrize("seed", range(3))
def test_fact_and_mirror_share_a_split(mirror_suffix, seed):
    facts = create_random_facts(1000, seed=seed)
    mirrors = {(h, r, t): (t, r + mirror_suffix, h) for h, r, t in facts[:980]}
    facts = [*facts, *mirrors.values()]

    def count_separated(splits):
        indices = {fact: index for index, split in enumerate(splits) for fact in split}
        assert indices.keys() == set(facts)
        assert collect_labels(splits[0]) == collect_labels(facts)
        assert all(abs(len(split) - 198) <= 2 for split in splits[1:])
        return sum(indices[fact] != indices[mirror] for fact, mirror in mirrors.items())

    assert count_separated(load_split_labels(facts, seed)) == 0
    assert count_separated(load_split_labels(facts, seed, group_mirrors=False)) > 200


def test_fractions_set_sizes_and_valid_fraction_does_not_change_test():
    facts = create_random_facts(1100)[:1000]
    splits = load_split_labels(facts, valid_fraction=0.05, test_fraction=0.2)
    assert [len(split) for split in splits] == [750, 50, 200]
    assert load_split_labels(facts, valid_fraction=0.15, test_fraction=0.2)[2] == splits[2]


def test_weights_follow_their_facts_through_both_splits():
    frame = pd.DataFrame(create_random_facts(500), columns=["head", "relation", "tail"])
    weights = {fact: index for index, fact in enumerate(frame.itertuples(index=False, name=None))}
    graph = load_dataset(frame.assign(weight=weights.values()))
    for part in (graph, hold_out_train_slice(graph, seed=1)):
        facts = [(part.entities[h], part.relations[r], part.entities[t]) for h, r, t in part.train]
        assert part.train_weights.tolist() == [weights[fact] for fact in facts]
