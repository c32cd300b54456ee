"""The source `paths`: the path ranking algorithm (Lao and Cohen 2010)."""

import numpy as np
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression

from kbtext.evidence.context import MultiHopSource
from kbtext.evidence.path_features import PathFeatures, replace_entries
from kbtext.evidence.path_signals import EXTRA_PAIR_COUNT, Aggregator, compute_scaled_log_odds
from kbtext.utils.arrays import Float64Array

_NEGATIVES_PER_FACT = 5


def _fit_regression(features: PathFeatures) -> tuple[Float64Array, float]:
    """Fit a logistic regression on the log of each path's grounding count."""
    matrix, is_fact = features.matrix, features.is_fact
    # Hard negatives are the most informative, so they are sampled more often.
    hardness = np.sqrt(replace_entries(matrix, features.smoothed_confidences).sum(axis=1))
    negative_count = _NEGATIVES_PER_FACT * is_fact.sum() + EXTRA_PAIR_COUNT
    sampling_rates = np.where(is_fact, 1, np.minimum(1, negative_count * hardness / hardness.sum()))
    rows = np.flatnonzero(np.random.default_rng(0).random(len(is_fact)) < sampling_rates)
    # A last row of zeros represents the pairs that no path connects.
    inputs = sparse.vstack(
        [_compute_log_counts(matrix[rows]), sparse.csr_array((1, matrix.shape[1]))], "csr"
    )
    labels = np.append(is_fact[rows], False)
    sample_weights = np.append(1 / sampling_rates[rows], negative_count / 10)
    model = LogisticRegression(solver="newton-cg", tol=1e-5).fit(inputs, labels, sample_weights)
    return model.coef_[0], float(model.intercept_[0])


def _apply_regression(
    matrix: sparse.csr_array, weights: Float64Array, intercept: float
) -> tuple[Float64Array, sparse.csr_array]:
    log_counts = _compute_log_counts(matrix)
    probabilities = special.expit(log_counts @ weights + intercept)
    return compute_scaled_log_odds(probabilities), log_counts * weights


def _compute_log_counts(matrix: sparse.csr_array) -> sparse.csr_array:
    return matrix.log1p() / np.log(2)


REGRESSION = Aggregator(_fit_regression, _apply_regression)
compute_path_signals = MultiHopSource("paths", REGRESSION)
