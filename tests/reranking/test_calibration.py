from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from kbtext.reranking.calibration import fit_calibration
from tests.reference import create_random_graph


def create_triples(rng, count, label):
    """Return triples of three relations. The head column holds `label`, for the score to read."""
    return np.stack([np.full(count, label), rng.integers(3, size=count), np.zeros(count, int)], 1)


def test_fit_calibration_recovers_the_posterior_of_each_relation():
    """Facts score N(m + 1, 1) and negatives N(m − 1, 1), so the log odds are 2(score − m)."""
    rng, midpoints = np.random.default_rng(0), np.array([-3.0, 0, 1, 0])

    def score_triples(triples):
        return rng.normal(midpoints[triples[:, 1]] + 2 * triples[:, 0] - 1).astype(np.float32)

    graph = replace(create_random_graph(), valid=create_triples(rng, 9000, label=1))
    calibration = fit_calibration(score_triples, graph, create_triples(rng, 18_000, label=0))
    assert calibration.slope == pytest.approx(2, abs=0.1)
    np.testing.assert_allclose(calibration.intercepts[:3], -2 * midpoints[:3], atol=0.3)


@pytest.mark.parametrize("separation", [1, 100])
def test_fit_calibration_reaches_a_stationary_point_of_the_penalized_loss(separation):
    rng = np.random.default_rng(0)
    positives, negatives = create_triples(rng, 300, label=1), create_triples(rng, 300, label=0)

    def score_triples(triples):
        return np.float32(separation * triples[:, 0] + triples[:, 1])

    graph = replace(create_random_graph(), valid=positives)
    calibration = fit_calibration(score_triples, graph, negatives)
    triples = np.vstack([positives, negatives])
    scores, intercepts = score_triples(triples), calibration.intercepts
    probabilities = special.expit(
        calibration.slope * scores.astype(float) + intercepts[triples[:, 1]]
    )
    residuals = probabilities - np.repeat([301 / 302, 1 / 302], 300)
    assert residuals @ scores / scores.std() == pytest.approx(0, abs=1e-4)
    # Relation 3 has no triples, so it takes the shared intercept.
    offsets = intercepts - intercepts[3]
    np.testing.assert_allclose(np.bincount(triples[:, 1], residuals, 4), -offsets, atol=1e-4)


def test_fit_calibration_samples_negatives_outside_train_and_valid():
    graph, calls = create_random_graph(), []

    def score_triples(triples):
        calls.append(triples)
        return np.zeros(len(triples), np.float32)

    calibration = fit_calibration(score_triples, graph, None)
    negatives, facts = calls[0][len(graph.valid) :], np.vstack([graph.train, graph.valid])
    assert len(negatives) == len(graph.valid)
    assert not np.isin(graph.pack_triples(negatives), graph.pack_triples(facts)).any()
    probabilities = calibration.compute_probabilities(graph.test, np.zeros(30))
    np.testing.assert_allclose(probabilities, 0.5, atol=1e-3)
