"""Encodes a text as the parameters of a relation, so that any scorer can score textual triples."""

from functools import reduce
from itertools import pairwise

import keras
import numpy as np
import tensorflow as tf

from kbtext.embeddings.weights import RowReader, add_weight, gather_rows, sample_normal
from kbtext.ops.products import apply_linear_map
from kbtext.scorers.base import Parameters, Scorer
from kbtext.scorers.composites import Reciprocal
from kbtext.storage import keys
from kbtext.text.options import TextOptions
from kbtext.text.sequence_encoders import build_sequence_encoder
from kbtext.text.tokens import Tokens
from kbtext.utils.arrays import SparseRows


class RelationEncoder(keras.layers.Layer):
    """A sequence encoder, followed by a linear projection to each parameter of a relation.

    Args:
        tokens: Gives the vocabulary.
        scorer: Gives the shapes of a relation's parameters.
        options: Selects the sequence encoder, its sizes and its initialization.
        word_vectors: Initial vectors for some tokens.
    """

    def __init__(
        self,
        tokens: Tokens,
        scorer: Scorer,
        options: TextOptions,
        word_vectors: SparseRows | None = None,
    ) -> None:
        super().__init__(name="encoder")
        rng = np.random.default_rng([options.seed, 0, 2])
        self.sequence_encoder = build_sequence_encoder(tokens, options, word_vectors, rng)
        self._reverse_rows = tokens.reverse_rows
        self._is_reciprocal = isinstance(scorer, Reciprocal)
        forward_scorer = scorer.inner if isinstance(scorer, Reciprocal) else scorer
        self._get_shapes = forward_scorer.shapes

        self.projections, self.biases = [], []
        for index, identity in enumerate(tf.nest.flatten(forward_scorer.create_identity())):
            size = identity.shape.num_elements()
            # A matrix is a weighted sum of a few bases, as a full projection would be too large.
            hidden_sizes = [options.bases] if identity.shape.rank > 1 else []
            layer_sizes = [self.sequence_encoder.output_size, *hidden_sizes, size]
            kernels = []
            for layer_index, (fan_in, fan_out) in enumerate(pairwise(layer_sizes)):
                name = keys.ENCODER_PROJECTION.format(
                    parameter_index=index, layer_index=layer_index
                )
                kernel = sample_normal(rng, fan_in, fan_out, scale=0.1 / fan_in**0.5)
                kernels.append(add_weight(self, name, kernel))
            self.projections.append(kernels)
            bias = sample_normal(rng, size, scale=options.init_scale)
            bias += options.init_identity * np.ravel(identity)
            self.biases.append(
                add_weight(self, keys.ENCODER_BIAS.format(parameter_index=index), bias)
            )
        self.built = True

    @property
    def dense_weights(self) -> list[keras.Variable]:
        """All weights but the word table, of which a batch reads only some rows."""
        return [weight for weight in self.weights if weight is not self.sequence_encoder.word_table]

    def call(self, ids: tf.Tensor) -> Parameters:
        return self.encode_tokens(ids, gather_rows)

    def encode_tokens(self, ids: tf.Tensor, read_rows: RowReader) -> Parameters:
        """Return the parameters of one relation for each row of `ids`.

        `read_rows` gathers from the word table. For a reciprocal scorer, the reversed row gives the
        parameters of the inverse relation.
        """
        if not self._is_reciprocal:
            return self._encode_direction(ids, read_rows)
        inverse = self._encode_direction(self._reverse_rows(ids), read_rows)
        return {"forward": self._encode_direction(ids, read_rows), "inverse": inverse}

    def _encode_direction(self, ids: tf.Tensor, read_rows: RowReader) -> Parameters:
        features, shapes = self.sequence_encoder.encode_tokens(ids, read_rows), self._get_shapes()
        layers = zip(self.projections, self.biases, tf.nest.flatten(shapes), strict=True)
        parameters = [
            tf.reshape(reduce(apply_linear_map, kernels, features) + bias, [ids.shape[0], *shape])
            for kernels, bias, shape in layers
        ]
        return tf.nest.pack_sequence_as(shapes, parameters)
