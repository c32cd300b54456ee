"""Counts over the training split: degrees, roles, type compatibility and random walks.

An entity has the role `d` if an edge with the directed relation id `d` leaves it. The entities with
a role are the domain or the range of a relation, so roles stand in for types.
"""

import numpy as np
from scipy import sparse

from kbtext.data.graph import Graph
from kbtext.relation_paths.adjacency import get_row_indices
from kbtext.relation_paths.directed_ids import count_directed_ids, to_directed_ids
from kbtext.utils.arrays import (
    BoolArray,
    Float32Array,
    Float64Array,
    Int64Array,
    IntArray,
    expand_ranges,
    pack_pairs,
    sort_keys,
    split_by_cost,
    unpack_pairs,
)
from kbtext.utils.lazy import compute_once

NO_ROLE = -1
_MAX_WALK_NEIGHBORS = 10  # Followed from each entity after the first hop, which bounds the cost.
_WALK_CHUNK_SIZE = 16
_MAX_ROLES_PER_ENTITY = 256  # The overlaps between the roles of a hub would be quadratic.
_MAX_DENSE_ID_COUNT = 4096
_ROLE_CHUNK_SIZE = 1 << 21


class GraphStatistics:
    """Statistics of `graph.train`, in which each fact is an edge in both directions.

    Attributes:
        role_answers: A row for each distinct `(directed id, entity)` pair that has an edge, with 1
            at the entities that its edges reach. `find_roles` gives the row indices.
        degrees: The number of edges that leave each entity.
        edge_counts: The number of edges of each directed id.
        domain_sizes: The number of entities that have each directed id as a role.
        symmetry: For each directed id, the fraction of its edges whose reverse is one too.
    """

    def __init__(self, graph: Graph) -> None:
        self._entity_count = entity_count = len(graph.entities)
        id_count = count_directed_ids(len(graph.relations))
        heads, relations, tails = graph.train.T
        sources, targets = np.append(heads, tails), np.append(tails, heads)
        directed_ids = np.append(to_directed_ids(relations), to_directed_ids(relations, 1))

        order, edge_role_keys = sort_keys(pack_pairs(directed_ids, sources, entity_count))
        is_first = np.diff(edge_role_keys, prepend=-1) > 0
        self._role_keys = edge_role_keys[is_first]
        shape = len(self._role_keys), entity_count
        self.role_answers = _count_pairs(np.cumsum(is_first) - 1, targets[order], shape).sign()
        self._answer_counts = np.diff(self.role_answers.indptr)
        role_ids, role_entities = unpack_pairs(self._role_keys, entity_count)
        self.degrees = np.bincount(role_entities, self._answer_counts, entity_count)
        self.edge_counts = np.bincount(role_ids, self._answer_counts, id_count)
        self.domain_sizes = np.bincount(role_ids, minlength=id_count)

        self._roles = _limit_row_sizes(
            _count_pairs(role_entities, role_ids, (entity_count, id_count))
        )
        # By directed id and other role: the fraction of that role's entities that have the id.
        self._role_overlaps = overlaps = (self._roles.T @ self._roles).tocsr().sorted_indices()
        overlaps.data /= self.domain_sizes[overlaps.indices]
        overlaps.data[overlaps.indices == get_row_indices(overlaps)] = 0
        self._role_fractions = overlaps.toarray() if id_count <= _MAX_DENSE_ID_COUNT else overlaps
        self._domain_starts = np.cumsum(self.domain_sizes) - self.domain_sizes
        self._edge_keys = _pack_entries(self.role_answers)
        self._links = _count_pairs(sources, targets, (entity_count, entity_count))
        self._link_keys = _pack_entries(self._links)
        self._get_transitions = compute_once(self._build_transitions)

        is_mirrored = self.has_edges(self.find_roles(tails, to_directed_ids(relations)), heads)
        totals = np.bincount(relations, minlength=len(graph.relations))
        self.symmetry = np.repeat(np.bincount(relations, is_mirrored, len(totals)), 2)
        self.symmetry /= np.repeat(np.maximum(totals, 1), 2)

    def find_roles(self, entities: IntArray, directed_ids: IntArray) -> Int64Array:
        """Return the row of `role_answers` for each entity and directed id, or `NO_ROLE`."""
        return _find_keys(self._role_keys, pack_pairs(directed_ids, entities, self._entity_count))

    def count_answers(self, roles: Int64Array) -> Int64Array:
        """Count the edges of each of the `roles` that `find_roles` returned."""
        return np.where(roles == NO_ROLE, 0, self._answer_counts[roles])

    def has_edges(self, roles: Int64Array, targets: IntArray) -> BoolArray:
        """Test whether each of the `roles` from `find_roles` has an edge to one of `targets`."""
        return _find_keys(self._edge_keys, pack_pairs(roles, targets, self._entity_count)) >= 0

    def count_links(self, sources: IntArray, targets: IntArray) -> Float32Array:
        """Count the edges of any relation from each of `sources` to its entry of `targets`."""
        entries = _find_keys(self._link_keys, pack_pairs(sources, targets, self._entity_count))
        return np.where(entries < 0, 0, self._links.data[entries])

    def compute_mean_answer_counts(self, directed_ids: IntArray) -> Float64Array:
        """Return the mean answer count of those queries of `directed_ids` that have any answer."""
        return self.edge_counts[directed_ids] / np.maximum(self.domain_sizes[directed_ids], 1)

    def compute_compatibility(self, entities: IntArray, directed_ids: IntArray) -> Float32Array:
        """Estimate from each entity's other roles whether it can have its entry of `directed_ids`.

        Each other role gives the fraction of its entities that have the directed id.

        Returns:
            The mean and the root mean square of those fractions, of shape `(2, len(entities))`.
            Both are 0 if no entity that shares a role with the entity has the directed id.
        """
        keys, pairs = np.unique(pack_pairs(directed_ids, entities), return_inverse=True)
        directed_ids, entities = unpack_pairs(keys)
        values = np.zeros((2, len(keys)), np.float32)
        role_counts = self._roles.indptr[entities + 1] - self._roles.indptr[entities]
        for chunk in split_by_cost(role_counts, _ROLE_CHUNK_SIZE):
            rows, entries = _find_entries(self._roles, entities[chunk])
            if len(rows):
                ids, roles = directed_ids[chunk][rows], self._roles.indices[entries]
                terms = self._role_fractions[ids, roles]
                columns = ids != roles, terms, terms**2
                counts, *sums = (np.bincount(rows, x, len(chunk)) for x in columns)
                means, squares = sums / np.maximum(counts, 1)
                values[:, chunk] = means, np.sqrt(squares)
        return values[:, pairs]

    def find_related_entities(self, directed_id: int, count: int) -> tuple[Int64Array, Int64Array]:
        """Return the entities with the role `directed_id`, and up to `count` without it.

        The latter come from the roles whose entities most often have that one too.
        """
        overlaps = self._role_overlaps
        entries = slice(*overlaps.indptr[directed_id : directed_id + 2])
        roles = overlaps.indices[entries][np.argsort(-overlaps.data[entries], kind="stable")]
        roles = np.append(directed_id, roles[roles != directed_id])
        sizes = self.domain_sizes[roles]
        sizes = np.diff(np.minimum(np.cumsum(sizes), sizes[0] + count), prepend=0)
        _, rows = expand_ranges(self._domain_starts[roles], self._domain_starts[roles] + sizes)
        members, others = np.split(self._role_keys[rows] % self._entity_count, sizes[:1])
        return members, np.setdiff1d(others, members)

    def compute_walk_probabilities(self, sources: IntArray, targets: IntArray) -> Float32Array:
        """Compute the probability that a random walk leads from a source to each of its targets.

        Args:
            sources: Entity ids of shape `(query_count,)`.
            targets: Entity ids of shape `(query_count, candidate_count)`.

        Returns:
            The probabilities for 2 hops and for 3, of shape `(2, query_count, candidate_count)`.
        """
        transitions, pruned, incoming = self._get_transitions()
        probabilities = np.empty((2, *targets.shape), np.float32)
        for start in range(0, len(sources), _WALK_CHUNK_SIZE):
            chunk = slice(start, start + _WALK_CHUNK_SIZE)
            # Each query has a dense row of probabilities after two hops, at its offset.
            offsets = np.arange(len(sources[chunk])) * self._entity_count
            queries, first = _find_entries(transitions, sources[chunk])
            edges, second = _find_entries(pruned, transitions.indices[first])
            two_hops = _sum_by_index(
                offsets[queries][edges] + pruned.indices[second],
                transitions.data[first][edges] * pruned.data[second],
                len(offsets) * self._entity_count,
            )
            probabilities[0, chunk] = two_hops[offsets[:, None] + targets[chunk]]
            # The last hop is followed backward, since few of the entities are targets.
            pairs, last = _find_entries(incoming, targets[chunk].ravel())
            indices = offsets.repeat(targets.shape[1])[pairs] + incoming.indices[last]
            terms = two_hops[indices] * incoming.data[last]
            sums = _sum_by_index(pairs, terms, targets[chunk].size)
            probabilities[1, chunk] = sums.reshape(len(offsets), -1)
        return probabilities

    def _build_transitions(self) -> tuple[sparse.csr_array, ...]:
        """Build the transitions, a copy with only low-degree neighbors, and its transpose."""
        transitions = self._links.sign()
        neighbor_counts = np.diff(transitions.indptr)
        rows, columns = transitions.tocoo().coords
        transitions.data /= neighbor_counts[rows]
        order, _ = sort_keys(pack_pairs(rows, neighbor_counts[columns], self._entity_count + 1))
        entries = order[np.arange(len(rows)) - transitions.indptr[rows] < _MAX_WALK_NEIGHBORS]
        coordinates = rows[entries], columns[entries]
        pruned = sparse.csr_array((transitions.data[entries], coordinates), transitions.shape)
        return transitions, pruned, pruned.T.tocsr()


def _find_entries(matrix: sparse.csr_array, rows: IntArray) -> tuple[Int64Array, Int64Array]:
    """Return the position in `rows` and the entry index of each stored value of those rows.

    SciPy's indexing has an overhead that would dominate a single query.
    """
    return expand_ranges(matrix.indptr[rows], matrix.indptr[rows + 1])


def _limit_row_sizes(matrix: sparse.csr_array) -> sparse.csr_array:
    """Keep at most `_MAX_ROLES_PER_ENTITY` evenly spaced entries of each row, in place."""
    rows = get_row_indices(matrix)
    strides = -(-np.diff(matrix.indptr) // _MAX_ROLES_PER_ENTITY)
    matrix.data[(np.arange(len(rows)) - matrix.indptr[rows]) % strides[rows] > 0] = 0
    matrix.eliminate_zeros()
    return matrix


def _sum_by_index(indices: Int64Array, values: Float32Array, size: int) -> Float32Array:
    sums = np.zeros(size, np.float32)
    np.add.at(sums, indices, values)
    return sums


def _count_pairs(rows: IntArray, columns: IntArray, shape: tuple[int, int]) -> sparse.csr_array:
    coordinates = rows.astype(np.int32), columns.astype(np.int32)
    return sparse.csr_array((np.ones(len(rows), np.float32), coordinates), shape)


def _pack_entries(matrix: sparse.csr_array) -> Int64Array:
    rows, columns = matrix.tocoo().coords
    return pack_pairs(rows, columns, matrix.shape[1])


def _find_keys(sorted_keys: Int64Array, keys: Int64Array) -> Int64Array:
    indices = np.searchsorted(sorted_keys, keys)
    return np.where(sorted_keys.take(indices, mode="clip") == keys, indices, -1)
