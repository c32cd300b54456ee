"""Rule mining: embeddings (Yang et al. 2015) or facts propose bodies, which are then counted."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from kbtext.data.graph import Graph
from kbtext.relation_paths.adjacency import RelationAdjacency
from kbtext.relation_paths.directed_ids import invert_direction, to_directed_ids
from kbtext.relation_paths.mining import (
    SAMPLE_LIMITS,
    compute_walk_budgets,
    find_supported_paths,
    mine_paths,
)
from kbtext.relation_paths.paths import RelationPaths, pad_paths
from kbtext.relation_paths.rule_bodies import measure_rules
from kbtext.relation_paths.rules import MIN_SUPPORT, RuleTable, concatenate_rules
from kbtext.utils.arrays import BoolArray, Int64Array

if TYPE_CHECKING:
    from kbtext.scorers.composition import PathComposer

_MIN_DOMAIN_OVERLAP = 0.3  # As a fraction of the smaller of two domains.
_MAX_CHUNK_FLOATS = 1 << 24
_MIN_PATH_BUDGET, _PATHS_PER_EDGE = 1_000_000, 15


def find_rules(
    graph: Graph,
    composer: PathComposer | None,
    relations: Int64Array,
    lengths: Iterable[int],
    nearest_count: int,
) -> RuleTable:
    """Find rules that hold in the training split, in order of falling confidence.

    Args:
        graph: The graph whose training triples are counted.
        composer: Proposes bodies from the embeddings. If None, they are mined from the facts.
        relations: The ids of the head relations, in ascending order.
        lengths: The numbers of hops in a body.
        nearest_count: The number of bodies that `composer` proposes for each relation and length.
    """
    adjacency, tables = RelationAdjacency(graph.train, len(graph.entities)), []
    for length in lengths:
        if composer:
            heads, paths = find_nearest_paths(adjacency, composer, relations, length, nearest_count)
        else:
            heads, paths = mine_paths(adjacency, relations, length)
        budgets = compute_walk_budgets(adjacency, heads)
        tables.append(measure_rules(adjacency, heads, paths, budgets))
    return concatenate_rules(tables).sort_by_confidence()


def find_nearest_paths(
    adjacency: RelationAdjacency,
    composer: PathComposer,
    relations: Int64Array,
    length: int,
    count: int,
) -> tuple[Int64Array, RelationPaths]:
    """Return `(heads, paths)`: the `count` paths of `length` hops nearest to each of `relations`.

    The candidates are the paths whose domains overlap at each joint and at both ends. If those are
    too many for the size of the graph, they are the paths that connect some facts of the relation.
    """
    id_count = adjacency.directed_id_count
    budget = _MIN_PATH_BUDGET + _PATHS_PER_EDGE * len(adjacency.sources)
    if id_count**2 <= budget:
        overlaps = _compute_domain_overlaps(adjacency)
        can_follow = overlaps[invert_direction(np.arange(id_count))]
        path_counts = can_follow.sum(axis=1)  # By first hop.
        if (path_counts if length == 2 else can_follow @ path_counts).sum() <= budget:
            return _search_all_paths(overlaps, composer, relations, length, count)
    return _search_supported_paths(adjacency, composer, relations, length, count)


def _search_supported_paths(
    adjacency: RelationAdjacency,
    composer: PathComposer,
    relations: Int64Array,
    length: int,
    count: int,
) -> tuple[Int64Array, RelationPaths]:
    heads, paths, _ = find_supported_paths(adjacency, relations, length, *SAMPLE_LIMITS[length])
    head_signatures = composer.compute_signatures(to_directed_ids(relations)[:, None])
    distances = np.empty(len(heads))
    chunk_size = max(1, _MAX_CHUNK_FLOATS // head_signatures.shape[1])
    for start in range(0, len(heads), chunk_size):
        chunk = slice(start, start + chunk_size)
        expected = head_signatures[np.searchsorted(relations, heads[chunk])]
        signatures = composer.compute_signatures(paths[chunk, :length])
        distances[chunk] = np.linalg.norm(signatures - expected, axis=1)
    order = np.lexsort((distances, heads))
    order = order[np.arange(len(order)) - np.searchsorted(heads, heads) < count]
    return heads[order], paths[order]


def _search_all_paths(
    overlaps: BoolArray, composer: PathComposer, relations: Int64Array, length: int, count: int
) -> tuple[Int64Array, RelationPaths]:
    head_ids, inverse_ids = to_directed_ids(relations), invert_direction(np.arange(len(overlaps)))
    can_follow = overlaps[inverse_ids]
    can_end = overlaps[invert_direction(head_ids)][:, inverse_ids]
    head_signatures = composer.compute_signatures(head_ids[:, None])
    best_paths = np.zeros((len(relations), count, length), np.int64)
    best_distances = np.full((len(relations), count), np.inf, np.float32)
    for first_hop in range(len(overlaps)):
        heads = np.flatnonzero(overlaps[first_hop, head_ids])
        paths = _enumerate_paths(first_hop, length, can_follow, can_end[heads].any(axis=0))
        chunk_size = max(1, _MAX_CHUNK_FLOATS // max(head_signatures.shape[1], len(heads)))
        for start in range(0, len(paths), chunk_size):
            chunk = paths[start : start + chunk_size]
            signatures = composer.compute_signatures(chunk)
            # The squared distance, without the head's squared norm, which is constant.
            squared_norms = np.einsum("ij,ij->i", signatures, signatures)
            distances = squared_norms - 2 * head_signatures[heads] @ signatures.T
            is_nearer = can_end[heads][:, chunk[:, -1]] & (distances < best_distances[heads, -1:])
            for row in np.flatnonzero(is_nearer.any(axis=1)):
                head, columns = heads[row], is_nearer[row]
                merged_distances = np.concatenate([best_distances[head], distances[row, columns]])
                order = np.argsort(merged_distances)[:count]
                best_paths[head] = np.concatenate([best_paths[head], chunk[columns]])[order]
                best_distances[head] = merged_distances[order]
    is_filled = np.isfinite(best_distances)
    return relations[np.nonzero(is_filled)[0]], pad_paths(best_paths[is_filled])


def _compute_domain_overlaps(adjacency: RelationAdjacency) -> BoolArray:
    """Test, for each pair of directed ids, whether their source entities largely coincide."""
    domains = adjacency.degrees.astype(bool).astype(np.int32)
    shared_counts = (domains @ domains.T).toarray()
    smaller_sizes = np.minimum.outer(shared_counts.diagonal(), shared_counts.diagonal())
    is_frequent = adjacency.degrees.sum(axis=1) >= MIN_SUPPORT
    is_overlapping = shared_counts >= _MIN_DOMAIN_OVERLAP * smaller_sizes
    return is_overlapping & np.outer(is_frequent, is_frequent)


def _enumerate_paths(
    first_hop: int, length: int, can_follow: BoolArray, can_end: BoolArray
) -> RelationPaths:
    paths = np.array([[first_hop]])
    for hop in range(1, length):
        is_allowed = can_follow[paths[:, -1]] & (can_end | (hop < length - 1))
        if length > 2:
            # A hop and its inverse cancel, so such paths would all compose to the remaining hop.
            is_allowed[np.arange(len(paths)), invert_direction(paths[:, -1])] = False
        rows, directed_ids = np.nonzero(is_allowed)
        paths = np.column_stack([paths[rows], directed_ids])
    return paths
