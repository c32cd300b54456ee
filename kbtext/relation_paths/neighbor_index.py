"""Individual groundings of relation paths: those between two entities, and random walks."""

from typing import NamedTuple

import numpy as np

from kbtext.relation_paths.adjacency import RelationAdjacency, get_row_indices
from kbtext.relation_paths.directed_ids import invert_direction
from kbtext.utils.arrays import (
    BoolArray,
    Int32Array,
    Int64Array,
    expand_ranges,
    pack_pairs,
    sort_keys,
)


class GroundedPaths(NamedTuple):
    """Relation paths of one length, with the entities that they visit.

    Attributes:
        pair_indices: The index of the entity pair that each path connects.
        directed_ids: The hops, with shape `(path_count, length)`.
        entities: Entity ids of shape `(path_count, length + 1)`.
    """

    pair_indices: Int64Array
    directed_ids: Int64Array
    entities: Int64Array

    def select_rows(self, rows: BoolArray | Int64Array) -> GroundedPaths:
        """Return the paths at `rows`, which is a mask or an array of indices."""
        indices = np.flatnonzero(rows) if rows.dtype == bool else rows
        return GroundedPaths(*(array.take(indices, axis=0) for array in self))  # Faster than [].


class NeighborIndex:
    """The edges of `adjacency`, sorted by source and then by target.

    Attributes:
        pair_keys: The packed source and target of each edge.
        directed_ids: The directed relation id of each edge.
        targets: The entity at which each edge ends.
        starts: The edges of entity `e` are `starts[e]:starts[e + 1]`.
        degrees: The number of edges of each entity.
    """

    def __init__(self, adjacency: RelationAdjacency) -> None:
        self._entity_count = adjacency.entity_count
        order, self.pair_keys = sort_keys(adjacency.pair_keys)
        self.directed_ids, self.targets = adjacency.directed_ids[order], adjacency.targets[order]
        sources = np.arange(self._entity_count + 1)
        first_keys = pack_pairs(sources, np.zeros_like(sources), self._entity_count)
        self.starts = np.searchsorted(self.pair_keys, first_keys)
        self.degrees = np.diff(self.starts)

    def find_paths(
        self,
        heads: Int64Array,
        tails: Int64Array,
        length: int,
        max_edge_count: int,
        rng: np.random.Generator,
    ) -> GroundedPaths:
        """Find paths of `length` hops from `heads[i]` to `tails[i]` that repeat no entity.

        Each hop but the last samples at most `max_edge_count` edges of an entity, using `rng`.
        """
        endpoints = np.stack([heads, tails], axis=1).astype(np.int64)
        # Start at the endpoint with the lower degree: the last hop is a lookup, not an expansion.
        is_reversed = self.degrees[tails] < self.degrees[heads]
        endpoints[is_reversed] = endpoints[is_reversed, ::-1]
        paths = GroundedPaths(np.arange(len(endpoints)), endpoints[:, :0], endpoints[:, :1])
        for _ in range(length - 1):
            paths = self._extend_paths(paths, *self._sample_edges(paths, max_edge_count, rng))
            excluded = np.column_stack([paths.entities[:, :-1], endpoints[paths.pair_indices, 1]])
            paths = paths.select_rows((excluded != paths.entities[:, -1:]).all(axis=1))

        destinations = endpoints[paths.pair_indices, 1]
        keys = pack_pairs(paths.entities[:, -1], destinations, self._entity_count)
        starts = np.searchsorted(self.pair_keys, keys)
        has_edge = self.pair_keys.take(starts, mode="clip") == keys
        ends = np.searchsorted(self.pair_keys, keys[has_edge], "right")
        paths = paths.select_rows(has_edge)
        paths = self._extend_paths(paths, *expand_ranges(starts[has_edge], ends))

        is_reversed = is_reversed[paths.pair_indices]
        paths.directed_ids[is_reversed] = invert_direction(paths.directed_ids[is_reversed, ::-1])
        paths.entities[is_reversed] = paths.entities[is_reversed, ::-1]
        return paths

    def sample_walks(self, count: int, length: int, rng: np.random.Generator) -> GroundedPaths:
        """Sample `count` walks of `length` hops. The first entity and each edge are uniform."""
        sources = rng.choice(np.flatnonzero(self.degrees), (count, 1))
        paths = GroundedPaths(np.arange(count), sources[:, :0], sources)
        for _ in range(length):
            paths = self._extend_paths(paths, *self._sample_edges(paths, 1, rng))
        return paths

    def _sample_edges(
        self, paths: GroundedPaths, max_edge_count: int, rng: np.random.Generator
    ) -> tuple[Int64Array, Int64Array]:
        """Sample the next edges at equal strides. Return `(path_indices, edge_indices)`."""
        entities = paths.entities[:, -1]
        degrees = self.degrees[entities]
        counts = np.minimum(degrees, max_edge_count)
        rows, sample_indices = expand_ranges(np.zeros_like(counts), counts)
        shifts = (rng.random(len(entities)) * degrees).astype(np.int64)
        offsets = (sample_indices * degrees[rows] + shifts[rows]) // counts[rows]
        return rows, self.starts[entities][rows] + offsets

    def _extend_paths(
        self, paths: GroundedPaths, path_indices: Int64Array, edge_indices: Int64Array
    ) -> GroundedPaths:
        paths = paths.select_rows(path_indices)
        return GroundedPaths(
            paths.pair_indices,
            np.column_stack([paths.directed_ids, self.directed_ids[edge_indices]]),
            np.column_stack([paths.entities, self.targets[edge_indices]]),
        )


def find_grounding(
    adjacency: RelationAdjacency, heads: Int32Array, paths: Int64Array, tails: Int32Array
) -> Int64Array:
    """Find one grounding of `paths[i]` from `heads[i]` to `tails[i]`. One must exist.

    Args:
        adjacency: The graph to search.
        heads: Entity ids of shape `(path_count,)`.
        paths: Directed ids of shape `(path_count, length)`, without padding.
        tails: Entity ids of shape `(path_count,)`.

    Returns:
        The entities visited, with shape `(path_count, length + 1)`.
    """
    rows, entities = np.arange(len(heads)), tails[:, None].astype(np.int64)
    for hop in range(paths.shape[1] - 1, 0, -1):
        backward = adjacency.follow_paths(entities[:, 0], invert_direction(paths[rows, hop, None]))
        intersection = adjacency.follow_paths(heads[rows], paths[rows, :hop]).multiply(backward)
        suffixes = get_row_indices(intersection)
        is_unvisited = (entities[suffixes] != intersection.indices[:, None]).all(axis=1)
        rows = rows[suffixes][is_unvisited]
        entities = np.column_stack([intersection.indices, entities[suffixes]])[is_unvisited]
    _, first_indices = np.unique(rows, return_index=True)
    return np.column_stack([heads, entities[first_indices]])
