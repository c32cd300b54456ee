"""The second ranking stage: a network that reorders the first stage's best candidates."""

from functools import partial

import numpy as np
import tensorflow as tf
from scipy import special

from kbtext.data.graph import SIDES, Side
from kbtext.data.indexes import FilterIndex
from kbtext.ranking.backend import Exclusions
from kbtext.ranking.ranker import Ranker
from kbtext.ranking.second_stage import SecondStage
from kbtext.relation_paths.directed_triples import DirectedTriples
from kbtext.reranking.features import FeatureExtractor
from kbtext.reranking.network import CandidateNetwork
from kbtext.reranking.network_training import NetworkExamples, assign_folds, train_network
from kbtext.storage import keys
from kbtext.storage.checkpoint import Weights
from kbtext.utils.arrays import Float32Array, Int32Array, isin_sorted
from kbtext.utils.lazy import compute_once
from kbtext.utils.threads import map_in_threads

SET_SIZE = 50
_MASKED_LOGIT = -1e4
_MIN_WALK_PROBABILITY = 1e-6
_MAX_QUERY_COUNT = 15_000  # For each side.
_MIN_QUERY_COUNT = 30  # Fewer could improve the out-of-fold loss by chance.
_QUERY_CHUNK_SIZE = 256
_MIN_BATCH_SIZE, _MAX_BATCH_SIZE = 16, 64
_EPOCH_COUNT, _MIN_STEP_COUNT, _MAX_STEP_COUNT = 5, 240, 1200


class Reranker(SecondStage):
    """Adds a learned correction to the first stage's log-probability of each candidate.

    Args:
        extractor: Computes the features. Facts of its training split are not candidates.
        weights: The result of `fit_reranker`.
        out_of_fold: Score each query only with the member that was not fitted to it. This gives
            unbiased metrics on the triples that fitted the reranker.
    """

    def __init__(
        self, extractor: FeatureExtractor, weights: Weights, *, out_of_fold: bool = False
    ) -> None:
        self._sets = _CandidateSets(extractor)
        self.candidate_count = extractor.graph.embedded_entity_count
        self.set_size = min(SET_SIZE, self.candidate_count)
        self._network, self._out_of_fold = CandidateNetwork(weights), out_of_fold
        self._score_scale = float(weights[keys.SCORE_SCALE])

    def find_exclusions(self, queries: Int32Array, target: Side) -> Exclusions:
        return self._sets.find_training_answers(queries, target)

    def rescore(
        self, queries: Int32Array, target: Side, ids: Int32Array, scores: Float32Array
    ) -> Float32Array:
        sources, directed_ids, _ = DirectedTriples.from_triples(queries, target)
        features, offsets = self._sets.describe(queries, target, ids, scores * self._score_scale)
        folds = assign_folds(sources, directed_ids) if self._out_of_fold else None
        return offsets + self._network.predict_logits(features, directed_ids, folds)


def fit_reranker(ranker: Ranker, extractor: FeatureExtractor, seed: int) -> Weights:
    """Fit a reranker to the validation split of `extractor.graph`. The test split is not read.

    Args:
        ranker: The first stage, which must not have been trained on the validation split.
        extractor: Computes the features.
        seed: The seed of the sampling and of the network.

    Returns:
        The weights for `Reranker`, which are empty if the first stage retrieves too few answers.
    """
    graph, sets, rng = extractor.graph, _CandidateSets(extractor), np.random.default_rng(seed)
    facts = graph.select_embedded(graph.valid)
    fact_keys = np.sort(graph.pack_triples(facts))
    retrieved: dict[Side, list[np.ndarray]] = {}
    for side in SIDES:
        query_keys = sets.get_training_index(side).pack_queries(facts)
        first_rows = np.unique(query_keys, return_index=True)[1]
        queries = facts[first_rows[np.sort(rng.permutation(len(first_rows))[:_MAX_QUERY_COUNT])]]
        ids, scores = ranker.find_top_k(
            queries,
            side,
            SET_SIZE,
            candidate_count=graph.embedded_entity_count,
            exclusions=lambda rows: sets.find_training_answers(queries[rows], side),  # noqa: B023
        )
        candidates = DirectedTriples.from_triples(queries, side).replace_targets(ids).to_triples()
        labels = isin_sorted(graph.pack_triples(candidates), fact_keys).reshape(ids.shape)
        labels &= np.isfinite(scores)
        retrieved[side] = [x[labels.any(axis=1)] for x in (queries, ids, scores, labels)]

    _, _, all_scores, all_labels = map(np.concatenate, zip(*retrieved.values(), strict=True))
    if len(all_labels) < _MIN_QUERY_COUNT:
        return {}
    score_scale = _fit_score_scale(all_scores, all_labels.astype(np.float32))

    def build_examples(side: Side, start: int) -> NetworkExamples:
        queries, ids, scores, labels = (
            x[start : start + _QUERY_CHUNK_SIZE] for x in retrieved[side]
        )
        features, offsets = sets.describe(queries, side, ids, scores * score_scale)
        sources, directed_ids, _ = DirectedTriples.from_triples(queries, side)
        folds = assign_folds(sources, directed_ids)
        return NetworkExamples(features, directed_ids, offsets, labels.astype(np.float32), folds)

    chunks = []
    for side in SIDES:
        starts = range(0, len(retrieved[side][0]), _QUERY_CHUNK_SIZE)
        chunks += map_in_threads(partial(build_examples, side), starts)
    batch_size = min(max(len(all_labels) // 16, _MIN_BATCH_SIZE), _MAX_BATCH_SIZE)
    step_count = _EPOCH_COUNT * len(all_labels) // batch_size
    weights = train_network(
        NetworkExamples._make(map(np.concatenate, zip(*chunks, strict=True))),
        _compute_softmax_losses,
        directed_id_count=len(extractor.statistics.domain_sizes),
        batch_size=batch_size,
        step_count=min(max(step_count, _MIN_STEP_COUNT), _MAX_STEP_COUNT),
        seed=seed,
    )
    return weights | {keys.SCORE_SCALE: np.array(score_scale, np.float32)}


class _CandidateSets:
    """What fitting and ranking share: which entities are candidates, and their features."""

    def __init__(self, extractor: FeatureExtractor) -> None:
        self._extractor, graph = extractor, extractor.graph
        self.get_training_index = compute_once(lambda side: FilterIndex(graph, graph.train, side))

    def find_training_answers(self, queries: Int32Array, target: Side) -> Exclusions:
        return self.get_training_index(target).find_answers(queries)

    def describe(
        self, queries: Int32Array, target: Side, ids: Int32Array, logits: Float32Array
    ) -> tuple[Float32Array, Float32Array]:
        """Return the features of the candidates `ids`, and their first-stage log-probabilities."""
        directed = DirectedTriples.from_triples(queries, target)
        features = self._extractor.compute_features(directed, ids)
        log_probabilities = _compute_log_probabilities(logits)
        walks = self._extractor.statistics.compute_walk_probabilities(directed.sources, ids)
        context = np.broadcast_arrays(
            np.maximum(log_probabilities, -20),
            log_probabilities[:, :1],
            np.log1p(np.arange(ids.shape[1])),
            *np.log(walks + _MIN_WALK_PROBABILITY),
        )
        scores = features[..., : self._extractor.score_count]
        parts = features, scores - scores[:, :1], np.stack(context, axis=-1)
        return np.concatenate(parts, axis=-1, dtype=np.float32), log_probabilities


def _compute_log_probabilities(logits: Float32Array) -> Float32Array:
    """Normalize each row. A logit of `-inf` marks a position beyond the query's last candidate."""
    is_candidate = np.isfinite(logits)
    shifted = np.where(is_candidate, logits, 0) - np.where(is_candidate, logits, 0)[:, :1]
    return special.log_softmax(np.where(is_candidate, shifted, _MASKED_LOGIT), axis=1)


def _fit_score_scale(scores: Float32Array, labels: Float32Array) -> float:
    """Find the inverse temperature at which the first stage's scores are the best logits."""
    from scipy import optimize  # Slow to import.

    gaps = scores[:, :1] - scores
    unit = 1 / (float(gaps[np.isfinite(gaps)].mean()) or 1)

    def compute_loss(log_scale: float) -> float:
        logits = _compute_log_probabilities(scores * np.float32(unit * np.exp(log_scale)))
        return float(np.mean(_compute_softmax_losses(labels, logits)))

    result = optimize.minimize_scalar(compute_loss, bounds=(-3, 4), options={"xatol": 0.02})
    return unit * float(np.exp(result.x))


def _compute_softmax_losses(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Set each answer against the candidates that are not answers, as the filtered rank does."""
    negatives = tf.reduce_logsumexp(logits + labels * _MASKED_LOGIT, axis=-1, keepdims=True)
    return tf.reduce_sum(labels * tf.nn.softplus(negatives - logits), axis=-1)
