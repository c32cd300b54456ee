"""Converts the scores of triples to probabilities by Platt scaling."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize, special
from scipy.sparse.linalg import LinearOperator

from kbtext.data.graph import HEAD, RELATION, TAIL, Graph
from kbtext.utils.arrays import Float32Array, Float64Array, Int32Array, isin_sorted

_MAX_POSITIVE_COUNT = 20_000
_OFFSET_PENALTY = 1.0  # The L2 penalty that shrinks each relation's intercept to the shared one.
_MAX_SAMPLING_ATTEMPTS = 10


class Calibration(NamedTuple):
    """The probability of a triple is σ(`slope` × score + `intercepts[relation]`)."""

    slope: float
    intercepts: Float64Array

    def compute_logits(self, triples: Int32Array, scores: Float32Array) -> Float64Array:
        """Return the log odds of `triples`, given one of `scores` for each."""
        return self.slope * scores.astype(float) + self.intercepts[triples[:, RELATION]]

    def compute_probabilities(self, triples: Int32Array, scores: Float32Array) -> Float64Array:
        """Return the probabilities of `triples`, given one of `scores` for each."""
        return special.expit(self.compute_logits(triples, scores))


def fit_calibration(
    score_triples: Callable[[Int32Array], Float32Array], graph: Graph, negatives: Int32Array | None
) -> Calibration:
    """Fit a calibration that gives positives and negatives the same total weight.

    Args:
        score_triples: Maps ids of shape `(triple_count, 3)` to scores of shape `(triple_count,)`.
        graph: Its validation split gives the positives.
        negatives: Triples known to be false. If `None`, the positives are corrupted instead.
    """
    rng = np.random.default_rng(0)
    positives = rng.permutation(graph.valid)[:_MAX_POSITIVE_COUNT]
    if negatives is None:
        negatives = _sample_negatives(positives, graph, rng)
    triples, counts = np.concatenate([positives, negatives]), [len(positives), len(negatives)]
    # Platt's smoothed labels keep the slope finite when the classes are separable.
    labels = np.repeat([1 - 1 / (len(positives) + 2), 1 / (len(negatives) + 2)], counts)
    sample_weights = np.repeat([1, len(positives) / max(len(negatives), 1)], counts)

    scores = score_triples(triples).astype(float)
    mean, deviation = scores.mean(), scores.std() or 1.0
    slope, intercepts = _fit_logistic_regression(
        (scores - mean) / deviation,
        triples[:, RELATION],
        len(graph.relations),
        labels,
        sample_weights,
    )
    return Calibration(slope / deviation, intercepts - slope / deviation * mean)


def _fit_logistic_regression(
    inputs: Float64Array,
    relations: Int32Array,
    relation_count: int,
    labels: Float64Array,
    sample_weights: Float64Array,
) -> tuple[float, Float64Array]:
    """Return one slope, and one intercept for each relation, that minimize the cross-entropy."""
    relations = relations.astype(np.intp)

    def apply_features(parameters: Float64Array) -> Float64Array:
        return parameters[0] * inputs + parameters[1:][relations]

    def apply_transpose(values: Float64Array) -> Float64Array:
        return np.append(np.sum(values * inputs), np.bincount(relations, values, relation_count))

    # At the optimum, the shared intercept is the mean of the relations' intercepts.
    def compute_offsets(parameters: Float64Array) -> Float64Array:
        return np.append(0, parameters[1:] - parameters[1:].mean())

    def compute_loss_and_gradient(parameters: Float64Array) -> tuple[float, Float64Array]:
        logits, offsets = apply_features(parameters), compute_offsets(parameters)
        losses = (1 - labels) * logits - special.log_expit(logits)
        loss = np.sum(sample_weights * losses) + _OFFSET_PENALTY / 2 * np.sum(offsets**2)
        gradient = apply_transpose(sample_weights * (special.expit(logits) - labels))
        return loss, gradient + _OFFSET_PENALTY * offsets

    def compute_hessian(parameters: Float64Array) -> LinearOperator:
        probabilities = special.expit(apply_features(parameters))
        curvatures = sample_weights * probabilities * (1 - probabilities)
        # Without the penalty, only the diagonal and the slope's row and column are nonzero.
        slope_row, diagonal = apply_transpose(curvatures * inputs), apply_transpose(curvatures)[1:]

        def multiply(vector: Float64Array) -> Float64Array:
            intercept_products = slope_row[1:] * vector[0] + diagonal * vector[1:]
            products = np.append(slope_row @ vector, intercept_products)
            return products + _OFFSET_PENALTY * compute_offsets(vector)

        return LinearOperator((len(parameters), len(parameters)), multiply, dtype=float)

    result = optimize.minimize(
        compute_loss_and_gradient,
        np.zeros(1 + relation_count),
        method="Newton-CG",
        jac=True,
        hess=compute_hessian,
        options={"xtol": 1e-8},
    )
    return result.x[0], result.x[1:]


def _sample_negatives(positives: Int32Array, graph: Graph, rng: np.random.Generator) -> Int32Array:
    """Replace each positive's head or tail with that of a training fact of the same relation.

    If that repeatedly gives facts, as for a relation with one tail, any training fact is used.
    """
    train = graph.train[np.argsort(graph.train[:, RELATION], kind="stable")]
    fact_keys = np.sort(graph.pack_triples(np.concatenate([graph.train, graph.valid])))
    negatives = []
    for attempt in range(_MAX_SAMPLING_ATTEMPTS):
        starts = np.searchsorted(train[:, RELATION], positives[:, RELATION], "left")
        ends = np.searchsorted(train[:, RELATION], positives[:, RELATION], "right")
        is_unrestricted = (starts == ends) | (attempt >= _MAX_SAMPLING_ATTEMPTS // 2)
        starts[is_unrestricted], ends[is_unrestricted] = 0, len(train)
        train_rows = rng.integers(starts, ends)
        columns, corrupted = rng.choice([HEAD, TAIL], len(positives)), positives.copy()
        corrupted[np.arange(len(positives)), columns] = train[train_rows, columns]
        is_fact = isin_sorted(graph.pack_triples(corrupted), fact_keys)
        negatives.append(corrupted[~is_fact])
        positives = positives[is_fact]
    return np.concatenate(negatives)
