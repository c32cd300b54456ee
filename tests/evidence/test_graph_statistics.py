"""`GraphStatistics` against sets and dense matrices."""

from itertools import product

import numpy as np
import pytest

from kbtext.evidence import graph_statistics
from kbtext.evidence.graph_statistics import GraphStatistics
from tests.reference import create_random_graph

GRAPH = create_random_graph(entity_count=14, relation_count=5, triple_count=64)
EDGES = {edge for h, r, t in GRAPH.train.tolist() for edge in ((h, 2 * r, t), (t, 2 * r + 1, h))}
ROLES = {(source, directed_id) for source, directed_id, _ in EDGES}


@pytest.fixture(scope="module")
def statistics():
    return GraphStatistics(GRAPH)


def test_counts_match_brute_force(statistics):
    cases = list(product(range(14), range(10), range(14)))
    sources, directed_ids, targets = np.array(cases).T
    roles = statistics.find_roles(sources, directed_ids)
    assert statistics.has_edges(roles, targets).tolist() == [case in EDGES for case in cases]
    assert statistics.count_answers(roles).tolist() == [
        sum(edge[:2] == case[:2] for edge in EDGES) for case in cases
    ]
    assert statistics.count_links(sources, targets).tolist() == [
        sum(edge[::2] == case[::2] for edge in EDGES) for case in cases
    ]


def test_compatibility_matches_brute_force(statistics):
    domains = [{entity for entity, role in ROLES if role == i} for i in range(10)]
    cases, expected = list(product(range(14), range(10))), []
    for entity, role in cases:
        others = [domains[i] for i in range(10) if i != role and entity in domains[i]]
        fractions = np.array([len(x & domains[role]) / len(x) for x in others] or [0])
        expected.append([fractions.mean(), np.sqrt(np.mean(fractions**2))])
    actual = statistics.compute_compatibility(*np.array(cases).T)
    np.testing.assert_allclose(actual.T, expected, atol=1e-6)


def test_walk_probabilities_match_matrix_powers(statistics):
    links = np.zeros((14, 14))
    for source, _, target in EDGES:
        links[source, target] = 1
    assert links.sum(axis=1).max() <= 10  # No neighbor is pruned.
    transitions = links / np.maximum(links.sum(axis=1, keepdims=True), 1)
    actual = statistics.compute_walk_probabilities(np.arange(14), np.tile(np.arange(14), (14, 1)))
    expected = [np.linalg.matrix_power(transitions, hop_count) for hop_count in (2, 3)]
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_sparse_role_fractions_match_dense_ones(statistics, monkeypatch):
    monkeypatch.setattr(graph_statistics, "_MAX_DENSE_ID_COUNT", 0)
    entities, directed_ids = np.indices((len(GRAPH.entities), 2 * len(GRAPH.relations))).reshape(
        2, -1
    )
    values = (
        x.compute_compatibility(entities, directed_ids)
        for x in (GraphStatistics(GRAPH), statistics)
    )
    np.testing.assert_array_equal(*values)


def test_related_entities_are_those_with_a_positive_compatibility(statistics):
    entities = np.arange(len(GRAPH.entities))
    members, others = statistics.find_related_entities(0, 10_000)
    assert set(members) == set(GRAPH.train[GRAPH.train[:, 1] == 0, 0])
    is_compatible = statistics.compute_compatibility(entities, 0 * entities)[0] > 0
    assert set(others) == set(entities[is_compatible]) - set(members)
