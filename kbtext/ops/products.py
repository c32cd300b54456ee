"""Products that broadcast over their leading axes without copying either operand along them.

They read static shapes, so a formula written with them for one triple becomes a matrix product when
its queries have shape `(query_count, 1, ...)` and its candidates `(1, candidate_count, ...)`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from string import ascii_uppercase

import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

Pair = tuple[tf.Tensor, tf.Tensor]
"""The operands of a dot product along the last axis, which has not been computed yet."""


def contract_tensors(equation: str, left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """Compute an einsum over the trailing axes, which `equation` names in lower case."""
    inputs, output = equation.split("->")
    operands = list(zip((left, right), inputs.split(","), strict=True))
    leading_shape = tf.broadcast_static_shape(*(x.shape[: -len(axes)] for x, axes in operands))
    leading_axes = ascii_uppercase[: leading_shape.rank]

    squeezed_operands, subscripts = [], []
    for x, axes in operands:
        shape = x.shape[: -len(axes)]
        names = leading_axes[len(leading_axes) - shape.rank :]
        sizes = {name: size for name, size in zip(names, shape, strict=True) if size != 1}
        squeezed_operands.append(tf.reshape(x, [*sizes.values(), *x.shape[shape.rank :]]))
        subscripts.append("".join(sizes) + axes)

    batch_axes = "".join(
        name for name, size in zip(leading_axes, leading_shape, strict=True) if size != 1
    )
    product = tf.einsum(f"{','.join(subscripts)}->{batch_axes}{output}", *squeezed_operands)
    return tf.reshape(product, [*leading_shape, *product.shape[len(batch_axes) :]])


def compute_dot(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """Compute the dot product of `left` and `right` along the last axis."""
    if tf.broadcast_static_shape(left.shape, right.shape) in (left.shape, right.shape):
        return tf.reduce_sum(left * right, axis=-1)
    query_shape, (*outer_shape, candidate_count, dim) = left.shape[:-2], right.shape
    if query_shape.rank and left.shape[-2] == 1 and outer_shape == [1] * query_shape.rank:
        matrices = tf.reshape(left, [-1, dim]), tf.reshape(right, [-1, dim])
        return tf.reshape(_multiply_transposed(*matrices), [*query_shape, candidate_count])
    return contract_tensors("d,d->", left, right)


def apply_linear_map(rows: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
    """Compute `rows @ matrix`, with a gradient that is faster on a CPU than `tf.matmul`'s."""
    return _multiply_transposed(rows, tf.transpose(matrix))


def add_optimization_barrier(x: tf.Tensor) -> tf.Tensor:
    """Return `x`, and prevent XLA from fusing its producer with its consumers."""
    return xla.optimization_barrier(x)[0] if tf.__internal__.get_enclosing_xla_context() else x


def sum_dot_products(pairs: Iterable[Pair]) -> tf.Tensor:
    """Sum the dot products of `pairs`. Pairs with equal leading shapes cost one matrix product."""
    pairs_by_shape = defaultdict(list)
    for pair in pairs:
        left, right = sorted(pair, key=lambda x: x.shape.as_list(), reverse=True)
        pairs_by_shape[tuple(left.shape[:-1]), tuple(right.shape[:-1])].append((left, right))
    first, *rest = (
        compute_dot(*(tf.concat(list(operands), axis=-1) for operands in zip(*group, strict=True)))
        for group in pairs_by_shape.values()
    )
    return sum(rest, first)


@tf.custom_gradient
def _multiply_transposed(
    left: tf.Tensor, right: tf.Tensor
) -> tuple[tf.Tensor, Callable[..., Pair]]:
    """Compute `left @ right.T`."""
    left = add_optimization_barrier(left)  # Otherwise XLA recomputes it for the transpose below.

    def compute_gradients(upstream: tf.Tensor) -> Pair:
        # On a CPU, XLA's product is slow if its left operand is transposed, so the two small
        # arrays are transposed instead.
        transposed_left = add_optimization_barrier(tf.transpose(left))
        transposed_gradient = add_optimization_barrier(transposed_left @ upstream)
        return upstream @ right, tf.transpose(transposed_gradient)

    return tf.matmul(left, right, transpose_b=True), compute_gradients
