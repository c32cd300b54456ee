"""Compares every way of grounding relation paths with brute-force enumeration."""

from collections import Counter, defaultdict
from itertools import product

import numpy as np
import pytest

from kbtext.relation_paths import rule_bodies
from kbtext.relation_paths.adjacency import RelationAdjacency
from kbtext.relation_paths.neighbor_index import NeighborIndex, find_grounding
from kbtext.relation_paths.paths import pad_paths
from kbtext.relation_paths.rule_bodies import iterate_pairs, measure_rules, plan_traversals
from tests.reference import enumerate_walks

ENTITY_COUNT, RELATION_COUNT, DIRECTED_ID_COUNT = 12, 3, 6


@pytest.fixture(params=[0, 1])
def facts(request):
    """A graph that is dense enough for cyclic walks, with self-loops and duplicate facts."""
    rng = np.random.default_rng(request.param)
    return rng.integers(0, [ENTITY_COUNT, RELATION_COUNT, ENTITY_COUNT], (70, 3))


def enumerate_paths(length):
    return np.array(list(product(range(DIRECTED_ID_COUNT), repeat=length)))


def enumerate_acyclic_walks(facts, path):
    return [walk for walk in enumerate_walks(facts, path) if len(set(walk)) == len(walk)]


@pytest.mark.parametrize("chunk_size", [10**6, 300])
def test_measure_rules_matches_brute_force(facts, chunk_size, monkeypatch):
    monkeypatch.setattr(rule_bodies, "_WALK_CHUNK_SIZE", chunk_size)
    paths = [tuple(path) for length in (2, 3) for path in enumerate_paths(length)]
    candidates = [(head, body) for body in paths for head in range(RELATION_COUNT)]
    expected = {}
    for head, body in candidates:
        pairs = {(walk[0], walk[-1]) for walk in enumerate_acyclic_walks(facts, body)}
        support = len(pairs & {(h, t) for h, r, t in facts if r == head})
        if support >= 2:
            expected[head, body] = support, support / len(pairs)

    heads = np.array([head for head, _ in candidates])
    bodies = np.concatenate([pad_paths(np.array([body])) for _, body in candidates])
    rules = measure_rules(RelationAdjacency(facts, ENTITY_COUNT), heads, bodies)
    rows = zip(rules.heads, rules.bodies, rules.supports, rules.confidences, strict=True)
    actual = {(head, tuple(body[body >= 0])): tuple(metrics) for head, body, *metrics in rows}
    assert actual == expected
    assert len(expected) > 300


@pytest.mark.parametrize("length", [1, 2, 3])
def test_grounding_counts_and_searches_match_brute_force(facts, length):
    adjacency, paths = RelationAdjacency(facts, ENTITY_COUNT), enumerate_paths(length)
    expected = {
        (index, walk)
        for index, path in enumerate(paths)
        for walk in enumerate_acyclic_walks(facts, path)
    }
    chunks = iterate_pairs(adjacency, plan_traversals(adjacency, pad_paths(paths)))
    path_indices, heads, tails, counts = map(np.concatenate, zip(*chunks, strict=True))
    actual_counts = dict(zip(zip(path_indices, heads, tails, strict=True), counts, strict=True))
    assert actual_counts == Counter((index, walk[0], walk[-1]) for index, walk in expected)

    entities = find_grounding(adjacency, heads, paths[path_indices], tails)
    assert set(zip(path_indices, map(tuple, entities), strict=True)) <= expected
    np.testing.assert_array_equal(entities[:, [0, -1]].T, [heads, tails])

    pairs = np.nonzero(~np.eye(ENTITY_COUNT, dtype=bool))
    groundings = NeighborIndex(adjacency).find_paths(*pairs, length, 100, np.random.default_rng(0))
    path_indices = np.ravel_multi_index(groundings.directed_ids.T, (DIRECTED_ID_COUNT,) * length)
    actual = zip(path_indices, map(tuple, groundings.entities), strict=True)
    assert sorted(actual) == sorted(expected)


def test_follow_paths_returns_random_walk_probabilities(facts):
    facts, expected = facts[facts[:, 0] != facts[:, 2]], defaultdict(float)
    degrees = Counter(
        (directed_id, source)
        for directed_id in range(DIRECTED_ID_COUNT)
        for source, _ in enumerate_walks(facts, [directed_id])
    )
    for a, b, c in enumerate_acyclic_walks(facts, [0, 3]):
        expected[a, c] += 1 / degrees[0, a] / degrees[3, b]
    adjacency, paths = RelationAdjacency(facts, ENTITY_COUNT), np.tile([0, 3], (ENTITY_COUNT, 1))
    actual = adjacency.follow_paths(np.arange(ENTITY_COUNT), paths, as_probabilities=True)
    assert dict(actual.todok()) == pytest.approx(expected)


def test_allow_cycles_counts_cyclic_walks(facts):
    adjacency, paths = RelationAdjacency(facts, ENTITY_COUNT, allow_cycles=True), enumerate_paths(3)
    walks_by_path = [enumerate_walks(facts, path) for path in paths]
    np.testing.assert_array_equal(adjacency.count_walks(paths), list(map(len, walks_by_path)))
    actual = adjacency.follow_paths(np.zeros(len(paths), int), paths).sum(axis=1)
    expected = [sum(walk[0] == 0 for walk in walks) for walks in walks_by_path]
    np.testing.assert_array_equal(actual, expected)
