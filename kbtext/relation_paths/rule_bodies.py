"""Enumerates the entity pairs that rule bodies connect, and measures support and confidence."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kbtext.relation_paths.adjacency import RelationAdjacency, get_row_indices
from kbtext.relation_paths.directed_ids import to_directed_ids
from kbtext.relation_paths.paths import (
    MAX_PATH_LENGTH,
    PADDING_ID,
    RelationPaths,
    count_hops,
    reverse_paths,
)
from kbtext.relation_paths.rules import MIN_SUPPORT, RuleTable
from kbtext.utils.arrays import (
    BoolArray,
    Float32Array,
    Float64Array,
    Int64Array,
    expand_ranges,
    find_unique_rows,
    split_by_cost,
    unpack_pairs,
)

_WALK_CHUNK_SIZE = 2_000_000


class TraversalPlan(NamedTuple):
    """Relation paths, each in the direction in which it is cheaper to follow."""

    paths: RelationPaths
    is_reversed: BoolArray
    costs: Float64Array  # The number of walks along the path and along each of its prefixes.

    def select_rows(self, rows: slice | Int64Array) -> TraversalPlan:
        """Return the plan of the paths at `rows`."""
        return TraversalPlan(self.paths[rows], self.is_reversed[rows], self.costs[rows])


class ConnectedPairs(NamedTuple):
    """One entry for each path and each entity pair that it connects."""

    path_indices: Int64Array  # Rows of the `TraversalPlan`.
    heads: Int64Array
    tails: Int64Array
    values: Float32Array  # Grounding counts or probabilities, from `follow_paths`.


def plan_traversals(
    adjacency: RelationAdjacency, paths: RelationPaths, *, allow_reversal: bool = True
) -> TraversalPlan:
    """Compute the cost of each of `paths`, and reverse it if that is cheaper and allowed."""
    reversed_paths = reverse_paths(paths) if allow_reversal else paths
    prefixes = [
        np.where(np.arange(MAX_PATH_LENGTH) < length, directed_paths, PADDING_ID)
        for length in (1, 2)
        for directed_paths in (paths, reversed_paths)
    ]
    unique_paths, path_indices = find_unique_rows(np.concatenate([*prefixes, paths]))
    walk_counts = adjacency.count_walks(unique_paths)[path_indices].reshape(len(prefixes) + 1, -1)
    forward_costs, backward_costs = walk_counts[0:2] + walk_counts[2:4] + walk_counts[4]
    is_reversed = backward_costs < forward_costs
    cheaper_paths = np.where(is_reversed[:, None], reversed_paths, paths)
    return TraversalPlan(cheaper_paths, is_reversed, np.minimum(forward_costs, backward_costs))


def iterate_pairs(
    adjacency: RelationAdjacency,
    plan: TraversalPlan,
    *,
    as_probabilities: bool = False,
    is_source: BoolArray | None = None,
) -> Iterator[ConnectedPairs]:
    """Yield the pairs that the paths of `plan` connect, in chunks that never split a path.

    `as_probabilities` is passed to `RelationAdjacency.follow_paths`. If there is a mask
    `is_source`, a traversal starts only at the entities that it marks.
    """
    chunks = _follow_in_chunks(adjacency, plan, as_probabilities, is_source)
    for path_indices, sources, reached in chunks:
        rows = get_row_indices(reached)
        path_indices, sources = path_indices[rows], sources[rows]
        targets, is_reversed = reached.indices.astype(np.int64), plan.is_reversed[path_indices]
        heads = np.where(is_reversed, targets, sources)
        tails = np.where(is_reversed, sources, targets)
        yield ConnectedPairs(path_indices, heads, tails, reached.data)


def iterate_incident_pairs(
    adjacency: RelationAdjacency, paths: RelationPaths, is_marked: BoolArray
) -> Iterator[ConnectedPairs]:
    """Yield the pairs that `paths` connect, and whose head or tail `is_marked`.

    The pairs are not split into chunks by cost, so the mask must mark few entities.
    """
    costs, is_reversed = np.zeros(len(paths)), np.zeros(len(paths), bool)
    yield from iterate_pairs(
        adjacency, TraversalPlan(paths, is_reversed, costs), is_source=is_marked
    )
    backward_plan = TraversalPlan(reverse_paths(paths), ~is_reversed, costs)
    for pairs in iterate_pairs(adjacency, backward_plan, is_source=is_marked):
        yield ConnectedPairs._make(column[~is_marked[pairs.heads]] for column in pairs)


def measure_rules(
    adjacency: RelationAdjacency,
    heads: Int64Array,
    bodies: RelationPaths,
    max_walks: Int64Array | float = np.inf,
) -> RuleTable:
    """Count the support and body size of rules. A body that several share is followed once.

    Args:
        adjacency: The graph in which to count.
        heads: Relation ids of shape `(rule_count,)`.
        bodies: One relation path for each of `heads`.
        max_walks: The maximum cost of a body, for all rules or for each.

    Returns:
        The rules within `max_walks` whose support is at least `MIN_SUPPORT`.
    """
    plan = plan_traversals(adjacency, bodies)
    rule_rows = np.flatnonzero(plan.costs <= max_walks)
    heads, bodies, plan = heads[rule_rows], bodies[rule_rows], plan.select_rows(rule_rows)
    _, body_indices = find_unique_rows(plan.paths)
    _, first_rows = np.unique(body_indices, return_index=True)
    body_sizes, overlaps = _count_pairs(adjacency, plan.select_rows(first_rows))
    directed_heads = to_directed_ids(heads, plan.is_reversed)
    supports = overlaps[body_indices, directed_heads] if len(heads) else heads
    rules = RuleTable(heads, bodies, supports.astype(np.int64), body_sizes[body_indices])
    return rules.select_rows(rules.supports >= MIN_SUPPORT)


def _count_pairs(
    adjacency: RelationAdjacency, plan: TraversalPlan
) -> tuple[Int64Array, sparse.csr_array]:
    """Count each path's pairs: in total, and for each directed id that connects them too."""
    entity_count, directed_id_count = adjacency.entity_count, adjacency.directed_id_count
    pair_keys, pair_indices = np.unique(adjacency.pair_keys, return_inverse=True)
    # Pair ids start at 1, because a sparse matrix drops zeros.
    pair_id_count = len(pair_keys) + 1
    coordinates = tuple(ids.astype(np.int32) for ids in unpack_pairs(pair_keys, entity_count))
    pair_ids = sparse.csr_array(
        (np.arange(1, pair_id_count, dtype=np.int32), coordinates), (entity_count, entity_count)
    )
    pair_relations = sparse.csr_array(
        (np.ones(len(pair_indices)), (pair_indices + 1, adjacency.directed_ids)),
        (pair_id_count, directed_id_count),
    )

    path_count = len(plan.paths)
    pair_counts = np.zeros(path_count, np.int64)
    overlaps = sparse.csr_array((path_count, directed_id_count))
    for path_indices, sources, reached in _follow_in_chunks(adjacency, plan):
        target_counts = np.diff(reached.indptr)
        np.add.at(pair_counts, path_indices, target_counts)
        rows = np.flatnonzero(target_counts)
        is_reached = reached[rows]
        is_reached.data[:] = 1
        matches = is_reached.astype(np.int32, copy=False).multiply(pair_ids[sources[rows]])
        entries = np.ones(matches.nnz), (path_indices[rows][get_row_indices(matches)], matches.data)
        overlaps += sparse.csr_array(entries, (path_count, pair_id_count)) @ pair_relations
    return pair_counts, overlaps


def _follow_in_chunks(
    adjacency: RelationAdjacency,
    plan: TraversalPlan,
    as_probabilities: bool = False,
    is_source: BoolArray | None = None,
) -> Iterator[tuple[Int64Array, Int64Array, sparse.csr_array]]:
    """Follow each path from every possible source. Yield `(path_indices, sources, reached)`."""
    lengths, starts = count_hops(plan.paths), adjacency.degrees.indptr
    for length in np.unique(lengths):
        group = np.flatnonzero(lengths == length)
        for chunk in split_by_cost(plan.costs[group], _WALK_CHUNK_SIZE):
            first_hops = plan.paths[group[chunk], 0]
            rows, entry_indices = expand_ranges(starts[first_hops], starts[first_hops + 1])
            path_indices = group[chunk][rows]
            sources = adjacency.degrees.indices[entry_indices].astype(np.int64)
            if is_source is not None:
                path_indices, sources = (x[is_source[sources]] for x in (path_indices, sources))
            paths = plan.paths[path_indices, :length]
            reached = adjacency.follow_paths(sources, paths, as_probabilities=as_probabilities)
            yield path_indices, sources, reached
