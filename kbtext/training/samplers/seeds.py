"""Seeds for stateless random operations.

A seed is two int64 words. The first has `settings.seed` in its low 32 bits and a counter in its
high bits, and the second is the step.
"""

from collections.abc import Iterator
from itertools import count

import tensorflow as tf

# The offset between the seeds of a step, since a sampler may advance its seed several times.
_SEED_STRIDE = 64


def advance_seed(seed: tf.Tensor, offset: int = 1) -> tf.Tensor:
    """Return the seed of the same step whose counter is greater by `offset`."""
    return seed + tf.constant([offset << 32, 0], tf.int64)


def iterate_step_seeds(seed: int, step: tf.Tensor) -> Iterator[tf.Tensor]:
    """Yield distinct seeds that depend on `seed` and `step` alone."""
    step_seed = tf.stack([tf.constant(seed, tf.int64), step])
    for index in count(1):
        yield advance_seed(step_seed, index * _SEED_STRIDE)
