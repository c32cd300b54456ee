"""Similarities of two vectors along the last axis. Higher is better, so distances are negated."""

import tensorflow as tf

from kbtext.ops.constants import EPSILON
from kbtext.ops.products import compute_dot
from kbtext.scorers.operators import compute_squared_moduli


def safe_sqrt(squares: tf.Tensor) -> tf.Tensor:
    """Compute a square root with a finite gradient, even where `squares` rounded to 0 or below."""
    return tf.sqrt(tf.maximum(squares, EPSILON))


def compare_l1(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    return -tf.reduce_sum(tf.abs(left - right), axis=-1)


def compare_l2(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    return -safe_sqrt(tf.reduce_sum(tf.square(left - right), axis=-1))


def compare_complex_l1(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    return -tf.reduce_sum(safe_sqrt(compute_squared_moduli(left - right)), axis=-1)


COMPARISONS = {
    "dot": compute_dot,
    "l1": compare_l1,
    "l2": compare_l2,
    "complex_l1": compare_complex_l1,
}
