"""`Ranker` with both backends, against brute force. `TensorFlowBackend` runs on the CPU here."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import tensorflow as tf

from kbtext.data.graph import COLUMN
from kbtext.embeddings.representation import Embeddings, FrozenEntityTable
from kbtext.errors import NotFiniteError
from kbtext.evaluation.metrics import build_filter_index, evaluate_split
from kbtext.evidence.evidence import Evidence
from kbtext.evidence.signals import NO_REASONS, WILDCARD_ID, Signal
from kbtext.ranking import batching
from kbtext.ranking.cpu_backend import CpuBackend
from kbtext.ranking.ranker import Ranker, create_backend
from kbtext.ranking.tensorflow_backend import TensorFlowBackend
from kbtext.registry import SCORERS
from kbtext.scorers import ScorerOptions, build_scorer
from tests import reference

CASES = [*((name, "l2") for name in SCORERS.built_in), ("modele-x", "l1")]
SUMS = [
    (name, "l1") for name in ("transe+complex", "transh+transe", "modele+transe", "transe+modele")
]

with_each_backend = pytest.mark.parametrize("backend_class", [CpuBackend, TensorFlowBackend])


@cache
def get_backend(backend_class, options):
    """Share each backend between tests, so that its functions are compiled once."""
    return backend_class(build_scorer(options))


def create_tables(options, graph):
    scorer, rng = build_scorer(options), np.random.default_rng(0)
    shapes = (len(graph.entities), scorer.entity_size), (len(graph.relations), scorer.relation_size)
    return [rng.normal(0, 0.4, shape).astype(np.float32) for shape in shapes]


def create_ranker(options, entities, relations, backend_class=CpuBackend, evidence=None):
    embeddings = Embeddings(FrozenEntityTable(entities), relations)
    return Ranker(get_backend(backend_class, options), embeddings, evidence)


def compute_ranks(ranker, graph, target, triples=None):
    triples = graph.test if triples is None else triples
    return ranker.compute_ranks(triples, target, build_filter_index(graph, target))


def assert_ranks_match(ranker, graph, target, scores, triples=None):
    """Compare with the ranks from sorting `scores`, which has a row for each triple."""
    triples = graph.test if triples is None else triples
    facts, column = graph.concatenate_splits(), COLUMN[target]
    ranks = compute_ranks(ranker, graph, target, triples)
    for triple, row, raw, filtered, tie_count in zip(triples, scores, *ranks, strict=True):
        known_answers = facts[np.delete(facts == triple, column, axis=1).all(axis=1), column]
        assert raw == reference.rank_by_sorting(row, triple[column])
        assert filtered == reference.rank_by_sorting(row, triple[column], set(known_answers))
        tied_ids = set(np.flatnonzero(np.asarray(row) == row[triple[column]]))
        assert tie_count == len(tied_ids - {triple[column], *known_answers})


def assert_matches_brute_force(options, graph, tables, backend_class=CpuBackend):
    ranker = create_ranker(options, *tables, backend_class)
    for target in COLUMN:
        scores = [reference.score_candidates(options, *tables, x, target) for x in graph.test]
        assert_ranks_match(ranker, graph, target, scores)


@pytest.mark.parametrize("reciprocal", [False, True])
@pytest.mark.parametrize(("name", "distance"), CASES + SUMS)
def test_compute_ranks_matches_brute_force(name, distance, reciprocal):
    options = ScorerOptions(name, 4, distance, reciprocal=reciprocal)
    graph = reference.create_random_graph()
    entities, relations = create_tables(options, graph)
    entities[5:9] = entities[4]  # Ties.
    assert_matches_brute_force(options, graph, (entities, relations))


@pytest.mark.parametrize(
    ("name", "distance"), [("modele-x", "l2"), ("bilinear", "l2"), ("modele+transe", "l1")]
)
def test_tensorflow_backend_matches_brute_force(name, distance):
    options, graph = ScorerOptions(name, 4, distance), reference.create_random_graph()
    entities, relations = create_tables(options, graph)
    entities[5:9] = entities[4]  # Ties.
    assert_matches_brute_force(options, graph, (entities, relations), TensorFlowBackend)


@pytest.mark.parametrize("max_chunk_size", [32, 96])
@pytest.mark.parametrize(
    ("name", "distance"),
    [("modele-x", "l1"), ("modele-x", "l2"), ("transh", "l2"), ("bilinear", "l2")],
)
def test_ranks_are_independent_of_batching(name, distance, max_chunk_size, monkeypatch):
    monkeypatch.setattr(batching, "MAX_CHUNK_SIZE", max_chunk_size)
    monkeypatch.setattr(batching, "_MAX_BLOCK_SIZE", 8)
    monkeypatch.setattr(batching, "_KERNEL_BATCH_SIZE", 20)
    options = ScorerOptions(name, 4, distance)
    graph = reference.create_random_graph(70, triple_count=800)
    assert_matches_brute_force(options, graph, create_tables(options, graph))


@pytest.mark.parametrize("triple_count", [1, 125])
@pytest.mark.parametrize(("name", "distance"), CASES)
def test_identical_embeddings_get_middle_rank(name, distance, triple_count):
    options = ScorerOptions(name, 26, distance, reciprocal=False)
    graph = reference.create_random_graph(133, 7, 1000)
    tables = (np.tile(x[0], (len(x), 1)) for x in create_tables(options, graph))
    ranker = create_ranker(options, *tables)
    for target, expected in (("head", 67), ("relation", 4)):
        ranks = compute_ranks(ranker, graph, target, graph.test[:triple_count])
        assert (ranks.raw == expected).all()


@pytest.mark.parametrize("name", ["modele-x", "distmult"])
def test_ranks_are_independent_of_score_scale(name):
    options, graph = ScorerOptions(name, 8), reference.create_random_graph()
    entities, relations = create_tables(options, graph)
    rankers = (create_ranker(options, entities, relations * scale) for scale in (1, 2**-13))
    np.testing.assert_array_equal(*(compute_ranks(x, graph, "tail") for x in rankers))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(
    ("name", "distance", "backend_class"),
    [
        ("modele-x", "l1", CpuBackend),
        ("modele-x", "l2", CpuBackend),
        ("complex", "l2", CpuBackend),
        ("modele-x", "l2", TensorFlowBackend),
    ],
)
def test_ranker_raises_on_non_finite_score(name, distance, backend_class, value):
    options, graph = ScorerOptions(name, 4, distance), reference.create_random_graph()
    entities, relations = create_tables(options, graph)
    entities[-1, 0] = value
    ranker = create_ranker(options, entities, relations, backend_class)
    with pytest.raises(NotFiniteError):
        compute_ranks(ranker, graph, "tail", graph.valid)
    with pytest.raises(NotFiniteError):
        ranker.find_top_k(graph.valid, "tail", 3, candidate_count=5)
    with pytest.raises(NotFiniteError):
        ranker.score_candidates(graph.valid, "tail")
    with pytest.raises(NotFiniteError):
        ranker.score_triples(graph.test)


@with_each_backend
@pytest.mark.parametrize("types", [None, "train"])
def test_type_constrained_ranks_and_map_match_brute_force(types, backend_class):
    options = ScorerOptions("modele-x", 4)
    graph = reference.create_random_graph(14, triple_count=120)
    graph = replace(graph, train=graph.train[:30], test=np.vstack([graph.train[30:], graph.test]))
    tables = create_tables(options, graph)
    ranker = create_ranker(options, *tables, backend_class)
    metrics = evaluate_split(ranker, graph, "test", None, only="tails", types=types)
    assert metrics.keys() == {
        "triples",
        "triples_with_unseen_entity",
        "triples_with_unseen_relation",
        "tail",
        "map",
        "tie_policies",
    }

    raw_ranks, precisions = [], []
    for h, r in {(h, r) for h, r, _ in graph.test}:
        scores = reference.score_candidates(options, *tables, (h, r, 0), "tail")
        if types:
            scores[~np.isin(range(14), graph.train[graph.train[:, 1] == r, 2])] = -1e30
        known_answers = {t for *query, t in (*graph.train, *graph.valid) if query == [h, r]}
        answers = {t for *query, t in graph.test if query == [h, r]}
        raw_ranks += [reference.rank_by_sorting(scores, t) for t in answers]
        ranking = [t for t in np.argsort(-scores) if t not in known_answers]
        hit_ranks = [rank for rank, t in enumerate(ranking, 1) if t in answers]
        precisions.append(np.mean([count / rank for count, rank in enumerate(hit_ranks, 1)]))
    assert metrics["tail"]["raw"]["micro"]["mean_rank"] == pytest.approx(np.mean(raw_ranks))
    if not types:  # Out-of-domain candidates tie, which a sorted list cannot represent.
        assert metrics["map"]["tail"] == pytest.approx(np.mean(precisions))


@pytest.mark.parametrize("name", ["modele-x", "rotate", "complex+transe"])
def test_query_scores_are_independent_of_other_queries(name):
    options, graph = ScorerOptions(name, 26, reciprocal=False), reference.create_random_graph()
    ranker = create_ranker(options, *create_tables(options, graph))
    for target in COLUMN:
        single_scores = [ranker.score_candidates(query[None], target)[0] for query in graph.test]
        np.testing.assert_array_equal(single_scores, ranker.score_candidates(graph.test, target))


@with_each_backend
@pytest.mark.parametrize("name", ["modele-x", "modele"])  # Writable and read-only blocks.
@pytest.mark.parametrize("top_k", [1, 6, 100])
def test_find_top_k_matches_stable_sort(top_k, name, backend_class):
    options, graph = ScorerOptions(name, 4), reference.create_random_graph()
    entities, relations = create_tables(options, graph)
    entities[5:12] = entities[4]  # Ties.
    ranker = create_ranker(options, entities, relations, backend_class)
    scores = ranker.score_candidates(graph.test, "tail")
    mask = np.random.default_rng(1).random(scores.shape) < 0.3
    for exclusions, allowed_scores in (
        (None, scores),
        (lambda indices: np.nonzero(mask[indices]), np.where(mask, -np.inf, scores)),
        (lambda indices: np.nonzero(mask[:0]), scores),
    ):
        ids, top_scores = ranker.find_top_k(
            graph.test, "tail", top_k, candidate_count=17, exclusions=exclusions
        )
        expected = np.argsort(-allowed_scores[:, :17], axis=1, kind="stable")[:, :top_k]
        np.testing.assert_array_equal(ids, expected)
        np.testing.assert_array_equal(top_scores, np.take_along_axis(allowed_scores, expected, 1))


@pytest.mark.parametrize(("name", "distance"), [("complex", "l2"), ("modele-x+transe", "l1")])
def test_repeated_single_query_keeps_its_scores_once_traced(name, distance):
    options, graph = ScorerOptions(name, 6, distance), reference.create_random_graph()
    ranker = create_ranker(options, *create_tables(options, graph))
    expected = ranker.score_candidates(graph.test, "head")
    actual = [ranker.score_candidates(query[None], "head")[0] for query in graph.test]
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("name", "is_compiled"), [("complex", True), ("bilinear", False), ("modele-x", False)]
)
def test_score_embeddings_matches_scores_of_single_triples(name, is_compiled):
    options, graph = ScorerOptions(name, 4), reference.create_random_graph()
    ranker = create_ranker(options, *create_tables(options, graph))
    ids = np.random.default_rng(0).integers(20, size=(len(graph.test), 7))
    triples = np.repeat(graph.test, 7, axis=0)
    triples[:, 0] = ids.ravel()
    scores = ranker.score_embeddings(graph.test, "head", ids, is_compiled=is_compiled)
    np.testing.assert_allclose(scores.ravel(), ranker.score_triples(triples), atol=1e-5)


def create_evidence(graph):
    """Create signals with each wildcard field and with none, and their weighted sum by triple."""
    rng = np.random.default_rng(2)
    shape = len(graph.entities), len(graph.relations), len(graph.entities)
    weights = rng.standard_normal((5, shape[1]), np.float32)
    signals, total = {}, np.zeros(shape)
    for index, wildcard_column in enumerate([None, 0, 1, 2, 2]):
        dense_shape = [1 if i == wildcard_column else size for i, size in enumerate(shape)]
        dense = rng.standard_normal(dense_shape, np.float32) * (rng.random(dense_shape) < 0.3)
        triples = np.argwhere(dense).astype(np.int32, order="C")
        if wildcard_column is not None:
            triples[:, wildcard_column] = WILDCARD_ID
        signals[str(index)] = Signal(triples, dense[dense != 0], NO_REASONS)
        total += dense * weights[index, :, None]
    signals["empty"] = Signal(np.zeros((0, 3), np.int32), np.zeros(0, np.float32), NO_REASONS)
    return Evidence(graph, signals, np.vstack([weights, weights[:1]]), 0.0), total


@with_each_backend
def test_evidence_matches_dense_sum(backend_class, monkeypatch):
    monkeypatch.setattr(batching, "MAX_CHUNK_SIZE", 32)
    monkeypatch.setattr(batching, "_MAX_BLOCK_SIZE", 32)
    options = ScorerOptions("modele-x", 4)
    graph = reference.create_random_graph(40, triple_count=400)
    tables, (evidence, total) = create_tables(options, graph), create_evidence(graph)
    ranker = create_ranker(options, *tables, backend_class, evidence)
    for target, column in COLUMN.items():
        expected = np.moveaxis(total, column, -1)[*np.delete(graph.test, column, axis=1).T]
        expected += [reference.score_candidates(options, *tables, x, target) for x in graph.test]
        scores = ranker.score_candidates(graph.test, target)
        np.testing.assert_allclose(scores, expected, atol=1e-3)
        assert_ranks_match(ranker, graph, target, scores)
        if target == "relation":
            triple_scores = expected[np.arange(len(expected)), graph.test[:, column]]
            np.testing.assert_allclose(ranker.score_triples(graph.test), triple_scores, atol=1e-3)


def test_backends_give_equal_ranks_when_queries_have_many_answers():
    options, graph = ScorerOptions("modele-x", 4), reference.create_random_graph(triple_count=900)
    tables = create_tables(options, graph)
    rankers = [create_ranker(options, *tables, x) for x in (CpuBackend, TensorFlowBackend)]
    triples = graph.train[graph.train[:, 0] < 8]
    np.testing.assert_array_equal(*(compute_ranks(x, graph, "tail", triples) for x in rankers))


@with_each_backend
def test_concurrent_calls_load_uneven_chunks_once(backend_class):
    class ShardedTable(FrozenEntityTable):
        call_count = 0

        def iterate_chunks(self, chunk_size):
            self.call_count += 1
            yield from np.split(self.embed(np.arange(self.entity_count)), [3, 15])

    options, graph = ScorerOptions("modele-x", 4), reference.create_random_graph()
    entities, relations = create_tables(options, graph)
    table = ShardedTable(entities)
    ranker = Ranker(get_backend(backend_class, options), Embeddings(table, relations))
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(ranker.score_candidates, [graph.test] * 4, ["tail"] * 4))
    expected = create_ranker(options, entities, relations).score_candidates(graph.test, "tail")
    np.testing.assert_allclose(results, [expected] * 4, atol=1e-3)
    assert table.call_count == 1


@pytest.mark.parametrize(("gpus", "expected"), [([], CpuBackend), (["GPU:0"], TensorFlowBackend)])
def test_create_backend_selects_by_visible_devices(gpus, expected, monkeypatch):
    scorer = build_scorer(ScorerOptions("distmult", 4))
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda device_type: gpus)
    assert type(create_backend(scorer)) is expected
