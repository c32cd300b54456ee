"""Samples the relation paths of a step, from a pool that is built once from train."""

import numpy as np
import tensorflow as tf

from kbtext.config import Settings
from kbtext.data.graph import HEAD, RELATION, TAIL, Graph
from kbtext.errors import InvalidArgumentError
from kbtext.relation_paths.adjacency import RelationAdjacency
from kbtext.relation_paths.neighbor_index import NeighborIndex
from kbtext.relation_paths.paths import PADDING_ID
from kbtext.training.samplers.negatives import NO_RELATION
from kbtext.utils.arrays import IntArray

_WALKS_PER_FACT = 10
_MAX_POOL_SIZE = 4_000_000
_MAX_EDGE_COUNT = 30  # The edges that the search for supporting paths follows from one entity.
_FACT_CHUNK_SIZE = 50_000


class PathPool:
    """Each of `rows` is a triple, followed by the directed ids of a path between its entities."""

    def __init__(self, rows: IntArray, settings: Settings) -> None:
        self._rows, self._batch_size = tf.constant(rows, tf.int32), settings.path_batch_size

    def sample(self, seed: tf.Tensor) -> list[tf.Tensor]:
        """Sample `path_batch_size` triples and their paths, uniformly."""
        row_count = self._rows.shape[0]
        indices = tf.random.stateless_uniform([self._batch_size], seed, 0, row_count, tf.int64)
        return tf.split(tf.cast(tf.gather(self._rows, indices), tf.int64), [3, -1], axis=1)


def build_random_walk_pool(graph: Graph, settings: Settings) -> PathPool:
    """Sample equally many walks of each length from 2 to `path_length` (Guu et al. 2015)."""
    index = NeighborIndex(RelationAdjacency(graph.train, len(graph.entities), allow_cycles=True))
    rng, max_length = np.random.default_rng(settings.seed), settings.path_length
    walk_count = min(_WALKS_PER_FACT * len(graph.train), _MAX_POOL_SIZE) // (max_length - 1)
    rows_by_length = np.full((max_length - 1, walk_count, 3 + max_length), PADDING_ID, np.int32)
    for length, rows in enumerate(rows_by_length, 2):
        walks = index.sample_walks(walk_count, length, rng)
        rows[:, [HEAD, TAIL]], rows[:, RELATION] = walks.entities[:, [0, -1]], NO_RELATION
        rows[:, 3 : 3 + length] = walks.directed_ids
    return PathPool(np.concatenate(rows_by_length), settings)


def build_supporting_pool(graph: Graph, settings: Settings) -> PathPool:
    """For each fact, sample a two-hop path between its entities by probability (Lin et al. 2015).

    Raises:
        InvalidArgumentError: If no fact has such a path.
    """
    adjacency = RelationAdjacency(graph.train, len(graph.entities))
    index, rng = NeighborIndex(adjacency), np.random.default_rng(settings.seed)
    facts = rng.permutation(graph.train)[:_MAX_POOL_SIZE]
    rows = []
    for chunk in np.split(facts, range(_FACT_CHUNK_SIZE, len(facts), _FACT_CHUNK_SIZE)):
        paths = index.find_paths(chunk[:, HEAD], chunk[:, TAIL], 2, _MAX_EDGE_COUNT, rng)
        out_degrees = adjacency.count_out_edges(paths.directed_ids, paths.entities[:, :2])
        # An exponential variate is the smallest of several in proportion to its rate, which here is
        # the path's probability: 1 / the product of its out-degrees.
        order = np.argsort(out_degrees.prod(axis=1) * rng.exponential(size=len(out_degrees)))
        _, first_indices = np.unique(paths.pair_indices[order], return_index=True)
        sampled = paths.select_rows(order[first_indices])
        rows.append(np.column_stack([chunk[sampled.pair_indices], sampled.directed_ids]))
    if not any(map(len, rows)):
        raise InvalidArgumentError(
            f"chain_weight={settings.chain_weight}: no two-hop path links the head and the tail of "
            "any training fact"
        )
    return PathPool(np.concatenate(rows), settings)
