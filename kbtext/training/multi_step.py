"""Multi-step batches: consecutive batches that one compiled call trains on.

On a CPU, launching a compiled program takes a sixth of a short step. Sampling several batches at a
time also leaves all cores free during most steps.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from kbtext.training.examples import Batch

# Steps between returns to Python. Returning after every step would add a tenth to a short step.
STEPS_PER_CALL = 20
_MAX_BYTES = 16 << 20


class MultiStepBatch(NamedTuple):
    """`step_count` batches stacked on a first axis, which is padded to a constant length."""

    batches: Batch
    step_count: tf.Tensor

    def get_batch(self, index: tf.Tensor) -> Batch:
        return tf.nest.map_structure(lambda tensor: tensor[index], self.batches)


def split_steps(step_count: int, chunk_size: int) -> list[int]:
    """Split `step_count` into sizes of `chunk_size`, followed by any remainder."""
    return [min(remaining, chunk_size) for remaining in range(step_count, 0, -chunk_size)]


def repeat_steps(step_count: tf.Tensor, run_steps: Callable[[tf.Tensor], tf.Tensor | int]) -> None:
    """Call `run_steps` in a graph loop until `step_count` steps have run.

    It receives the number of completed steps, and returns the number of further steps that it ran.
    """
    tf.while_loop(
        lambda completed: completed < step_count,
        lambda completed: [completed + run_steps(completed)],
        [0],
        parallel_iterations=1,
    )


def stack_batches(batches: tf.data.Dataset, steps_per_epoch: int) -> tf.data.Dataset:
    """Group `batches`, which begin at the start of an epoch, into `MultiStepBatch` elements.

    No element spans two epochs, or two calls of `STEPS_PER_CALL` steps.
    """
    length = _choose_stack_length(batches.element_spec)
    step_counts = tf.data.Dataset.from_tensor_slices(split_steps(steps_per_epoch, length)).repeat()
    padding = tf.nest.map_structure(lambda x: tf.zeros(x.shape, x.dtype), batches.element_spec)
    is_padding = tf.constant([0] * steps_per_epoch + [1] * (-steps_per_epoch % length), tf.int64)
    padded = tf.data.Dataset.choose_from_datasets(
        [batches, tf.data.Dataset.from_tensors(padding).repeat()],
        tf.data.Dataset.from_tensor_slices(is_padding).repeat(),
    )
    stacked = padded.batch(length, drop_remainder=True)
    return tf.data.Dataset.zip(MultiStepBatch(stacked, step_counts))


def _choose_stack_length(batch_spec: Batch) -> int:
    """Return the largest divisor of `STEPS_PER_CALL` whose batches fit in `_MAX_BYTES`, or 1."""
    byte_count = sum(x.shape.num_elements() * x.dtype.size for x in tf.nest.flatten(batch_spec))
    divisors = (n for n in range(1, STEPS_PER_CALL + 1) if STEPS_PER_CALL % n == 0)
    return max((n for n in divisors if n * byte_count <= _MAX_BYTES), default=1)
