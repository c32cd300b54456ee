"""The contents of a training batch."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from kbtext.data.graph import SIDES, Field
from kbtext.training.samplers.negatives import Negatives

FACT_WEIGHTS = "fact_weights"
"""The key of an optional feature that multiplies each example's loss."""


class Examples(NamedTuple):
    """One objective term's part of a batch, with `n` examples.

    Ids are int64 throughout, because TensorFlow does not place int32 tensors on a GPU.

    Attributes:
        triples: Ids of shape `(n, 3)`. The relation is `NO_RELATION` if the example has none.
        weights: Shape `(n,)`: 1 for an example, and 0 for padding.
        negatives: For each target, one or more sets of negatives, which enter its loss together.
        features: Further inputs of the term, with a first axis of size `n`. Replicas split them.
            Only those whose key is a side may hold entity ids, and they are triples.
        shared: Further inputs that apply to all examples. Every replica receives them whole.
    """

    triples: tf.Tensor
    weights: tf.Tensor
    negatives: dict[Field, tuple[Negatives, ...]]
    features: dict[str, tf.Tensor]
    shared: dict[str, tf.Tensor]

    @property
    def total_weight(self) -> tf.Tensor:
        return tf.reduce_sum(self.weights)

    def map_entity_ids(self, function: Callable[[tf.Tensor], tf.Tensor]) -> Examples:
        """Replace each tensor of entity ids by the result of `function`, in a fixed order."""

        def map_triples(triples: tf.Tensor) -> tf.Tensor:
            heads, relations, tails = tf.unstack(triples, axis=1)
            return tf.stack([function(heads), relations, function(tails)], axis=1)

        negatives, features = dict(self.negatives), dict(self.features)
        for side in SIDES:
            if side in negatives:
                negatives[side] = tuple(x._replace(ids=function(x.ids)) for x in negatives[side])
            if side in features:
                features[side] = map_triples(features[side])
        triples = map_triples(self.triples)
        return self._replace(triples=triples, negatives=negatives, features=features)

    def compute_mean(self, values: tf.Tensor) -> tf.Tensor:
        """Average `values` of shape `(n,)` over the examples that are not padding."""
        if FACT_WEIGHTS in self.features:
            values *= self.features[FACT_WEIGHTS]
        return tf.math.divide_no_nan(tf.reduce_sum(values * self.weights), self.total_weight)


Batch = dict[str, Examples]
"""The examples of each enabled objective term, by the term's name."""
