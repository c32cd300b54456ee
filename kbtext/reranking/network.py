"""The small network behind both the reranker and the probability model."""

from typing import Self

import keras
import numpy as np
import tensorflow as tf

from kbtext.embeddings.weights import add_weight, sample_normal
from kbtext.storage import keys
from kbtext.storage.checkpoint import Weights
from kbtext.utils.arrays import Float32Array, IntArray

FOLD_COUNT = 3
_HIDDEN_SIZE = 48
_MAX_RELATION_ROW_COUNT = 3000  # Each step updates every row.
_CHUNK_ROW_COUNT = 1 << 12
_MAX_STANDARD_SCORE = 8.0  # Limits extrapolation to inputs unlike those of training.


class CandidateNetwork(keras.layers.Layer):
    """An ensemble of perceptrons with two hidden layers, one for each cross-validation fold.

    Each has a bias, a gate and a linear term for every directed relation id, which are added to
    shared ones. `weights` are those of `get_state`.
    """

    def __init__(self, weights: Weights) -> None:
        super().__init__(name="candidate_network")
        self._standardization = {key: weights[key] for key in keys.NETWORK_STANDARDIZATION}
        self._kernels = [add_weight(self, key, weights[key]) for key in keys.NETWORK_WEIGHTS]
        # With very many relations, the rare ones share a row.
        self._relation_rows = {key: x for key, x in weights.items() if key == keys.RELATION_ROWS}
        self.built = True
        feature_count = weights[keys.NETWORK_STANDARDIZATION[0]].size
        signature = tf.TensorSpec([None, None, feature_count]), tf.TensorSpec([None], tf.int32)
        self._predict = tf.function(self.call, autograph=False).get_concrete_function(*signature)

    @classmethod
    def create(cls, features: Float32Array, example_counts: IntArray, seed: int) -> Self:
        """Create a network that standardizes its input by `features`, and outputs 0.

        `example_counts` has the number of training examples of each directed id.
        """
        row_count = min(len(example_counts), _MAX_RELATION_ROW_COUNT)
        rng, rows = np.random.default_rng(seed), features.reshape(-1, features.shape[-1])
        width, size = rows.shape[1], _HIDDEN_SIZE
        deviations = rows.std(axis=0, dtype=np.float64)
        arrays: tuple[np.ndarray, ...] = (
            rows.mean(axis=0, dtype=np.float64),
            (deviations > 1e-6) / np.maximum(deviations, 1e-6),
            sample_normal(rng, FOLD_COUNT, width, size, scale=width**-0.5),
            sample_normal(rng, FOLD_COUNT, size, size, scale=size**-0.5),
            np.zeros((FOLD_COUNT, 1, 4 * size + 1 + width)),
            np.zeros((row_count, FOLD_COUNT, 2 * size + 1 + width)),
        )
        names = keys.NETWORK_STANDARDIZATION + keys.NETWORK_WEIGHTS
        weights = dict(zip(names, arrays, strict=True))
        if row_count < len(example_counts):
            ranks = np.argsort(np.argsort(-example_counts, kind="stable"))
            weights[keys.RELATION_ROWS] = np.minimum(ranks, row_count - 1)
        return cls({key: x.astype(np.float32) for key, x in weights.items()})

    def call(self, features: tf.Tensor, directed_ids: tf.Tensor) -> tf.Tensor:
        """Score candidates with every member of the ensemble.

        Args:
            features: Shape `(query_count, candidate_count, feature_count)`.
            directed_ids: Shape `(query_count,)`.

        Returns:
            Shape `(FOLD_COUNT, query_count, candidate_count)`.
        """
        (mean, scale), size = self._standardization.values(), _HIDDEN_SIZE
        for rows in self._relation_rows.values():
            directed_ids = tf.gather(rows.astype(np.int32), directed_ids)
        first_kernel, second_kernel, shared, by_relation = (x.value for x in self._kernels)
        second_bias, output_kernel, shared = tf.split(shared[:, None], [size, size, -1], axis=-1)
        conditioned = (
            shared + tf.transpose(tf.gather(by_relation, directed_ids), [1, 0, 2])[:, :, None]
        )
        first_bias, gate, output_bias, linear = tf.split(conditioned, [size, size, 1, -1], axis=-1)

        inputs = (features - mean) * scale
        inputs = tf.clip_by_value(inputs, -_MAX_STANDARD_SCORE, _MAX_STANDARD_SCORE)
        hidden = tf.nn.relu(tf.einsum("qcf,mfh->mqch", inputs, first_kernel) + first_bias)
        hidden = tf.einsum("mqch,mhg->mqcg", hidden * (1 + gate), second_kernel) + second_bias
        outputs = tf.reduce_sum(tf.nn.relu(hidden) * output_kernel, -1) + output_bias[..., 0]
        return outputs + tf.reduce_sum(inputs * linear, -1)

    def predict_logits(
        self, features: Float32Array, directed_ids: IntArray, folds: IntArray | None = None
    ) -> Float32Array:
        """Apply `call` to arrays, and return shape `(query_count, candidate_count)`.

        The result is the mean of the members, or the output of each query's member in `folds`.
        """
        size, ids = max(1, _CHUNK_ROW_COUNT // features.shape[1]), directed_ids.astype(np.int32)
        chunks = (slice(start, start + size) for start in range(0, max(len(ids), 1), size))
        members = np.concatenate(
            [self._predict(tf.constant(features[x]), tf.constant(ids[x])) for x in chunks], axis=1
        )
        return members.mean(axis=0) if folds is None else members[folds, np.arange(len(folds))]

    def get_state(self) -> Weights:
        """Return a copy of the weights, by stored key."""
        return (
            self._standardization
            | self._relation_rows
            | {weight.name: weight.numpy() for weight in self._kernels}
        )
