"""Grids, on which queries broadcast against candidates, and their evaluation in chunks.

A nest is a tensor, or any `tf.nest` structure of tensors.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from kbtext.ops.loops import map_with_recomputation

_MAX_CHUNK_FLOATS = 1 << 22


def expand_as_rows(nest: Any) -> Any:
    """Reshape each `(n, ...)` tensor of `nest` to `(n, 1, ...)`: the queries of a grid."""
    return tf.nest.map_structure(lambda x: tf.expand_dims(x, 1), nest)


def expand_as_columns(nest: Any) -> Any:
    """Reshape each `(n, ...)` tensor of `nest` to `(1, n, ...)`: the candidates of a grid."""
    return tf.nest.map_structure(lambda x: tf.expand_dims(x, 0), nest)


def count_parameter_sets(parameters: Any) -> int:
    """Count the relations in the nest `parameters`, which is the size of its first axis."""
    return tf.nest.flatten(parameters)[0].shape[0]


def split_into_blocks(rows: tf.Tensor, block_count: int) -> tf.Tensor:
    """Reshape `rows` from `(n, ...)` to `(block_count, n / block_count, ...)`."""
    return tf.reshape(rows, [block_count, rows.shape[0] // block_count, *rows.shape[1:]])


def expand_as_grid(
    query_entities: tf.Tensor, parameters: Any, candidates: tf.Tensor
) -> tuple[Any, Any, Any]:
    """Reshape the arguments to broadcast over `(block_count, block_size, candidate_count)`.

    The queries of one block share one set of `parameters`.
    """
    set_count = count_parameter_sets(parameters)
    # Chunks consist of whole blocks, so each query is a block if all of them share one set.
    block_count = set_count if set_count > 1 else query_entities.shape[0]
    return (
        tf.expand_dims(split_into_blocks(query_entities, block_count), 2),
        expand_as_rows(expand_as_rows(parameters)),
        expand_as_columns(expand_as_columns(candidates)),
    )


def map_in_chunks(
    function: Callable[..., tf.Tensor], *arguments: Any, floats_per_row: int
) -> tf.Tensor:
    """Compute `function(*arguments)` in bounded memory, in the forward and the backward pass.

    Args:
        function: Broadcasts its arguments, and treats the rows of the first axis independently.
        *arguments: Nests whose first axis has either the full row count or size 1.
        floats_per_row: The number of intermediate floats that `function` needs for one row.
    """
    tensors = tf.nest.flatten(arguments)
    row_count = max(x.shape[0] for x in tensors)
    chunk_count = min(row_count, -(-row_count * floats_per_row // _MAX_CHUNK_FLOATS))
    if chunk_count <= 1:
        return function(*arguments)
    chunk_size = -(-row_count // chunk_count)
    chunk_count = -(-row_count // chunk_size)

    # XLA requires chunks of equal size, so the last one is padded with the final row.
    padded_indices = tf.reshape(tf.range(chunk_count * chunk_size), [chunk_count, chunk_size])
    row_indices = tf.minimum(padded_indices, row_count - 1)
    stacks = [tf.gather(x, row_indices) if x.shape[0] > 1 else x[None] for x in tensors]
    results = map_with_recomputation(
        lambda chunk: function(*tf.nest.pack_sequence_as(arguments, chunk)), stacks
    )
    return tf.reshape(results, [chunk_count * chunk_size, *results.shape[2:]])[:row_count]
