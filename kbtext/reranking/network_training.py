"""Trains a `CandidateNetwork` by cross-validation. Each member holds out one fold."""

from collections.abc import Callable
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from kbtext.reranking.network import FOLD_COUNT, CandidateNetwork
from kbtext.storage.checkpoint import Weights
from kbtext.utils.arrays import Float32Array, IntArray, pack_pairs

_LEARNING_RATE, _WEIGHT_DECAY = 5e-3, 0.1
_VALIDATION_COUNT = 6
_MAX_VALIDATION_ROWS = 100_000


class NetworkExamples(NamedTuple):
    """The training data of a network. An example is a query with one or more candidates.

    Attributes:
        features: Shape `(example_count, candidate_count, feature_count)`.
        directed_ids: Shape `(example_count,)`.
        offsets: Added to the network's output. Shape `(example_count, candidate_count)`.
        labels: 1 for a held-out fact, and otherwise 0, in the same shape.
        folds: The member that must not train on each example, from `assign_folds`.
    """

    features: Float32Array
    directed_ids: IntArray
    offsets: Float32Array
    labels: Float32Array
    folds: IntArray

    def select_rows(self, rows: IntArray) -> NetworkExamples:
        """Return the examples with the indices `rows`."""
        return NetworkExamples._make(column[rows] for column in self)


def assign_folds(sources: IntArray, directed_ids: IntArray) -> IntArray:
    """Return a pseudorandom fold for each query, which depends on that query alone."""
    hashes = pack_pairs(directed_ids, sources).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return ((hashes >> np.uint64(40)) % FOLD_COUNT).astype(np.int32)


def train_network(
    examples: NetworkExamples,
    compute_losses: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    *,
    directed_id_count: int,
    batch_size: int,
    step_count: int,
    seed: int,
) -> Weights:
    """Train a network, and return the weights that had the lowest out-of-fold loss.

    The initial weights, which output 0, compete too. Too few examples therefore change nothing.

    Args:
        examples: The training data.
        compute_losses: Maps labels and logits to one loss for each example, over the last axis.
        directed_id_count: The number of directed relation ids in the graph.
        batch_size: The number of examples in a step.
        step_count: The number of steps. The learning rate falls linearly to 0.
        seed: The seed of the initial weights and of the order of the examples.
    """
    example_counts = np.bincount(examples.directed_ids, minlength=directed_id_count)
    network = CandidateNetwork.create(examples.features, example_counts, seed)
    variables = network.trainable_weights
    schedule = keras.optimizers.schedules.PolynomialDecay(_LEARNING_RATE, step_count, 0.0)
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=_WEIGHT_DECAY, epsilon=1e-5)
    optimizer.build(variables)

    @tf.function(jit_compile=True, autograph=False)
    def run_step(batch: NetworkExamples) -> None:
        is_visible = tf.cast(batch.folds != tf.range(FOLD_COUNT)[:, None], tf.float32)
        with tf.GradientTape() as tape:
            logits = network.call(batch.features, batch.directed_ids) + batch.offsets
            loss = tf.reduce_sum(compute_losses(batch.labels, logits) * is_visible) / batch_size
        gradients = [tf.convert_to_tensor(x) for x in tape.gradient(loss, variables)]
        optimizer.apply(gradients, variables)

    order = np.random.default_rng(seed).permutation(len(examples.folds))
    sample = examples.select_rows(order[: _MAX_VALIDATION_ROWS // examples.labels.shape[1]])

    def validate_weights() -> tuple[float, Weights]:
        logits = network.predict_logits(sample.features, sample.directed_ids, sample.folds)
        loss = float(np.mean(compute_losses(sample.labels, logits + sample.offsets)))
        return loss, network.get_state()

    best = validate_weights()
    for batches in np.array_split(np.resize(order, (step_count, batch_size)), _VALIDATION_COUNT):
        for rows in batches:
            run_step(examples.select_rows(rows))
        best = min(best, validate_weights(), key=lambda result: result[0])
    return best[1]
