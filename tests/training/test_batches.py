from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from kbtext.data.graph import COLUMN, HEAD, TAIL
from kbtext.data.textual import TextualTriples
from kbtext.training.batches import create_batches
from tests.reference import create_random_graph
from tests.training.helpers import create_model


def sample_batches(count, graph, corpus=None, first_epoch=0, **overrides):
    model = create_model(graph, corpus, **{"min_batches": 7} | overrides)
    return list(create_batches(model, first_epoch=first_epoch).take(count))


def sample_facts(count, graph, **overrides):
    """Return the knowledge graph examples of `count` batches."""
    return [batch["knowledge_graph"] for batch in sample_batches(count, graph, **overrides)]


def is_equal(first, second):
    leaves = zip(tf.nest.flatten(first), tf.nest.flatten(second), strict=True)
    return all(np.array_equal(a, b) for a, b in leaves)


def to_set(triples):
    return set(map(tuple, np.asarray(triples).tolist()))


def test_each_epoch_covers_train_in_a_new_order(graph):
    first, second = np.split(np.concatenate([x.triples for x in sample_facts(14, graph)]), 2)
    assert to_set(first) == to_set(second) == to_set(graph.train)
    assert len(first) == 7 * 26
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("recipe", [None, "thesis"])
def test_seed_and_step_determine_a_batch(graph, corpus, recipe):
    overrides = {"recipe": recipe, "negatives": 4, "near_negatives": 0 if recipe else 2}
    batches = sample_batches(16, graph, corpus, **overrides)
    assert "text" in batches[0]
    assert is_equal(batches[14:], sample_batches(2, graph, corpus, first_epoch=2, **overrides))
    assert not is_equal(batches[:1], sample_batches(1, graph, corpus, seed=1, **overrides))


@pytest.mark.parametrize("recipe", [None, "thesis"])
def test_held_out_triples_change_no_batch(graph, corpus, recipe):
    graphs = graph, replace(graph, valid=graph.valid[:1], test=graph.test[:1])
    assert is_equal(*(sample_batches(8, x, corpus, recipe=recipe, negatives=4) for x in graphs))


@pytest.mark.parametrize("target", COLUMN)
def test_corrupted_triples_are_exactly_those_not_in_train(graph, target):
    """They include held-out facts, which training must not know."""
    train, column = to_set(graph.train), COLUMN[target]
    sampled_ids = defaultdict(set)
    for facts in sample_facts(7, graph, recipe="thesis", negatives=300, relation_negatives=50):
        rows = zip(facts.triples.numpy(), *facts.negatives[target][0], strict=True)
        for triple, ids, log_weights in rows:
            sampled_ids[tuple(triple)] |= set(ids.numpy()[np.isfinite(log_weights)])
    for triple, ids in sampled_ids.items():
        before, after = triple[:column], triple[column + 1 :]
        candidates = range(graph.count_trained(target))
        assert ids == {x for x in candidates if (*before, x, *after) not in train}


def test_shared_negatives_give_each_trained_entity_expected_weight_one(graph):
    skewed = graph.train.copy()
    skewed[:90, TAIL] = 3
    totals = np.zeros(len(graph.entities))
    for facts in sample_facts(1500, replace(graph, train=skewed), negatives=16):
        ids, log_weights = facts.negatives["tail"][0]
        np.add.at(totals, ids.numpy(), np.exp(log_weights))
    np.testing.assert_allclose(totals / 1500, [1] * 19 + [0], atol=0.15)


@pytest.mark.parametrize(("side", "query_column"), [("head", TAIL), ("tail", HEAD)])
def test_near_negatives_weight_each_neighbor_by_its_fraction_of_other_edges(side, query_column):
    graph = create_random_graph(triple_count=60, entity_count=12)
    graph = replace(graph, train=np.vstack([graph.train, [[12, 0, 12]]]).astype(np.int32))
    [facts] = sample_facts(1, graph, near_negatives=20_000, batch_size=1000, min_batches=1)
    edges = [(h, r, t, x) for h, r, t in graph.train.tolist() if h != t for x in (HEAD, TAIL)]
    rows = zip(facts.triples.numpy(), *facts.negatives[side][1], strict=True)
    for triple, ids, log_weights in rows:
        is_other_edge = defaultdict(list)
        for *fact, column in edges:
            if fact[column] == triple[query_column]:
                neighbor = fact[TAIL - column]
                is_other_edge[neighbor].append((fact[1], column) != (triple[1], query_column))
        expected = [np.mean(is_other_edge.get(entity, 0)) for entity in range(13)]
        np.testing.assert_allclose(np.bincount(ids, np.exp(log_weights), 13), expected, atol=0.1)


def test_shared_negatives_are_all_entities_in_a_small_graph(graph):
    ids, log_weights = sample_facts(1, graph)[0].negatives["head"][0]
    assert ids.numpy().tolist() == list(range(19))
    assert not log_weights.numpy().any()


def test_text_relation_is_uniform_over_the_training_relations_of_its_pair(graph, corpus):
    [batch] = sample_batches(1, graph, corpus, text_batch_size=40_000, text_both_ways=False)
    counts_by_pair = defaultdict(Counter)
    for head, relation, tail in batch["text"].triples.numpy().tolist():
        counts_by_pair[head, tail][relation] += 1
    expected_pairs = set(zip(corpus.triples.heads, corpus.triples.tails, strict=True))
    assert counts_by_pair.keys() == expected_pairs
    assert any(len(counts) > 1 for counts in counts_by_pair.values())
    for pair, counts in counts_by_pair.items():
        assert counts.keys() == ({r for h, r, t in graph.train if (h, t) == pair} or {-1})
        assert min(counts.values()) > 0.65 * max(counts.values())


def test_blocks_have_one_relation_and_cover_train(graph):
    epochs = [sample_facts(7, graph, first_epoch=x, block_size=8, recipe="thesis") for x in (0, 1)]
    for epoch in epochs:
        triples = np.concatenate([facts.triples for facts in epoch])
        weights = np.concatenate([facts.weights for facts in epoch])
        negatives = np.concatenate([facts.negatives["relation"][0].ids for facts in epoch])
        assert not np.ptp(triples[:, 1].reshape(-1, 8), axis=1).any()
        assert not np.ptp(negatives.reshape(-1, 8), axis=1).any()
        block_count = sum(-(-np.bincount(graph.train[:, 1]) // 8))
        unpadded = triples[: 8 * block_count][weights[: 8 * block_count] == 1]
        assert sorted(unpadded.tolist()) == sorted(graph.train.tolist())
    assert to_set(epochs[0][0].triples[:8]) != to_set(epochs[1][0].triples[:8])


def test_negative_relation_of_a_block_is_masked_where_it_forms_a_fact(graph):
    train = to_set(graph.train)
    for facts in sample_facts(7, graph, block_size=8, recipe="thesis"):
        heads, _, tails = facts.triples.numpy().T
        ids, log_weights = facts.negatives["relation"][0]
        is_fact = [x in train for x in zip(heads, ids.numpy()[:, 0], tails, strict=True)]
        assert np.isinf(log_weights[:, 0]).tolist() == is_fact


@pytest.mark.parametrize("recipe", [None, "thesis"])
def test_typed_negatives_are_exactly_the_training_tails_of_the_relation(recipe):
    graph = create_random_graph(triple_count=60, entity_count=12)
    [facts] = sample_facts(1, graph, recipe=recipe, negative_types="train", negatives=200)
    ids, log_weights = facts.negatives["tail"][0]
    for row, (h, r, _) in enumerate(facts.triples.numpy()):
        unmasked = np.broadcast_to(ids, log_weights.shape)[row][np.isfinite(log_weights[row])]
        answers = {t for *query, t in graph.train if query == [h, r]} if recipe else set()
        assert set(unmasked) == set(graph.train[graph.train[:, 1] == r, 2]) - answers


@pytest.mark.parametrize(("text_counts", "odds"), [("none", 1), ("log", 3), ("linear", 7)])
def test_text_counts_weight_the_samples_of_both_directions(graph, corpus, text_counts, odds):
    triples = TextualTriples(*np.array([[1, 3], [2, 4], [0, 0], [1, 7]]), corpus.triples.paths)
    corpus = corpus._replace(triples=triples, token_rows=triples.path_ids)
    [batch] = sample_batches(1, graph, corpus, text_batch_size=20_000, text_counts=text_counts)
    heads = batch["text"].triples.numpy()[:, 0]
    expected = np.array([1, 1, odds, odds]) / (2 + 2 * odds)
    np.testing.assert_allclose(np.bincount(heads)[1:] / 20_000, expected, atol=0.015)
    words = np.array(corpus.tokens.vocabulary)[batch["text"].features["tokens"]]
    assert " ".join(words[heads == 1][0]) == "[XXX] <-nsubj> founded <dobj> [YYY]"
    assert " ".join(words[heads == 2][0]) == "[XXX] <-dobj> founded <nsubj> [YYY]"
