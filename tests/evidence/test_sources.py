from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

import kbtext
from kbtext.data.splitting import hold_out_train_slice
from kbtext.evidence import path_signals
from kbtext.evidence.context import EvidenceContext
from kbtext.evidence.evidence import Evidence
from kbtext.evidence.sources import compute_signals
from kbtext.prediction.results import Firing
from kbtext.registry import SOURCES
from kbtext.relation_paths.paths import count_hops
from kbtext.scorers import ScorerOptions, build_scorer
from kbtext.scorers.composition import PathComposer
from tests.reference import create_random_graph

GRAPH_SOURCES = [
    x for x in SOURCES.names if not (SOURCES[x].requires_text or SOURCES[x].requires_descriptions)
]


def sum_signals(graph, signals, triples):
    """Sum `signals` for each of `triples`, with their leave-one-out corrections."""
    weights = np.ones((len(signals), len(graph.relations)), np.float32)
    evidence, sums = Evidence.from_signals(graph, signals, weights, 0), np.zeros(len(triples))
    for signal, relation_weights in zip(evidence.signals.values(), evidence.weights, strict=True):
        rows, entry_indices = signal.match_triples(graph, triples)
        sums[rows] += relation_weights[triples[rows, 1]] * signal.values[entry_indices]
    return sums


def run_sources(graph, *source_names):
    scorer = build_scorer(ScorerOptions("transe", 2, reciprocal=False))
    composer = PathComposer(scorer, np.ones((len(graph.relations), 2), np.float32))
    return compute_signals(EvidenceContext(source_names, graph, None, composer))


def run_source_with_single_hops(graph, source_name):
    return {source_name: run_sources(graph, "links", source_name)[source_name]}


@pytest.fixture(scope="module")
def duplicated_graph():
    """Relation 1 duplicates relation 0, except for the pairs in valid. Relation 2 is noise."""
    graph = create_random_graph(entity_count=80, triple_count=1200)
    originals, noise = (graph.train[np.isin(graph.train[:, 1], ids)] for ids in ([0], [2, 3]))
    originals = originals[originals[:, 0] != originals[:, 2]]
    copies = originals + np.array([0, 1, 0], np.int32)
    return replace(graph, train=np.vstack([originals, noise, copies[20:]]), valid=copies[:20])


@pytest.mark.parametrize("source", [x for x in GRAPH_SOURCES if x not in ("nodes", "peers")])
def test_source_detects_duplicated_relation_without_leaking_facts(source, duplicated_graph):
    graph, signals = duplicated_graph, run_source_with_single_hops(duplicated_graph, source)
    assert sum_signals(graph, signals, graph.valid).min() > 0.2
    random_triples = create_random_graph(entity_count=80, triple_count=12000, seed=3).train
    train_median, random_median = (
        np.median(sum_signals(graph, signals, triples[triples[:, 1] == 2]))
        for triples in (graph.train, random_triples)
    )
    assert train_median < random_median + 0.15


def test_signals_do_not_depend_on_held_out_facts(duplicated_graph):
    expected, actual = (
        run_source_with_single_hops(graph, "paths")["paths"]
        for graph in (duplicated_graph, replace(duplicated_graph, valid=duplicated_graph.test))
    )
    np.testing.assert_array_equal(actual.triples, expected.triples)
    np.testing.assert_array_equal(actual.values, expected.values)


def test_compute_signals_uses_the_stored_names_and_order(duplicated_graph):
    assert list(run_sources(duplicated_graph, *reversed(GRAPH_SOURCES))) == [
        *("nodes: head", "nodes: tail", "peers: head", "peers: tail"),
        *("links", "model-n", "model-f", "paths", "rules", "ptranse"),
    ]


def test_paths_and_rules_share_one_pass_over_their_features(duplicated_graph, monkeypatch):
    spy = Mock(wraps=path_signals.plan_traversals)
    monkeypatch.setattr(path_signals, "plan_traversals", spy)
    assert list(run_sources(duplicated_graph, "paths", "rules")) == ["paths", "rules"]
    spy.assert_called_once()


def test_paths_and_rules_exclude_single_hops_without_links(duplicated_graph):
    for signal in run_sources(duplicated_graph, "paths", "rules").values():
        assert set(count_hops(signal.rules.bodies)) == {2, 3}


def test_node_signals_count_the_other_facts_of_an_entity():
    graph = create_random_graph()
    train, triples = set(map(tuple, graph.train.tolist())), graph.concatenate_splits()

    def count_other_facts(fact, column):
        return sum(x[1] == fact[1] and x[column] == fact[column] for x in train - {fact})

    expected = [
        sum(np.log1p(10 * count_other_facts(fact, column)) / 10 for column in (0, 2))
        for fact in map(tuple, triples.tolist())
    ]
    actual = sum_signals(graph, run_sources(graph, "nodes"), triples)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("peer_count", [3, 100])
def test_peer_signals_match_the_dense_formula(peer_count, monkeypatch):
    monkeypatch.setattr("kbtext.evidence.peers._PEER_COUNT", peer_count)
    monkeypatch.setattr("kbtext.evidence.peers._ENTRY_CHUNK_SIZE", 5000)
    graph = create_random_graph(entity_count=30, triple_count=600)
    entity_count, relation_count = len(graph.entities), graph.trained_relation_count
    features = np.zeros((entity_count, 2, relation_count, entity_count))
    off_diagonal = 1 - np.eye(entity_count)
    h, r, t = graph.train.T
    features[h, 0, r, t] = features[t, 1, r, h] = h != t
    frequencies = features.sum(axis=0)
    weighted = (
        features * (frequencies > 1) * np.log(graph.trained_entity_count / frequencies.clip(1))
    )
    norms = np.sqrt(weighted.sum(axis=(1, 2, 3)) + 10)
    scales = off_diagonal / np.outer(norms, norms)
    contributions = np.einsum("asrx,bsrx,ab->absrx", weighted, features, scales)
    cosines = contributions.sum(axis=(2, 3, 4), keepdims=True)
    is_peer = np.argsort(np.argsort(-cosines.astype(np.float32), 1), 1) < peer_count
    weights = is_peer * (cosines - contributions) ** 3  # A feature is excluded from its own vote.
    votes = (weights * features).sum(axis=1)
    totals = (weights * features.sum(axis=3, keepdims=True)).sum(axis=1)
    fractions = votes / (totals + 0.1) * off_diagonal[:, None, None]
    values = np.log(np.maximum(fractions / 0.005, 1)) / np.log(200)

    triples = np.indices((entity_count, relation_count, entity_count), np.int32).reshape(3, -1).T
    signals = run_sources(graph, "peers")
    for side, expected in ("head", values[:, 0]), ("tail", values[:, 1].T):
        actual = sum_signals(graph, {side: signals[f"peers: {side}"]}, triples)
        assert expected.max() > 0.1
        np.testing.assert_allclose(actual, expected.ravel(), atol=1e-5)


def test_peer_signals_ignore_a_peer_that_shares_only_the_scored_fact():
    train = np.array([[head, 0, 20 + head // 4] for head in range(20)], np.int32)
    graph = replace(create_random_graph(entity_count=26), train=train)
    assert not sum_signals(graph, run_sources(graph, "peers"), train).any()


def test_hold_out_train_slice_keeps_every_entity_in_train():
    graph = create_random_graph(entity_count=100, triple_count=300)
    sliced = hold_out_train_slice(graph, seed=0)
    assert len(sliced.valid) > 10
    assert sorted(np.vstack([sliced.train, sliced.valid]).tolist()) == sorted(graph.train.tolist())
    assert {*sliced.train[:, ::2].ravel()} == {*graph.train[:, ::2].ravel()}


@pytest.mark.slow
def test_evidence_without_embeddings_ranks_and_explains_with_training_facts(tmp_path):
    sources = "+".join(name for name in GRAPH_SOURCES if not SOURCES[name].requires_composition)
    kbtext.fit(scorer="none", evidence=sources, evidence_fit="train", out=tmp_path / "run")
    run = kbtext.load(tmp_path / "run")
    assert run.evaluate(only="entities")["entity"]["filtered"]["micro"]["mrr"] > 0.6
    train = {(run.entities[h], run.relations[r], run.entities[t]) for h, r, t in run.graph.train}
    groundings = [
        (prediction[:3], reason)
        for prediction in run.score_triples(sorted(train)[::10], explain=True)
        for reason in prediction.reasons
        if isinstance(reason, Firing)
    ]
    assert len(groundings) > 50
    for triple, (rule, facts) in groundings:
        assert triple not in facts
        assert all(fact in train or fact[1] not in run.relations for fact in facts)
        bindings = {}
        for atom, fact in zip((*rule.body, rule.head), (*facts, triple), strict=True):
            assert atom[1] == fact[1]
            assert all(bindings.setdefault(atom[c], fact[c]) == fact[c] for c in (0, 2))
