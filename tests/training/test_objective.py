"""Compares the objective with its definition, computed triple by triple in NumPy."""

import numpy as np
import pytest
import tensorflow as tf

from kbtext import registry
from kbtext.data.graph import COLUMN, SIDES
from kbtext.training import objective
from kbtext.training.examples import Examples
from kbtext.training.losses import compute_masked_mean
from kbtext.training.terms.base import ObjectiveTerm
from tests import reference
from tests.training.helpers import create_model, create_settings, sample_first_batch

SCORER_NAMES, LOSS_NAMES = registry.SCORERS.names, registry.LOSSES.names


def create_model_and_batch(graph, corpus, **overrides):
    defaults = {"dim": 4, "init_scale": 0.5, "dropout": 0, "word_dim": 3, "filters": 5, "slices": 4}
    if create_settings(graph, **overrides).block_size > 1:
        defaults["block_size"] = 8
    model = create_model(graph, corpus, **defaults | overrides)
    return model, sample_first_batch(model)


def compute_losses(model, batch):
    losses, _ = model.compute_gradients(batch)
    return {name: float(loss) for name, loss in losses.items()}


def encode_texts(model, batch):
    return reference.pack_rows(model.encoder(batch["text"].features["tokens"]))


def compute_triple_loss(settings, positive, negatives, weights):
    if settings.square_scores:
        positive, negatives = -(positive**2), -(negatives**2)
    mask, scale = weights > 0, settings.logit_scale
    if settings.loss == "softmax":
        return np.log(1 + np.sum(weights * np.exp(scale * (negatives - positive))))
    if settings.loss == "margin":
        return np.mean(mask * np.maximum(0, settings.margin - positive + negatives))
    if settings.loss == "pairwise":
        return np.mean(mask * np.log1p(np.exp(negatives - positive)))
    p, q = (1 / (1 + np.exp(-scale * x - settings.logit_offset)) for x in (positive, negatives))
    if settings.loss == "squared":
        return (1 - p) ** 2 + np.mean(mask * q**2)
    if settings.loss == "logistic":
        return -np.log(p) - np.mean(mask * np.log(1 - q))
    odds = mask * (q / (1 - q)) ** settings.adversarial_temperature
    return -np.log(p) - np.sum(odds / odds.sum() * np.log(1 - q))


def compute_ranking_loss(model, examples, relation_rows, target):
    settings, column, arrays = model.settings, COLUMN[target], model.get_state().weights
    entities, relations = arrays["entities"], arrays["relations"]
    candidates = relations if target == "relation" else entities
    ids, log_weights = (
        np.hstack([np.broadcast_to(x, (len(relation_rows), x.shape[-1])) for x in parts])
        for parts in zip(*examples.negatives[target], strict=True)
    )

    def score_negatives(vectors, negative_ids):
        before, after = vectors[:column], vectors[column + 1 :]
        return [
            reference.compute_score(settings, *before, negative, *after, target)
            for negative in candidates[negative_ids]
        ]

    losses = []
    for i, triple in enumerate(examples.triples.numpy()):
        vectors = [entities[triple[0]], relation_rows[i], entities[triple[2]]]
        positive = reference.compute_score(settings, *vectors, target)
        negatives = score_negatives(vectors, ids[i])
        weights = np.exp(log_weights[i]) * (ids[i] != triple[column])
        if target == "relation" and settings.inverse_negatives:
            negatives += score_negatives(vectors[::-1], ids[i])
            weights = np.append(weights, np.exp(log_weights[i]))
        losses.append(compute_triple_loss(settings, positive, np.array(negatives), weights))
    return np.average(losses, weights=examples.weights)


@pytest.mark.parametrize(
    "overrides",
    [
        *({"scorer": name} for name in [*SCORER_NAMES, "modele+distmult", "transe+bilinear"]),
        *({"loss": name, "adversarial_temperature": 0.5} for name in LOSS_NAMES),
        {"negative_types": "train"},
        *({"near_negatives": 3, "scorer": name} for name in ("complex", "bilinear")),
        *({"inverse_negatives": True, "relation_negatives": count} for count in (2, 3)),
        {"tanh_entities": True},
        {"square_scores": True, "logit_scale": 2},
        *({"scorer": name, "recipe": "thesis", "min_batches": 20} for name in SCORER_NAMES),
        {"negatives": 6, "relation_negatives": 2, "reciprocal": False, "distance": "l1"},
        {"negatives": 6, "loss": "margin"},
        {"negatives": 3, "shared_negatives": False},
    ],
    ids=str,
)
def test_losses_match_numpy(graph, corpus, overrides):
    model, batch = create_model_and_batch(
        graph, corpus, text_weight=0.4, text_mix=0.25, n3=0, relation_l2=0.02, **overrides
    )
    facts, texts = batch["knowledge_graph"], batch["text"]
    relations, encoded = model.get_state().weights["relations"], encode_texts(model, batch)
    rows = relations[facts.triples[:, 1]]
    expected = {
        f"kb_{target}": compute_ranking_loss(model, facts, rows, target)
        for target in facts.negatives
    }
    expected["text_relation"] = sum(compute_ranking_loss(model, texts, encoded, x) for x in SIDES)
    direction_count = 2 if model.settings.reciprocal else 1
    relation_ids = texts.triples.numpy()[:, 1]
    differences = (relations[relation_ids] - encoded).reshape(len(encoded), direction_count, -1)
    distances = np.linalg.norm(differences, axis=2).mean(axis=1)
    expected["text_regularization"] = np.mean(distances * (relation_ids >= 0))
    expected["penalty"] = 0.02 * np.average(np.sum(rows**2, axis=1), weights=facts.weights)
    expected["loss"] = (
        expected["kb_head"]
        + expected["kb_tail"]
        + model.settings.relation_weight * expected.get("kb_relation", 0)
        + 0.4 * (0.25 * expected["text_regularization"] + 0.75 * expected["text_relation"])
        + expected["penalty"]
    )
    losses, gradients = model.compute_gradients(batch)
    assert {name: float(x) for name, x in losses.items()} == pytest.approx(expected, rel=1e-4)
    weights = *model.entities.weights, *model.relations.weights, *model.encoder.weights
    non_empty_names = {weight.name for weight in weights if weight.shape[-1]}
    assert gradients.sparse.keys() | gradients.dense.keys() >= non_empty_names
    model.apply_gradients(gradients)
    assert all(np.isfinite(x).all() for x in tf.nest.flatten(gradients))


def test_margin_regularization_matches_numpy(graph, corpus):
    model, batch = create_model_and_batch(
        graph, corpus, text_regularization="margin", reciprocal=False
    )
    relations, encoded = model.get_state().weights["relations"], encode_texts(model, batch)
    squared_distances = np.sum((encoded[:, None] - relations[:3]) ** 2, axis=2)
    hinges = [
        max(0, 1 + row[relation] - row[negative]) * (0 <= relation != negative)
        for row, relation in zip(
            squared_distances, batch["text"].triples.numpy()[:, 1], strict=True
        )
        for negative in range(3)
    ]
    loss = compute_losses(model, batch)["text_regularization"]
    assert loss == pytest.approx(np.mean(hinges), rel=1e-4)


def test_n3_counts_a_triple_once_for_each_side(graph, corpus):
    model, batch = create_model_and_batch(graph, corpus, scorer="distmult", n3=0.1)
    weights = model.get_state().weights
    entities, relations = (np.sum(abs(weights[x]) ** 3, axis=1) for x in ("entities", "relations"))
    h, r, t = batch["knowledge_graph"].triples.numpy().T
    expected = 0.1 * np.mean(2 * entities[h] + relations[r] + 2 * entities[t])
    assert compute_losses(model, batch)["penalty"] == pytest.approx(expected, rel=1e-5)


def test_text_pull_scales_the_relation_gradient(graph, corpus):
    def compute_relation_gradient(**overrides):
        model, batch = create_model_and_batch(graph, corpus, text_mix=1, **overrides)
        table = model.relations.tables[0]
        total = np.zeros(table.shape)
        for ids, rows in model.compute_gradients(batch)[1].sparse[table.name]:
            np.add.at(total, ids.numpy(), rows)
        return total

    zero, half, full = (compute_relation_gradient(text_pull=x) for x in (0, 0.5, 1))
    with_larger_weight = compute_relation_gradient(text_pull=0, text_weight=5)
    np.testing.assert_allclose(zero, with_larger_weight, atol=1e-6)
    np.testing.assert_allclose(half, (zero + full) / 2, atol=1e-4)
    assert abs(full - zero).max() > 0.01


def test_dropout_depends_only_on_the_batch_seed(graph, corpus):
    model, batch = create_model_and_batch(graph, corpus, dropout=0.5)
    facts = batch["knowledge_graph"]
    reseeded = facts._replace(shared={"dropout_seed": facts.shared["dropout_seed"] + 1})
    batches = batch, batch, batch | {"knowledge_graph": reseeded}
    first, repeated, second = (compute_losses(model, x)["kb_tail"] for x in batches)
    assert first == repeated != second


def test_registered_loss_is_used(graph, monkeypatch):
    def compute_pairwise_loss(positive_scores, negative_scores, log_weights, settings):
        losses = tf.nn.softplus(negative_scores - positive_scores[:, None])
        return compute_masked_mean(losses, log_weights)

    monkeypatch.setattr(registry.LOSSES, "_specs", dict(registry.LOSSES._specs))
    registry.register_loss("pairwise", compute_pairwise_loss)
    model, batch = create_model_and_batch(graph, None, loss="pairwise")
    facts = batch["knowledge_graph"]
    rows = model.get_state().weights["relations"][facts.triples[:, 1]]
    expected = compute_ranking_loss(model, facts, rows, "tail")
    assert float(model.run_optimizer_step(batch)["kb_tail"]) == pytest.approx(expected, rel=1e-4)


class HeadNormTerm(ObjectiveTerm):
    name = "head_norm"

    @property
    def loss_weights(self):
        return {"head_norm": 0.5}

    def create_sampler(self):
        return lambda step: Examples(step.triples, step.weights, {}, {}, {})

    def compute_losses(self, examples, forward):
        norms = tf.norm(forward.embed_entities(examples.triples[:, 0]), axis=1)
        return {"head_norm": examples.compute_mean(norms)}


def test_appended_term_adds_its_loss_and_changes_no_other(graph, corpus, monkeypatch):
    expected = compute_losses(*create_model_and_batch(graph, corpus))
    monkeypatch.setattr(objective, "TERMS", [*objective.TERMS, HeadNormTerm])
    model, batch = create_model_and_batch(graph, corpus)
    heads = model.entities.embed(batch["knowledge_graph"].triples.numpy()[:, 0])
    expected["head_norm"] = np.linalg.norm(heads, axis=1).mean()
    expected["loss"] += 0.5 * expected["head_norm"]
    assert compute_losses(model, batch) == pytest.approx(expected, rel=1e-5)
