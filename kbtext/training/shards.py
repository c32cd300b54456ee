"""Training with the entity table split over the workers. Each owns a range of ids.

All workers call each function here in the same order, because they communicate.
"""

import secrets
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import tensorflow as tf

from kbtext.data.graph import Graph
from kbtext.embeddings.representation import Embeddings, EntityRepresentation
from kbtext.embeddings.row_tape import FetchedRows
from kbtext.errors import InvalidArgumentError
from kbtext.ranking.backend import RankingBackend
from kbtext.ranking.sharded_ranker import LocalShard, ShardedRanker
from kbtext.storage.checkpoint import Checkpoint
from kbtext.storage.shard_files import ShardedArray, ShardFile, write_shard
from kbtext.training.examples import Batch
from kbtext.training.replicas import sum_across_replicas
from kbtext.utils.arrays import Float32Array, IntArray
from kbtext.utils.cluster import get_rank


class ShardGroup:
    """The workers of `strategy`, which share a table of `entity_count` rows and its `directory`.

    Attributes:
        ids: The entities that this worker owns.
    """

    def __init__(
        self, strategy: tf.distribute.Strategy, shard_count: int, entity_count: int, directory: Path
    ) -> None:
        if strategy.num_replicas_in_sync != shard_count:
            raise InvalidArgumentError(
                f"shards={shard_count} needs one device for each worker; got "
                f"{strategy.num_replicas_in_sync} in all. Select one with CUDA_VISIBLE_DEVICES"
            )
        if entity_count < shard_count:
            raise InvalidArgumentError(
                f"shards: expected at most the entity count, {entity_count}; got {shard_count}"
            )
        bounds = [entity_count * index // shard_count for index in range(shard_count + 1)]
        self._ranges, self._rank = [range(*pair) for pair in pairwise(bounds)], get_rank()
        self._sum_arrays, self._directory = partial(sum_across_replicas, strategy), directory
        self.ids = self._ranges[self._rank]

    def create_ranker(
        self, backend: RankingBackend, embeddings: Embeddings, graph: Graph
    ) -> ShardedRanker:
        """Create a ranker of all entities, from the `embeddings` of this worker's."""
        shard = LocalShard(embeddings.entities, self.ids.start, self._sum_arrays)
        entities = _DistributedRows(shard, len(graph.entities))
        return ShardedRanker(backend, Embeddings(entities, embeddings.relations), graph, shard)

    def write_shards(self, checkpoint: Checkpoint) -> Checkpoint:
        """Write this worker's `checkpoint` rows, and return one that refers to all workers' files.

        The run still holds its previous checkpoint, until the chief stores the result.
        """

        # A late write must never replace a file of another checkpoint, such as a restored one.
        checkpoint_id = int(self._sum_arrays(np.array(float(secrets.randbits(32)))))

        def write_table(name: str, rows: Float32Array) -> ShardedArray:
            stem = f"{len(checkpoint.history)}-{checkpoint_id:x}-{name.replace('/', '-')}"
            names = [f"{stem}-{ids.start}-{ids.stop}.npy" for ids in self._ranges]
            checksums = np.zeros(len(names))  # A float64 holds a CRC-32 exactly.
            checksums[self._rank] = int(write_shard(self._directory / names[self._rank], rows), 16)
            entries = zip(names, self._ranges, self._sum_arrays(checksums), strict=True)
            files = [ShardFile(x, len(ids), f"{int(total):08x}") for x, ids, total in entries]
            return ShardedArray(self._directory, files, rows.shape[1])

        return checkpoint.map_entity_tables(write_table)


def fetch_batch_rows(
    batch: Batch, fetch_rows: Callable[[tf.Tensor], dict[str, FetchedRows]]
) -> tuple[Batch, dict[str, FetchedRows]]:
    """Fetch the entities of `batch`, and replace each of their ids by its index among those rows.

    XLA cannot compile the exchange between workers, so it precedes the step.
    """
    id_tensors: list[tf.Tensor] = []

    def record_ids(ids: tf.Tensor) -> tf.Tensor:
        id_tensors.append(ids)
        return ids

    _map_entity_ids(batch, record_ids)
    sizes = [ids.shape.num_elements() for ids in id_tensors]
    flat_ids = tf.concat([tf.reshape(ids, [-1]) for ids in id_tensors], axis=0)
    unique_ids, indices = tf.unique(flat_ids, tf.int64)
    padded_ids = tf.pad(unique_ids, [[0, sum(sizes) - tf.size(unique_ids)]])
    parts = iter(tf.split(indices, sizes))
    local_batch = _map_entity_ids(batch, lambda ids: tf.reshape(next(parts), ids.shape))
    return local_batch, fetch_rows(tf.ensure_shape(padded_ids, [sum(sizes)]))


def _map_entity_ids(batch: Batch, function: Callable[[tf.Tensor], tf.Tensor]) -> Batch:
    return {name: examples.map_entity_ids(function) for name, examples in batch.items()}


class _DistributedRows(EntityRepresentation):
    def __init__(self, shard: LocalShard, entity_count: int) -> None:
        self._shard, self._entity_count = shard, entity_count

    @property
    def entity_count(self) -> int:
        return self._entity_count

    def embed(self, ids: IntArray) -> Float32Array:
        rows, first_id, sum_across_workers = self._shard
        is_local = (ids >= first_id) & (ids < first_id + rows.entity_count)
        vectors = rows.embed(np.where(is_local, ids - first_id, 0))
        return sum_across_workers(np.where(is_local[:, None], vectors, 0))
