"""Fits the weights of signals so that held-out answers rank above negatives.

A signal's weight for a relation is a shared weight plus a penalized offset. The loss is a softmax
over each query's candidate set, since only those candidates affect the top of a ranking.
"""

from collections.abc import Mapping

import numpy as np
from scipy import optimize

from kbtext.data.graph import Graph
from kbtext.evidence.signals import Signal
from kbtext.ranking.ranker import Ranker
from kbtext.reranking.candidate_sets import CandidateSets, retrieve_candidates
from kbtext.utils.arrays import Float32Array, Float64Array

_MIN_TRIPLE_COUNT, _MAX_TRIPLE_COUNT = 2000, 50_000
_MAX_SCORE_COUNT = 1_000_000_000  # Triples × entities, which bounds the time on a large graph.
_FOLD_COUNT = 3
# L2 penalties, relative to the summed loss. The small ones only keep separable problems finite.
_OFFSET_PENALTY = 0.5
_SHARED_WEIGHT_PENALTY = 1e-3
_LOG_SCALE_PENALTY = 1e-3
# A few queries are often separable, so below this count those two penalties grow.
_SMALL_QUERY_COUNT, _SMALL_SAMPLE_PENALTY = 100, 0.5


def fit_evidence_weights(
    signals: Mapping[str, Signal], ranker: Ranker, graph: Graph
) -> tuple[Float32Array, float]:
    """Fit the weights of `signals` on `graph.valid`. The test split does not affect them.

    Args:
        signals: The signals by name.
        ranker: Gives the embedding scores, without evidence.
        graph: Its validation split must be unseen by `signals` and by `ranker`.

    Returns:
        Weights of shape `(signal_count, relation_count)` in units of the embedding score, and the
        cross-validated MRR.
    """
    valid = graph.select_valid_for_fitting()
    limit = np.clip(_MAX_SCORE_COUNT // len(graph.entities), _MIN_TRIPLE_COUNT, _MAX_TRIPLE_COUNT)
    triples = np.random.default_rng(0).permutation(valid)[:limit]
    candidates = retrieve_candidates(list(signals.values()), ranker, graph, triples)

    shape, folds = (len(signals), len(graph.relations)), candidates.triple_indices % _FOLD_COUNT
    ranks = []
    for fold in np.unique(folds):
        fold_weights = _fit_weights(candidates.select_rows(folds != fold), shape)
        held_out = candidates.select_rows((folds == fold) & ~candidates.is_test_fact)
        ranks.append(_compute_ranks(held_out, fold_weights))
    weights = _fit_weights(candidates, shape)[1:].reshape(shape).astype(np.float32)
    return weights, float(np.mean(1 / np.concatenate(ranks)))


def _fit_weights(candidates: CandidateSets, shape: tuple[int, int]) -> Float64Array:
    """Return one weight for each feature, scaled so that the embedding score has weight 1."""
    if not candidates.is_retrieved.any():
        return np.eye(1, candidates.features.shape[1])[0]
    candidates = candidates.select_rows(candidates.is_retrieved)
    features, is_answer = candidates.features, candidates.is_answer
    starts, sizes = candidates.find_query_ranges()
    scores = features[:, [0]].toarray().ravel()
    deviation = np.std(scores - np.repeat(np.add.reduceat(scores, starts) / sizes, sizes)) or 1
    signal_count, relation_count = shape

    # The parameters: the log of the embedding score's weight, the shared weights, the offsets.
    def compute_weights(parameters: Float64Array) -> Float64Array:
        shared_weights = parameters[1 : 1 + signal_count, None]
        offsets = parameters[1 + signal_count :].reshape(shape)
        return np.append(np.exp(parameters[0]) / deviation, shared_weights + offsets)

    prior = _SMALL_SAMPLE_PENALTY * max(0, 1 - len(starts) / _SMALL_QUERY_COUNT)
    penalties = np.repeat(
        [_LOG_SCALE_PENALTY + prior, _SHARED_WEIGHT_PENALTY + prior, _OFFSET_PENALTY],
        [1, signal_count, signal_count * relation_count],
    )

    # Scaling each parameter by its approximate curvature saves most of the iterations.
    squared_norms = features[is_answer].power(2).sum(axis=0)[1:].reshape(shape)
    curvatures = np.concatenate([[len(starts)], squared_norms.sum(axis=1), squared_norms.ravel()])
    scales = (curvatures / 10 + 1) ** -0.5

    def compute_loss_and_gradient(scaled_parameters: Float64Array) -> tuple[float, Float64Array]:
        parameters = scaled_parameters * scales
        weights = compute_weights(parameters)
        logits = features @ weights
        logits -= np.repeat(np.maximum.reduceat(logits, starts), sizes)
        exponentials = np.exp(logits)
        normalizers = np.add.reduceat(exponentials, starts)
        loss = np.log(normalizers).sum() - logits[is_answer].sum()
        weight_gradient = (exponentials / np.repeat(normalizers, sizes) - is_answer) @ features
        offset_gradient = weight_gradient[1:]
        shared_gradient = offset_gradient.reshape(shape).sum(axis=1)
        gradient = np.concatenate(
            [weight_gradient[:1] * weights[0], shared_gradient, offset_gradient]
        )
        return loss + penalties @ parameters**2, (gradient + 2 * penalties * parameters) * scales

    result = optimize.minimize(
        compute_loss_and_gradient,
        np.zeros(len(penalties)),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": 200, "ftol": 1e-5},
    )
    weights = compute_weights(result.x * scales)
    return weights / weights[0]


def _compute_ranks(candidates: CandidateSets, weights: Float64Array) -> Float64Array:
    """Rank each answer within its candidate set. The rank is infinite if it was not retrieved."""
    starts, sizes = candidates.find_query_ranges()
    scores = candidates.features @ weights
    answer_scores = np.repeat(scores[candidates.is_answer], sizes)
    ranks = np.add.reduceat((scores > answer_scores) + (scores == answer_scores) / 2, starts) + 0.5
    return np.where(candidates.is_retrieved[starts], ranks, np.inf)
