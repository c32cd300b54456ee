"""Predicts which of the KB's relations a text states, from the text alone."""

from collections.abc import Mapping
from typing import Self

import keras
import numpy as np
import tensorflow as tf

from kbtext.embeddings.weights import RowReader, add_weight, gather_rows, sample_normal
from kbtext.storage import keys
from kbtext.text.options import TextOptions
from kbtext.text.sequence_encoders import build_sequence_encoder
from kbtext.text.tokens import Tokens
from kbtext.utils.arrays import Float32Array, Int32Array, SparseRows


class RelationClassifier(keras.layers.Layer):
    """A sequence encoder, followed by one logit for each relation: g(m, r) in Weston et al. (2013).

    Args:
        tokens: Gives the vocabulary.
        relation_count: The number of classes.
        options: Selects the sequence encoder and its sizes.
        word_vectors: Initial vectors for some tokens.
    """

    def __init__(
        self,
        tokens: Tokens,
        relation_count: int,
        options: TextOptions,
        word_vectors: SparseRows | None = None,
    ) -> None:
        super().__init__(name="relation_classifier")
        rng = np.random.default_rng([options.seed, 0, 3])
        self.sequence_encoder = build_sequence_encoder(tokens, options, word_vectors, rng)
        self._reverse_rows = tokens.reverse_rows
        fan_in = self.sequence_encoder.output_size
        kernel = sample_normal(rng, fan_in, relation_count, scale=0.1 / fan_in**0.5)
        self.kernel = add_weight(self, keys.CLASSIFIER_KERNEL, kernel)
        # The bias starts negative, because most texts state none of the relations.
        bias = np.full(relation_count, -np.log(relation_count), np.float32)
        self.bias = add_weight(self, keys.CLASSIFIER_BIAS, bias)
        self.built = True

    @classmethod
    def from_weights(
        cls, tokens: Tokens, options: TextOptions, weights: Mapping[str, Float32Array]
    ) -> Self:
        """Restore the `weights` from `get_state`. `tokens` must have the training vocabulary."""
        # An empty set of initial rows passes on the size of the stored word vectors.
        word_vectors = SparseRows(np.arange(0), weights[keys.WORDS][:0])
        classifier = cls(tokens, len(weights[keys.CLASSIFIER_BIAS]), options, word_vectors)
        for weight in classifier.weights:
            weight.assign(weights[weight.name])
        return classifier

    @property
    def dense_weights(self) -> list[keras.Variable]:
        """All weights but the word table, of which a batch reads only some rows."""
        return [weight for weight in self.weights if weight is not self.sequence_encoder.word_table]

    def get_state(self) -> dict[str, Float32Array]:
        """Return the weights as arrays, by stored key."""
        return {weight.name: np.asarray(weight) for weight in self.weights}

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return self.compute_logits(ids, gather_rows)

    def compute_logits(self, ids: tf.Tensor, read_rows: RowReader) -> tf.Tensor:
        """Return the logits of `predict_probabilities`. `read_rows` gathers from the word table."""
        directions = ids, self._reverse_rows(ids)
        features = [self.sequence_encoder.encode_tokens(x, read_rows) for x in directions]
        return tf.stack([x @ self.kernel + self.bias for x in features], axis=1)

    def predict_probabilities(self, ids: Int32Array) -> Float32Array:
        """Predict whether each row of token `ids` states each relation.

        Returns:
            Shape `(row_count, 2, relation_count)`: from head to tail, and from tail to head.
        """
        return tf.sigmoid(self(tf.constant(ids, tf.int64))).numpy()
