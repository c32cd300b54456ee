from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from kbtext.data.graph import Graph

GRAPH = Graph(
    entities=["a", "b", "c", "held out"],
    relations=["r", "s", "held out relation"],
    train=np.array([[0, 0, 1], [1, 1, 2]], np.int32),
    valid=np.array([[3, 0, 1]], np.int32),
    test=np.array([[0, 2, 1], [2, 0, 0]], np.int32),
    entity_names={"a": "Ada"},
    relation_names={"r": "knows"},
)
ALL_TRIPLES = np.array(list(product(range(4), range(3), range(4))), np.int32)


def test_get_split_and_concatenate_splits_preserve_order():
    assert GRAPH.get_split("train") is GRAPH.train
    assert GRAPH.get_split("valid") is GRAPH.valid
    assert GRAPH.get_split("test") is GRAPH.test
    expected = GRAPH.train.tolist() + GRAPH.valid.tolist() + GRAPH.test.tolist()
    assert GRAPH.concatenate_splits().tolist() == expected


def test_pack_triples_enumerates_triples_in_lexicographic_order():
    assert GRAPH.pack_triples(ALL_TRIPLES).tolist() == list(range(len(ALL_TRIPLES)))


def test_pack_triples_does_not_overflow_int32():
    graph = replace(GRAPH, entities=["entity"] * 100_000)
    keys = graph.pack_triples(np.array([[99_999, 2, 99_999]], np.int32))
    assert keys.tolist() == [100_000 * 3 * 100_000 - 1]


@pytest.mark.parametrize(
    ("field", "labels", "names", "is_trained"),
    [
        ("head", GRAPH.entities, {"a": "Ada"}, [True, True, True, False]),
        ("relation", GRAPH.relations, {"r": "knows"}, [True, True, False]),
        ("tail", GRAPH.entities, {"a": "Ada"}, [True, True, True, False]),
    ],
)
def test_field_selects_entities_or_relations(field, labels, names, is_trained):
    assert GRAPH.get_labels(field) == labels
    assert GRAPH.get_names(field) == names
    assert GRAPH.is_trained(field, np.arange(len(labels))).tolist() == is_trained
    assert GRAPH.count_trained(field) == sum(is_trained)


def test_select_trained_matches_set_membership():
    entities, relations = set(GRAPH.train[:, ::2].flat), set(GRAPH.train[:, 1])
    expected = [
        [head, relation, tail]
        for head, relation, tail in ALL_TRIPLES.tolist()
        if {head, tail} <= entities and relation in relations
    ]
    assert GRAPH.select_trained(ALL_TRIPLES).tolist() == expected
    assert GRAPH.select_trained(ALL_TRIPLES[:0]).shape == (0, 3)
