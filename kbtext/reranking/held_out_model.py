"""A classifier of whether a triple outside the training split is one of the held-out facts.

The held-out facts are its positives, and the negatives are a sample of a far larger pool. Adding
the log of each triple's inverse sampling rate to its logit during training, as in a case-control
study, makes the classifier's own output refer to the whole pool.
"""

import numpy as np
import tensorflow as tf

from kbtext.data.graph import RELATION
from kbtext.ranking.ranker import Ranker
from kbtext.reranking.features import FeatureExtractor
from kbtext.reranking.link_function import apply_link, fit_link, fit_shifts, sum_odds_by_relation
from kbtext.reranking.network import CandidateNetwork
from kbtext.reranking.network_training import NetworkExamples, assign_folds, train_network
from kbtext.reranking.pool_sampling import list_held_out_facts, sample_pool
from kbtext.reranking.query_pool import choose_directions, orient_triples
from kbtext.storage import keys
from kbtext.storage.checkpoint import Weights
from kbtext.utils.arrays import Float32Array, Float64Array, Int32Array, IntArray
from kbtext.utils.threads import map_in_threads

_TRIPLE_CHUNK_SIZE = 1 << 14
_MIN_BATCH_SIZE, _MAX_BATCH_SIZE = 256, 512
_EPOCH_COUNT, _MIN_STEP_COUNT = 3, 400


class HeldOutModel:
    """Applies the `weights` of `fit_held_out_model` to the features of `extractor`.

    Attributes:
        directions: For each relation, the directed id along which its triples are described.
    """

    def __init__(self, extractor: FeatureExtractor, weights: Weights) -> None:
        self.extractor, self._weights, self._network = extractor, weights, CandidateNetwork(weights)
        self.directions = weights[keys.DIRECTIONS].astype(np.int32)

    def compute_log_odds(self, triples: Int32Array) -> Float64Array:
        """Return `log(p / (1 - p))` for the probability `p` that each triple is held out."""
        shifts = self._weights[keys.LOGIT_SHIFTS][triples[:, RELATION]]
        return apply_link(self._compute_logits(triples) + shifts, self._weights[keys.LINK])

    def recalibrate(self, ranker: Ranker, seed: int) -> Weights:
        """Adapt the weights to a graph into which the held-out facts have been merged.

        A denser graph raises the features of true and false triples alike. Each relation's logits
        are therefore shifted until the odds of its retrieved triples have their former sum.

        Args:
            ranker: The first stage on the merged graph.
            seed: The seed of the sample on which the sums are estimated.
        """
        pool = sample_pool(ranker, self.extractor, self.directions, np.random.default_rng(seed))
        pool = pool.select_retrieved_negatives()
        logits, link = self._compute_logits(pool.triples), self._weights[keys.LINK]
        shifts = fit_shifts(logits, link, pool, self._weights[keys.ODDS_SUMS])
        return self._weights | {keys.LOGIT_SHIFTS: shifts}

    def _compute_logits(self, triples: Int32Array) -> Float64Array:
        def compute_chunk(rows: IntArray) -> Float32Array:
            candidates = orient_triples(triples[rows], self.directions)
            features = self.extractor.compute_features(candidates, candidates.targets[:, None])
            return self._network.predict_logits(features, candidates.directed_ids)[:, 0]

        logits, chunks = np.empty(len(triples)), _split_by_relation(triples)
        for rows, values in zip(
            chunks, map_in_threads(compute_chunk, chunks, "Computing probabilities"), strict=True
        ):
            logits[rows] = values
        return logits


def fit_held_out_model(ranker: Ranker, extractor: FeatureExtractor, seed: int) -> Weights:
    """Fit the classifier to the valid and test splits of `extractor.graph`.

    It reads the test labels, so it must not contribute to any test metric.

    Args:
        ranker: The first stage, which must not have been trained on either split.
        extractor: Computes the features.
        seed: The seed of the sampling and of the network.
    """
    directions = choose_directions(extractor.statistics)
    pool = sample_pool(ranker, extractor, directions, np.random.default_rng(seed))
    triples, labels, _, rates = pool
    # On a large graph, the positives are a sample too, and only the ratio of the rates matters.
    rates = rates * (len(list_held_out_facts(extractor.graph)) + 1) / (labels.sum() + 1)

    def compute_features(rows: IntArray) -> Float32Array:
        candidates = orient_triples(triples[rows], directions)
        return extractor.compute_features(candidates, candidates.targets[:, None])

    # The pool is sorted by relation, so the chunks are consecutive.
    features = np.concatenate(map_in_threads(compute_features, _split_by_relation(triples)))
    sources, directed_ids, _ = orient_triples(triples, directions)
    folds = assign_folds(sources, directed_ids)
    # The network starts from the odds among the best candidates, which have the highest rates.
    is_top = rates >= np.median(rates)
    intercept = np.log((labels[is_top].sum() + 1) / (np.sum(~labels[is_top] / rates[is_top]) + 1))
    offsets, targets = np.array([intercept - np.log(rates), labels], np.float32)[..., None]
    batch_size = min(max(len(triples) // 200, _MIN_BATCH_SIZE), _MAX_BATCH_SIZE)
    weights = train_network(
        NetworkExamples(features, directed_ids.astype(np.int32), offsets, targets, folds),
        _compute_logistic_losses,
        directed_id_count=len(extractor.statistics.domain_sizes),
        batch_size=batch_size,
        step_count=max(_MIN_STEP_COUNT, _EPOCH_COUNT * len(triples) // batch_size),
        seed=seed,
    )

    network = CandidateNetwork(weights)
    logits = network.predict_logits(features, directed_ids, folds)[:, 0]
    link = fit_link(logits, intercept, pool._replace(rates=rates))
    rows = pool.is_retrieved & ~labels
    log_odds = apply_link(network.predict_logits(features[rows], directed_ids[rows])[:, 0], link)
    odds_sums = sum_odds_by_relation(log_odds, pool.select_retrieved_negatives(), len(directions))
    return weights | {
        keys.DIRECTIONS: directions.astype(np.int32),
        keys.LINK: link,
        keys.LOGIT_SHIFTS: np.zeros(len(directions), np.float32),
        keys.ODDS_SUMS: odds_sums.astype(np.float32),
    }


def _split_by_relation(triples: Int32Array) -> list[IntArray]:
    order = np.argsort(triples[:, RELATION], kind="stable")
    return [order[i : i + _TRIPLE_CHUNK_SIZE] for i in range(0, len(order), _TRIPLE_CHUNK_SIZE)]


def _compute_logistic_losses(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.nn.softplus(logits) - labels * logits, axis=-1)
