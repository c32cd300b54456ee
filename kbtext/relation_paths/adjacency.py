"""A graph as one sparse matrix, so that one matrix product advances many paths by one hop."""

from functools import cached_property

import numpy as np
from scipy import sparse

from kbtext.data.graph import HEAD, RELATION, TAIL
from kbtext.relation_paths.directed_ids import (
    count_directed_ids,
    invert_direction,
    to_directed_ids,
)
from kbtext.relation_paths.paths import PADDING_ID, RelationPaths
from kbtext.utils.arrays import (
    Float32Array,
    Float64Array,
    Int32Array,
    Int64Array,
    IntArray,
    pack_pairs,
    unpack_pairs,
)


class RelationAdjacency:
    """Each fact and its inverse as edges, sorted by directed id, source and target.

    Args:
        facts: Head, relation and tail ids of shape `(fact_count, 3)`.
        entity_count: An upper bound on the entity ids.
        allow_cycles: Whether a grounding may visit an entity twice. If it may not, no multi-hop
            grounding between two entities uses a fact that connects those two.

    Attributes:
        directed_ids: The directed relation id of each edge.
        sources: The entity at which each edge starts.
        targets: The entity at which each edge ends.
    """

    def __init__(self, facts: Int32Array, entity_count: int, *, allow_cycles: bool = False) -> None:
        self.entity_count, self._allow_cycles = entity_count, allow_cycles
        self.directed_id_count = count_directed_ids(int(facts[:, RELATION].max()) + 1)
        if not allow_cycles:
            facts = facts[facts[:, HEAD] != facts[:, TAIL]]
        heads, relations, tails = facts.astype(np.int64).T
        forward_keys = pack_pairs(to_directed_ids(relations), heads, entity_count)
        inverse_keys = pack_pairs(to_directed_ids(relations, is_inverse=1), tails, entity_count)
        edge_keys = np.concatenate([forward_keys, inverse_keys])
        self._row_keys, rows = np.unique(edge_keys, return_inverse=True)
        # One row for each (directed id, source) that has an edge, and one empty row for all others.
        coordinates = rows.astype(np.int32), np.concatenate([tails, heads]).astype(np.int32)
        shape = len(self._row_keys) + 1, entity_count
        has_edge = sparse.csr_array((np.ones(len(rows), bool), coordinates), shape)
        self._matrix = has_edge.astype(np.float32)
        self._out_degrees = np.diff(self._matrix.indptr)
        sorted_keys = np.repeat(self._row_keys, self._out_degrees[:-1])
        self.directed_ids, self.sources = unpack_pairs(sorted_keys, entity_count)
        self.targets = self._matrix.indices

    @cached_property
    def degrees(self) -> sparse.csr_array:
        """The out-degrees, with shape `(directed_id_count, entity_count)`."""
        coordinates = unpack_pairs(self._row_keys, self.entity_count)
        shape = self.directed_id_count, self.entity_count
        return sparse.csr_array((self._out_degrees[:-1].astype(float), coordinates), shape)

    @cached_property
    def pair_keys(self) -> Int64Array:
        """`pack_pairs(sources, targets, entity_count)`: one key for each edge."""
        return pack_pairs(self.sources, self.targets, self.entity_count)

    def get_edge_slice(self, directed_id: int) -> slice:
        """Return the slice of the per-edge arrays that holds the edges of `directed_id`."""
        return slice(*np.searchsorted(self.directed_ids, [directed_id, directed_id + 1]))

    def count_out_edges(self, directed_ids: IntArray, sources: IntArray) -> Int64Array:
        """Count the edges of `directed_ids[i]` that start at `sources[i]`."""
        return self._out_degrees[self._find_rows(directed_ids, sources)].astype(np.int64)

    def follow_paths(
        self, sources: IntArray, paths: Int64Array, *, as_probabilities: bool = False
    ) -> sparse.csr_array:
        """Count the groundings of `paths[i]` from `sources[i]` to every entity.

        Args:
            sources: Entity ids of shape `(path_count,)`.
            paths: Directed ids of shape `(path_count, length)`, without padding.
            as_probabilities: Weight a grounding by the probability that a random walk along the
                path takes it. Three hops then require `allow_cycles`.

        Returns:
            A matrix of shape `(path_count, entity_count)`.
        """
        first_hops, *later_hops = paths.T
        reached = after_first_hop = self._follow_hop(first_hops, sources, as_probabilities)
        for directed_ids in later_hops:
            rows = self._find_rows(directed_ids[get_row_indices(reached)], reached.indices)
            values = reached.data * self._compute_edge_weights(rows, as_probabilities)
            shape = len(sources), self._matrix.shape[0]
            reached = sparse.csr_array((values, rows, reached.indptr), shape) @ self._matrix
            if not self._allow_cycles:
                reached = _remove_entries(reached, sources)
        if len(later_hops) == 2 and not self._allow_cycles:
            assert not as_probabilities, "as_probabilities requires allow_cycles for three hops"
            reached = reached - self._count_cyclic_walks(after_first_hop, sources, *later_hops)
        return reached

    def count_walks(self, paths: RelationPaths) -> Float64Array:
        """Count the groundings of each of `paths` in the whole graph, including cyclic ones."""
        walk_counts = self.degrees.sum(axis=1)[paths[:, 0]]
        multi_hop_rows = np.flatnonzero(paths[:, 1] != PADDING_ID)
        multi_hop_rows = multi_hop_rows[np.argsort(paths[multi_hop_rows, 1])]
        group_starts = np.flatnonzero(np.diff(paths[multi_hop_rows, 1])) + 1
        for rows in np.split(multi_hop_rows, group_starts):
            if len(rows):
                edges = self.get_edge_slice(paths[rows[0], 1])
                walk_counts[rows] = self._count_walks_through(edges, paths[rows, 0], paths[rows, 2])
        return walk_counts

    def _count_walks_through(
        self, edges: slice, first_hops: Int64Array, last_hops: Int64Array
    ) -> Float64Array:
        """Sum in-degree × out-degree over the `edges` of the middle hop."""
        first_hops, rows = np.unique(first_hops, return_inverse=True)
        last_hops, columns = np.unique(last_hops, return_inverse=True)
        in_degrees = self._degrees_by_entity[self.sources[edges]][:, invert_direction(first_hops)]
        out_degrees = self._degrees_by_entity[self.targets[edges]][:, last_hops]
        return (in_degrees.T @ out_degrees).toarray()[rows, columns]

    @cached_property
    def _degrees_by_entity(self) -> sparse.csr_array:
        """`degrees.T`, with a last column of ones for `PADDING_ID`, which is the identity."""
        return sparse.hstack([self.degrees.T, np.ones((self.entity_count, 1))], "csr")

    def _count_cyclic_walks(
        self,
        after_first_hop: sparse.csr_array,
        sources: IntArray,
        second_hops: Int64Array,
        third_hops: Int64Array,
    ) -> sparse.csr_array:
        """Count the walks a → b → c → b in which c is not a."""
        rows, entities = get_row_indices(after_first_hop), after_first_hop.indices
        successors = self._follow_hop(second_hops[rows], entities)
        predecessors = self._follow_hop(invert_direction(third_hops)[rows], entities)
        counts = _remove_entries(successors.multiply(predecessors), sources[rows]).sum(axis=1)
        return sparse.csr_array((counts, entities, after_first_hop.indptr), after_first_hop.shape)

    def _follow_hop(
        self, directed_ids: Int64Array, sources: IntArray, as_probabilities: bool = False
    ) -> sparse.csr_array:
        rows = self._find_rows(directed_ids, sources)
        reached = self._matrix[rows]
        reached.data *= self._compute_edge_weights(rows[get_row_indices(reached)], as_probabilities)
        return reached

    def _compute_edge_weights(self, rows: Int32Array, as_probabilities: bool) -> Float32Array | int:
        if not as_probabilities:
            return 1
        return 1 / np.maximum(self._out_degrees[rows], 1, dtype=np.float32)

    def _find_rows(self, directed_ids: IntArray, sources: IntArray) -> Int32Array:
        keys = pack_pairs(directed_ids, sources, self.entity_count)
        rows = np.searchsorted(self._row_keys, keys)
        has_edge = self._row_keys.take(rows, mode="clip") == keys
        return np.where(has_edge, rows, len(self._row_keys)).astype(np.int32)


def get_row_indices(matrix: sparse.csr_array) -> Int64Array:
    """Return the row of each stored entry of `matrix`."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def _remove_entries(matrix: sparse.csr_array, columns: IntArray) -> sparse.csr_array:
    """Remove the entry `(i, columns[i])` from each row of `matrix`, in place."""
    matrix.data[matrix.indices == np.repeat(columns, np.diff(matrix.indptr))] = 0
    matrix.eliminate_zeros()
    return matrix
