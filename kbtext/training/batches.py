"""The tf.data pipeline. A batch depends on the seed and the step alone, so resuming is exact."""

import tensorflow as tf

from kbtext.training.examples import Batch
from kbtext.training.model import JointModel
from kbtext.training.samplers.epoch_order import EpochOrder, decode_indices
from kbtext.training.samplers.negatives import CorruptingSampler, SharedSampler
from kbtext.training.samplers.seeds import iterate_step_seeds
from kbtext.training.terms.base import StepContext


def create_batches(model: JointModel, *, first_epoch: int = 0) -> tf.data.Dataset:
    """Return an infinite dataset of equally sized batches for the objective of `model`.

    Args:
        model: Provides the graph, the settings and the objective terms.
        first_epoch: The number of epochs to skip.

    Raises:
        InvalidArgumentError: If the graph has no examples for an enabled term.
    """
    graph, settings = model.graph, model.settings
    with tf.device("CPU"):
        train = tf.constant(graph.train)
        epoch_order = EpochOrder(graph, settings)
        sampler_class = SharedSampler if settings.shared_negatives else CorruptingSampler
        negative_sampler = sampler_class(graph, settings, train)
        samplers = {term.name: term.create_sampler() for term in model.objective.terms}

    @tf.autograph.experimental.do_not_convert
    def shuffle_epoch(epoch: tf.Tensor) -> tf.data.Dataset:
        return tf.data.Dataset.from_tensor_slices(epoch_order.sample_indices(epoch))

    @tf.autograph.experimental.do_not_convert
    def sample_batch(step: tf.Tensor, encoded_indices: tf.Tensor) -> Batch:
        indices, weights = decode_indices(encoded_indices)
        triples = tf.cast(tf.gather(train, indices), tf.int64)
        seeds = iterate_step_seeds(settings.seed, step)
        context = StepContext(triples, indices, weights, seeds, negative_sampler)
        return {name: sample_examples(context) for name, sample_examples in samplers.items()}

    steps = tf.data.Dataset.counter(first_epoch).flat_map(shuffle_epoch)
    # A distribution strategy keeps shapes static only if the dataset is known to be infinite.
    steps = steps.apply(tf.data.experimental.assert_cardinality(tf.data.INFINITE_CARDINALITY))
    return steps.enumerate(first_epoch * model.steps_per_epoch).map(sample_batch)
