"""Layers that encode a row of tokens as one vector. `registry.ENCODERS` selects among them."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from kbtext.embeddings.weights import RowReader, add_weight, sample_normal
from kbtext.ops.products import apply_linear_map
from kbtext.storage import keys
from kbtext.text.options import TextOptions
from kbtext.text.tokens import PADDING_TOKEN_ID, Tokens
from kbtext.utils.arrays import SparseRows


class SequenceEncoder(keras.layers.Layer):
    """The base class. A subclass takes the arguments of `build_sequence_encoder`.

    Attributes:
        word_table: One vector for each token of the vocabulary.
        output_size: The size of the vectors that `encode_tokens` returns.
    """

    def __init__(
        self,
        tokens: Tokens,
        word_dim: int,
        word_vectors: SparseRows | None,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(name="sequence_encoder")
        self.output_size = word_vectors.values.shape[1] if word_vectors else word_dim
        shape = len(tokens.vocabulary), self.output_size
        values = sample_normal(rng, *shape, scale=0.3, initial_rows=word_vectors)
        self.word_table = add_weight(self, keys.WORDS, values)

    def encode_tokens(self, ids: tf.Tensor, read_rows: RowReader) -> tf.Tensor:
        """Encode `ids` as `(row_count, output_size)`. `read_rows` gathers from `word_table`."""
        raise NotImplementedError


class BagEncoder(SequenceEncoder):
    """The mean of the token vectors: a bag of words (Weston et al. 2013).

    With one token for each path, it is the lookup of universal schema (Riedel et al. 2013).
    """

    def __init__(
        self,
        tokens: Tokens,
        options: TextOptions,
        word_vectors: SparseRows | None,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(tokens, options.filters, word_vectors, rng)

    def encode_tokens(self, ids: tf.Tensor, read_rows: RowReader) -> tf.Tensor:
        mask = tf.cast(ids != PADDING_TOKEN_ID, tf.float32)[..., None]
        return tf.reduce_sum(read_rows(self.word_table, ids) * mask, 1) / tf.reduce_sum(mask, 1)


class ConvolutionEncoder(SequenceEncoder):
    """A convolution, tanh and max pooling.

    It reads a path's words and arcs (Toutanova et al. 2015), or a sentence's words and their
    distances to the two entities (Han et al. 2016).
    """

    def __init__(
        self,
        tokens: Tokens,
        options: TextOptions,
        word_vectors: SparseRows | None,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(tokens, options.word_dim, word_vectors, rng)
        self._window = options.window
        fan_in = self._window * tokens.ids[0, 0].size * self.word_table.shape[1]
        self.output_size = options.filters
        kernel = sample_normal(rng, fan_in, self.output_size, scale=fan_in**-0.5)
        self.kernel = add_weight(self, keys.CONVOLUTION_KERNEL, kernel)
        self.bias = add_weight(self, keys.CONVOLUTION_BIAS, np.zeros(self.output_size, np.float32))

    def encode_tokens(self, ids: tf.Tensor, read_rows: RowReader) -> tf.Tensor:
        if (padding := self._window - ids.shape[1]) > 0:
            ids = tf.pad(ids, [[0, 0], [0, padding], [0, 0]][: ids.shape.rank])
        row_count, width = ids.shape[:2]
        # The position axis comes first, so that windows and pooling read contiguous memory.
        ids = tf.transpose(tf.reshape(ids, [row_count, width, -1]), [1, 0, 2])
        vectors = tf.reshape(read_rows(self.word_table, ids), [width, row_count, -1])
        window_count = width - self._window + 1
        # One matrix product, because XLA's gradient of a convolution is slow on a CPU.
        windows = tf.concat([vectors[i : i + window_count] for i in range(self._window)], axis=-1)
        windows = tf.reshape(windows, [window_count * row_count, -1])
        products = apply_linear_map(windows, self.kernel)
        activations = tf.reshape(products, [window_count, row_count, self.output_size])
        # Mask the windows that end in padding. The first is never masked, however short the row.
        ends_in_token = ids[self._window - 1 :, :, :1] != PADDING_TOKEN_ID
        is_valid = ends_in_token | (_enumerate_positions(activations) == 0)
        # tanh is monotonic, so it can be applied after pooling.
        return tf.tanh(
            _apply_max_pooling(activations + tf.where(is_valid, 0.0, -np.inf)) + self.bias
        )


@tf.custom_gradient
def _apply_max_pooling(values: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    """Reduce axis 0. One position gets the gradient, because dividing it among ties is slow."""
    maxima = tf.reduce_max(values, axis=0)

    def compute_gradient(upstream: tf.Tensor) -> tf.Tensor:
        positions = _enumerate_positions(values)
        argmax = tf.reduce_max(tf.where(values == maxima, positions, 0.0), axis=0)
        return tf.where(positions == argmax, upstream, 0.0)

    return maxima, compute_gradient


def _enumerate_positions(values: tf.Tensor) -> tf.Tensor:
    return tf.range(values.shape[0], dtype=tf.float32)[:, None, None]


def build_sequence_encoder(
    tokens: Tokens, options: TextOptions, word_vectors: SparseRows | None, rng: np.random.Generator
) -> SequenceEncoder:
    """Build the encoder that `options.encoder` names.

    Args:
        tokens: Gives the vocabulary, and the number of ids at each position.
        options: Gives the sizes of the layer.
        word_vectors: Initial vectors for some tokens. Their size applies to all tokens.
        rng: Samples the other initial weights.
    """
    return options.encoder_spec.load()(tokens, options, word_vectors, rng)
