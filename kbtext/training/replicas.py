"""Data-parallel training. Replicas split each batch, so a step equals that of a single device."""

from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf

from kbtext.embeddings.row_tape import Gradients
from kbtext.errors import InvalidArgumentError
from kbtext.training.examples import Batch, Examples
from kbtext.training.multi_step import stack_batches
from kbtext.utils.cluster import is_chief, is_worker


def create_strategy(device_count: int) -> tf.distribute.Strategy:
    """Return the strategy for TF_CONFIG if it is set, and otherwise for `device_count` devices.

    Call this before TensorFlow runs any operation. Without a GPU, the CPU is divided into
    `device_count` logical devices.

    Raises:
        InvalidArgumentError: If TF_CONFIG is malformed, or `device_count` devices are unavailable.
    """
    if is_worker():
        is_chief()  # Validates TF_CONFIG, for which TensorFlow's own errors are unclear.
        return tf.distribute.MultiWorkerMirroredStrategy()
    if device_count == 1:
        return tf.distribute.get_strategy()
    device_type = "GPU" if tf.config.get_visible_devices("GPU") else "CPU"
    if device_type == "CPU":
        cpu = tf.config.list_physical_devices("CPU")[0]
        configurations = [tf.config.LogicalDeviceConfiguration()] * device_count
        try:
            tf.config.set_logical_device_configuration(cpu, configurations)
        except RuntimeError:
            raise InvalidArgumentError(
                f"devices={device_count}: the CPU cannot be divided after TensorFlow has been "
                "initialized. Train in a new process"
            ) from None
    devices = tf.config.list_logical_devices(device_type)
    if len(devices) < device_count:
        raise InvalidArgumentError(
            f"devices: expected at most {len(devices)}, the number of GPUs; got {device_count}"
        )
    return tf.distribute.MirroredStrategy(devices[:device_count])


def distribute_batches(
    strategy: tf.distribute.Strategy,
    create_dataset: Callable[[], tf.data.Dataset],
    block_sizes: Mapping[str, int],
    steps_per_epoch: int,
) -> tf.data.Dataset | tf.distribute.DistributedDataset:
    """Prefetch the batches of `create_dataset()` in the form that the devices of `strategy` need.

    A single GPU receives batches, a single CPU receives multi-step batches, and each of several
    replicas receives one shard of each batch.

    Args:
        strategy: The strategy that the model was built under.
        create_dataset: Returns the batches, from the start of an epoch.
        block_sizes: The `block_size` of each objective term, by name.
        steps_per_epoch: The number of batches in an epoch.
    """
    replica_count = strategy.num_replicas_in_sync
    if replica_count == 1:
        if gpus := tf.config.list_logical_devices("GPU"):
            # A multi-step loop would make XLA synchronize with the host after every step.
            prefetch_to_gpu = tf.data.experimental.prefetch_to_device(gpus[0].name)
            return create_dataset().prefetch(4).apply(prefetch_to_gpu)
        # The step uses every core, and the small sampling operations are cheapest on one thread.
        options = tf.data.Options()
        options.autotune.enabled = False
        options.threading.private_threadpool_size = options.threading.max_intra_op_parallelism = 1
        return stack_batches(create_dataset(), steps_per_epoch).prefetch(1).with_options(options)

    def create_local_shards(context: tf.distribute.InputContext) -> tf.data.Dataset:
        local_count = replica_count // context.num_input_pipelines
        first_replica = context.input_pipeline_id * local_count

        @tf.autograph.experimental.do_not_convert
        def stack_shards(batch: Batch) -> Batch:
            shards = (
                {
                    name: select_shard(examples, index, replica_count, block_sizes[name])
                    for name, examples in batch.items()
                }
                for index in range(first_replica, first_replica + local_count)
            )
            return tf.nest.map_structure(lambda *tensors: tf.stack(tensors), *shards)

        assert_infinite = tf.data.experimental.assert_cardinality(tf.data.INFINITE_CARDINALITY)
        return create_dataset().prefetch(4).map(stack_shards).unbatch().apply(assert_infinite)

    return strategy.distribute_datasets_from_function(create_local_shards)


def select_shard(examples: Examples, index: int, shard_count: int, block_size: int) -> Examples:
    """Return shard `index` of `shard_count` equally sized shards, each made of whole blocks.

    Where a shard extends past the end of `examples`, it repeats their last block with weight 0.
    """
    example_count = examples.triples.shape[0]
    shard_size = -(-example_count // (block_size * shard_count)) * block_size
    rows = tf.range(index * shard_size, (index + 1) * shard_size)
    is_in_range = rows < example_count
    rows = tf.where(is_in_range, rows, example_count - block_size + rows % block_size)
    return examples._replace(
        triples=tf.gather(examples.triples, rows),
        weights=tf.where(is_in_range, tf.gather(examples.weights, rows), 0.0),
        negatives=tf.nest.map_structure(
            lambda x: x if x.shape.rank == 1 else tf.gather(x, rows), examples.negatives
        ),
        features={name: tf.gather(x, rows) for name, x in examples.features.items()},
    )


def combine_gradients(context: tf.distribute.ReplicaContext, gradients: Gradients) -> Gradients:
    """Concatenate the sparse `gradients` of all replicas, and sum the dense ones."""

    def concatenate_replicas(tensor: tf.Tensor) -> tf.Tensor:
        # `all_gather` loses the static shape, which XLA needs.
        shape = [context.num_replicas_in_sync * tensor.shape[0], *tensor.shape[1:]]
        return tf.ensure_shape(context.all_gather(tensor, axis=0), shape)

    sparse = tf.nest.map_structure(concatenate_replicas, gradients.sparse)
    return Gradients(sparse, context.all_reduce("sum", gradients.dense) if gradients.dense else {})


def average_across_replicas(strategy: tf.distribute.Strategy, value: float) -> float:
    """Return the mean of `value` over the replicas of `strategy`."""
    if strategy.num_replicas_in_sync == 1:
        return value
    return float(sum_across_replicas(strategy, np.array(value))) / strategy.num_replicas_in_sync


def sum_across_replicas(strategy: tf.distribute.Strategy, array: np.ndarray) -> np.ndarray:
    """Return the sum of `array` over the replicas of `strategy`."""
    # `strategy.run` would log a long warning at each call outside a `tf.function`.
    values = strategy.experimental_distribute_values_from_function(lambda _: tf.constant(array))
    return np.asarray(strategy.reduce("sum", values, axis=None))
