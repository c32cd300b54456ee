from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from kbtext.data.graph import COLUMN, OTHER_SIDE, RELATION, SIDES
from kbtext.data.indexes import FilterIndex, TripleIndex
from kbtext.errors import InvalidDataError
from tests.reference import create_random_graph

GRAPH = create_random_graph()
FACTS_WITH_DUPLICATES = np.concatenate([GRAPH.train, GRAPH.train[:9]])


def is_match(fact, query, target):
    return all(fact[column] == query[column] for field, column in COLUMN.items() if field != target)


@pytest.mark.parametrize("target", COLUMN)
def test_filter_index_matches_linear_scan_without_duplicates(target):
    index = FilterIndex(GRAPH, FACTS_WITH_DUPLICATES, target)
    for query, start, end in zip(GRAPH.test, *index.find_ranges(GRAPH.test), strict=True):
        expected = [fact[COLUMN[target]] for fact in GRAPH.train if is_match(fact, query, target)]
        assert index.answers[start:end].tolist() == sorted(expected)


@pytest.mark.parametrize("target", COLUMN)
def test_triple_index_matches_linear_scan_with_duplicates(target):
    matches = TripleIndex(GRAPH, FACTS_WITH_DUPLICATES, target).find_matches(GRAPH.test)
    assert list(zip(*matches, strict=True)) == [
        (query_index, row_index)
        for query_index, query in enumerate(GRAPH.test)
        for row_index, fact in enumerate(FACTS_WITH_DUPLICATES)
        if is_match(fact, query, target)
    ]


@pytest.mark.parametrize("target", SIDES)
def test_compute_answers_per_query_matches_counting(target):
    expected = []
    for relation in range(len(GRAPH.relations)):
        facts = GRAPH.train[GRAPH.train[:, RELATION] == relation]
        answer_counts = Counter(facts[:, COLUMN[OTHER_SIDE[target]]])
        expected.append(np.mean(list(answer_counts.values())) if answer_counts else 0)
    index = FilterIndex(GRAPH, FACTS_WITH_DUPLICATES, target)
    assert index.compute_answers_per_query(len(GRAPH.relations)) == pytest.approx(expected)


def test_filter_index_raises_if_keys_would_overflow():
    graph = replace(GRAPH, entities=range(2**31), relations=range(2))
    with pytest.raises(InvalidDataError, match="too large"):
        FilterIndex(graph, graph.train, "tail")
