"""Fact weights and known negatives, compared with their definitions in NumPy."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import kbtext
from kbtext import registry
from kbtext.data.graph import SIDES
from kbtext.data.training_data import TrainingData
from kbtext.runs.run import Run
from kbtext.training.model import JointModel
from kbtext.training.replicas import select_shard
from tests import reference
from tests.training.helpers import create_model, create_settings, sample_first_batch
from tests.training.test_objective import compute_ranking_loss, compute_triple_loss

SMALL = {"scorer": "distmult", "dim": 4, "slices": 4, "init_scale": 0.5, "dropout": 0, "n3": 0}


@pytest.fixture
def negatives(graph):
    facts = set(map(tuple, graph.concatenate_splits().tolist()))
    triples = [x for x in product(range(19), range(3), range(19)) if x not in facts]
    return np.random.default_rng(0).permutation(np.array(triples, np.int32))[:45]


def test_each_loss_is_multiplied_by_its_normalized_fact_weight(graph):
    weights = 10 * (graph.train[:, 0] % 3).astype(np.float32)
    model = create_model(replace(graph, train_weights=weights), **SMALL, block_size=4)
    batch = sample_first_batch(model)
    facts = batch["knowledge_graph"]
    expected_weights = facts.weights.numpy() * 10 * (facts.triples[:, 0].numpy() % 3)
    scale = expected_weights.sum() / weights.mean() / facts.weights.numpy().sum()
    rows = model.get_state().weights["relations"][facts.triples[:, 1]]
    losses, _ = model.compute_gradients(batch)
    for target in facts.negatives:
        mean = compute_ranking_loss(model, facts._replace(weights=expected_weights), rows, target)
        assert float(losses[f"kb_{target}"]) == pytest.approx(scale * mean, rel=1e-4)


@pytest.mark.parametrize(
    "overrides",
    [
        *({"scorer": name} for name in [*registry.SCORERS.built_in, "transe+bilinear"]),
        *({"loss": name} for name in registry.LOSSES.built_in),
        {"reciprocal": False},
    ],
    ids=str,
)
def test_known_negative_loss_matches_numpy(graph, negatives, overrides):
    settings = create_settings(graph, **SMALL | {"block_size": 2, "evidence": "links"} | overrides)
    model = JointModel(graph, None, settings, known_negatives=negatives)
    batch, weights = sample_first_batch(model), model.get_state().weights
    examples, facts = batch["known_negatives"], graph.train.tolist()

    def compute_score(triple, side):
        head, tail = weights["entities"][triple[::2]]
        return reference.compute_score(settings, head, weights["relations"][triple[1]], tail, side)

    total = 0
    for side, shared in zip(SIDES, (slice(1, 3), slice(0, 2)), strict=True):
        pairs = examples.triples.numpy().tolist(), examples.features[side].numpy().tolist()
        for negative, fact in zip(*pairs, strict=True):
            assert negative in negatives.tolist()
            matches = [x for x in facts if x[shared] == negative[shared]]
            assert fact in (matches or [x for x in facts if x[1] == negative[1]])
            scores = compute_score(fact, side), np.array([compute_score(negative, side)])
            total += compute_triple_loss(settings, *scores, np.ones(1))
    losses, _ = model.compute_gradients(batch)
    assert float(losses["known_negatives"]) == pytest.approx(total / len(pairs[0]), rel=1e-4)
    assert model.objective.loss_weights["known_negatives"] == 45 / 180
    assert select_shard(examples, 1, 2, 2).features["head"].shape == (6, 3)


def test_known_negative_is_not_compared_with_fact_of_weight_zero(graph, negatives):
    graph = replace(graph, train_weights=(graph.train[:, 0] % 2).astype(np.float32))
    model = JointModel(graph, None, create_settings(graph, **SMALL), known_negatives=negatives)
    for facts in sample_first_batch(model)["known_negatives"].features.values():
        assert (facts.numpy()[:, 0] % 2 == 1).all()


def fit_graph(graph, directory, negatives, weights, **settings):
    reference.write_graph(graph, directory)
    lines = "".join(f"e{h}\tr{r}\te{t}\n" for h, r, t in negatives)
    (directory / "train_negatives.tsv").write_text(lines)
    rows = zip(graph.train, weights, strict=True)
    lines = "".join(f"e{h}\tr{r}\te{t}\t{weight}\n" for (h, r, t), weight in rows)
    (directory / "train.tsv").write_text("head\trelation\ttail\tweight\n" + lines)
    # One validation, so that the last weights are kept.
    return kbtext.fit(dataset=directory, dim=16, epochs=20, validate_every=20, **settings)


def get_scores(run, triples):
    rows = run.score_triples([(f"e{h}", f"r{r}", f"e{t}") for h, r, t in triples])
    return np.array([row.score for row in rows])


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [{"scorer": "complex"}, {"scorer": "transe", "loss": "margin"}]
)
def test_training_lowers_known_negatives_and_facts_of_low_weight(
    graph, negatives, tmp_path, settings
):
    def compute_lower_fraction(run, first, second):
        return np.mean(get_scores(run, first)[:, None] < get_scores(run, second))

    # Only the first 22 are known. The others are equally false, and fix the scale of the scores.
    weights = np.resize([1, 0.01], len(graph.train))
    baseline, run = (
        fit_graph(graph, tmp_path, negatives[:22], weights, known_negative_weight=x, **settings)
        for x in (0, 1)
    )
    before, after = (
        compute_lower_fraction(x, negatives[:22], negatives[22:]) for x in (baseline, run)
    )
    assert after > before + 0.05
    assert compute_lower_fraction(run, graph.train[1::2], graph.train[::2]) > 0.65


def test_calibration_uses_negatives_of_train_if_valid_has_none(sample_run):
    run = kbtext.load(sample_run)
    valid = run.graph.valid
    first, second = valid.copy(), valid.copy()
    first[:, 2], second[:, 0] = valid[::-1, 2], valid[::-1, 0]

    def classify(**negatives):
        data = TrainingData(run.graph, negatives=negatives | {"test": first})
        return Run(run.settings, data, run.artifacts).evaluate()["classification"]

    assert classify(train=second) == classify(valid=second) != classify()
    assert classify(train=second, valid=first) == classify(valid=first)
