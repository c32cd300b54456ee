"""Scores triples from the description vectors of their entities alone."""

from typing import Self

import keras
import numpy as np
import tensorflow as tf

from kbtext.embeddings.weights import add_weight, sample_normal
from kbtext.ops.products import apply_linear_map
from kbtext.relation_paths.directed_triples import DirectedTriples
from kbtext.storage import keys
from kbtext.storage.checkpoint import Weights
from kbtext.utils.arrays import Float32Array, IntArray, pack_pairs, unpack_pairs
from kbtext.utils.lazy import compute_once

_QUERY_WIDTH, _CANDIDATE_WIDTH = 512, 256
_INITIAL_SCALE = 15.0  # The inverse temperature of the cosine.
_CHUNK_SIZE = 1 << 12


class RetrieverNetwork(keras.layers.Layer):
    """Two residual perceptrons. A directed relation id modulates the one for queries.

    Inputs are unit vectors. A score is the dot product of the two outputs. `weights` are those of
    `get_state`.
    """

    def __init__(self, weights: Weights) -> None:
        super().__init__(name="retriever_network")
        self._kernels = [add_weight(self, key, weights[key]) for key in keys.RETRIEVER_WEIGHTS]
        self.built = True

    @classmethod
    def create(cls, size: int, directed_id_count: int, seed: int) -> Self:
        """Create a network whose score is the scaled cosine of its inputs, of length `size`."""
        rng = np.random.default_rng(seed)
        arrays = (
            sample_normal(rng, size, _QUERY_WIDTH, scale=size**-0.5),
            np.zeros((_QUERY_WIDTH, size), np.float32),
            sample_normal(rng, size, _CANDIDATE_WIDTH, scale=size**-0.5),
            np.zeros((_CANDIDATE_WIDTH, size), np.float32),
            np.zeros((directed_id_count, 2 * _QUERY_WIDTH + 2 * size + 1), np.float32),
        )
        return cls(dict(zip(keys.RETRIEVER_WEIGHTS, arrays, strict=True)))

    def embed_queries(self, vectors: tf.Tensor, directed_ids: tf.Tensor) -> tf.Tensor:
        """Map the `vectors` of source entities, of shape `(n, size)`, to the same shape."""
        first, second, _, _, by_relation = (x.value for x in self._kernels)
        size, width = first.shape
        # The optimizer's steps suit the kernels, and these need larger ones.
        modulation = 10 * tf.gather(by_relation, directed_ids)
        gate, bias, diagonal, shift, log_scale = tf.split(
            modulation, [width, width, size, size, 1], axis=1
        )
        inputs = vectors * size**0.5
        hidden = tf.nn.relu(apply_linear_map(inputs, first) * (1 + gate) + bias)
        outputs = inputs * (1 + diagonal) + shift + apply_linear_map(hidden, second)
        return tf.math.l2_normalize(outputs, axis=1) * (_INITIAL_SCALE * tf.exp(log_scale))

    def embed_candidates(self, vectors: tf.Tensor) -> tf.Tensor:
        """Map the `vectors` of target entities, of shape `(n, size)`, to unit vectors."""
        _, _, first, second, _ = (x.value for x in self._kernels)
        inputs = vectors * first.shape[0] ** 0.5
        hidden = tf.nn.relu(apply_linear_map(inputs, first))
        return tf.math.l2_normalize(inputs + apply_linear_map(hidden, second), axis=1)

    def get_state(self) -> Weights:
        """Return a copy of the weights, by stored key."""
        return {weight.name: weight.numpy() for weight in self._kernels}


class DescriptionRetriever:
    """Applies trained `weights`, which include the description vectors. It is thread-safe.

    Attributes:
        vectors: A unit vector for each entity, or zeros if it has no text.
        get_candidates: Returns the network's output for every entity as a candidate.
    """

    def __init__(self, weights: Weights) -> None:
        self.vectors = weights[keys.DESCRIPTION_VECTORS].astype(np.float32)
        self._network = RetrieverNetwork(weights)
        self.get_candidates = compute_once(self._embed_candidates)

    def embed_queries(self, sources: IntArray, directed_ids: IntArray) -> Float32Array:
        """Return a vector for each query, to be multiplied with `get_candidates()`."""
        query_keys, rows = np.unique(pack_pairs(directed_ids, sources), return_inverse=True)
        directed_ids, sources = unpack_pairs(query_keys)
        outputs = self._network.embed_queries(tf.constant(self.vectors[sources]), directed_ids)
        return np.asarray(outputs)[rows]

    def score_triples(self, triples: DirectedTriples) -> Float32Array:
        """Return the unnormalized log-probability of each target, given its query."""
        scores = np.empty(len(triples.sources), np.float32)
        for start in range(0, len(scores), _CHUNK_SIZE):
            sources, directed_ids, targets = (x[start : start + _CHUNK_SIZE] for x in triples)
            factors = self.embed_queries(sources, directed_ids), self.get_candidates()[targets]
            scores[start : start + _CHUNK_SIZE] = np.einsum("ij,ij->i", *factors)
        return scores

    def _embed_candidates(self) -> Float32Array:
        chunks = np.split(self.vectors, range(_CHUNK_SIZE, len(self.vectors), _CHUNK_SIZE))
        return np.concatenate([self._network.embed_candidates(tf.constant(x)) for x in chunks])


def standardize_vectors(vectors: Float32Array, mean: Float32Array) -> Float32Array:
    """Center the non-zero rows of `vectors` by `mean` and normalize them, in half precision."""
    centered = (vectors - mean) * vectors.any(axis=1, keepdims=True)
    norms = np.linalg.norm(centered, axis=1, keepdims=True)
    return (centered / np.maximum(norms, 1e-6)).astype(np.float16)
