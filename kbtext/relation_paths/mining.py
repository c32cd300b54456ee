"""Mines the relation paths that tend to connect the head and tail of a relation's facts."""

from typing import NamedTuple

import numpy as np

from kbtext.relation_paths.adjacency import RelationAdjacency
from kbtext.relation_paths.directed_ids import to_directed_ids
from kbtext.relation_paths.neighbor_index import NeighborIndex
from kbtext.relation_paths.paths import RelationPaths, pad_paths
from kbtext.relation_paths.rule_bodies import plan_traversals
from kbtext.relation_paths.rules import MIN_SUPPORT
from kbtext.utils.arrays import (
    Float64Array,
    Int64Array,
    find_unique_rows,
    pack_pairs,
    unpack_pairs,
)
from kbtext.utils.threads import map_in_threads

# `(max_fact_count, max_edge_count)` of `find_supported_paths`, by path length.
SAMPLE_LIMITS = {1: (100_000, 0), 2: (1000, 200), 3: (300, 40)}
_WALKS_PER_FACT, _MIN_WALK_BUDGET, _MAX_WALK_BUDGET = 300, 100_000, 10_000_000
_MAX_PATHS_PER_RELATION = 200


class RuleCandidates(NamedTuple):
    """Rules whose `supports` are estimated from a sample of facts."""

    heads: Int64Array
    bodies: RelationPaths
    supports: Float64Array


def mine_paths(
    adjacency: RelationAdjacency, relations: Int64Array, length: int
) -> tuple[Int64Array, RelationPaths]:
    """Find, for each of `relations`, the paths of `length` hops with the best support for the cost.

    Returns:
        The heads of the rules, in ascending order, and their bodies.
    """
    candidates = find_supported_paths(adjacency, relations, length, *SAMPLE_LIMITS[length])
    heads, bodies, supports = candidates
    costs = plan_traversals(adjacency, bodies).costs
    budgets = compute_walk_budgets(adjacency, heads)
    order = np.lexsort((-(supports**1.5) / costs, heads))
    order = order[costs[order] <= budgets[order] / 3]
    group_starts = np.searchsorted(heads[order], heads[order])
    preceding_costs = np.cumsum(costs[order]) - costs[order]
    is_within_budget = preceding_costs - preceding_costs[group_starts] < budgets[order]
    is_within_limit = np.arange(len(order)) - group_starts < _MAX_PATHS_PER_RELATION
    selected_rows = order[is_within_budget & is_within_limit]
    return heads[selected_rows], bodies[selected_rows]


def compute_walk_budgets(adjacency: RelationAdjacency, heads: Int64Array) -> Int64Array:
    """Return the maximum cost, in walks, of a rule body for each of the relations `heads`.

    A body with a higher cost connects too many pairs to give a confident rule.
    """
    edge_counts = np.bincount(adjacency.directed_ids, minlength=adjacency.directed_id_count)
    fact_counts = edge_counts[to_directed_ids(heads)]
    return np.clip(_WALKS_PER_FACT * fact_counts, _MIN_WALK_BUDGET, _MAX_WALK_BUDGET)


def find_supported_paths(
    adjacency: RelationAdjacency,
    relations: Int64Array,
    length: int,
    max_fact_count: int,
    max_edge_count: int,
) -> RuleCandidates:
    """Find the paths that connect at least `MIN_SUPPORT` sampled facts of a relation.

    Args:
        adjacency: The graph to search.
        relations: The relation ids of the rule heads.
        length: The number of hops in a path.
        max_fact_count: The number of facts to sample from each relation.
        max_edge_count: The number of edges to sample from an entity at each hop.
    """
    neighbor_index = NeighborIndex(adjacency)

    def find_candidates(relation: int) -> tuple[np.ndarray, ...]:
        directed_id, rng = to_directed_ids(relation), np.random.default_rng(relation)
        edges = adjacency.get_edge_slice(directed_id)
        fact_count = edges.stop - edges.start
        edge_indices = edges.start + rng.permutation(fact_count)[:max_fact_count]
        heads, tails = adjacency.sources[edge_indices], adjacency.targets[edge_indices]
        groundings = neighbor_index.find_paths(heads, tails, length, max_edge_count, rng)
        if length == 1:
            groundings = groundings.select_rows(groundings.directed_ids[:, 0] != directed_id)
        paths, path_indices = find_unique_rows(groundings.directed_ids)
        sample_size = max(len(edge_indices), 1)
        keys = np.sort(pack_pairs(path_indices, groundings.pair_indices, sample_size))
        distinct_keys = keys[np.diff(keys, prepend=-1) > 0]
        sample_supports = np.bincount(unpack_pairs(distinct_keys, sample_size)[0])
        rows = np.flatnonzero(sample_supports >= MIN_SUPPORT)
        supports = sample_supports[rows] * fact_count / sample_size
        return np.full(len(rows), relation), pad_paths(paths[rows]), supports

    candidates = map_in_threads(find_candidates, relations, f"Finding paths of {length} hops")
    return RuleCandidates(*map(np.concatenate, zip(*candidates, strict=True)))
