"""Mirrored facts: `(tail, mirror, head)` mirrors `(head, relation, tail)`, and so reveals it."""

import numpy as np

from kbtext.data.graph import HEAD, RELATION, TAIL
from kbtext.data.training_data import TrainingData
from kbtext.utils.arrays import Int32Array, Int64Array, IntArray, isin_sorted, pack_pairs, sort_keys

NO_MIRROR = -1
MIN_MIRRORED_FRACTION = 0.8


def find_mirror_relations(triples: IntArray, relation_count: int) -> Int64Array:
    """Find the symmetric relations and the inverse relations of `triples`.

    Args:
        triples: Ids of shape `(triple_count, 3)`. Duplicates count once. Self-loops do not count.
        relation_count: An upper bound of the relation ids.

    Returns:
        For each relation, the relation that mirrors the most of its facts, if that is at least 80%
        of them, or else `NO_MIRROR`. A symmetric relation is its own mirror, and wins a tie.
    """
    mirrors = np.full(relation_count, NO_MIRROR, np.int64)
    triples = triples[triples[:, HEAD] != triples[:, TAIL]]
    if not len(triples):
        return mirrors
    heads, tails = triples[:, HEAD], triples[:, TAIL]
    order, keys = sort_keys(
        pack_pairs(np.minimum(heads, tails), np.maximum(heads, tails), int(triples.max()) + 1)
    )
    is_repeated = np.diff(keys, prepend=-1) == 0
    # Only a pair of entities with several facts can have a mirror, which rules out most relations.
    is_shared = is_repeated | np.roll(is_repeated, -1)
    relations = triples[order, RELATION]
    single_counts = np.bincount(relations[~is_shared], minlength=relation_count)
    order, relations = order[is_shared], relations[is_shared]
    shared_counts = np.bincount(relations, minlength=relation_count)
    if (shared_counts <= single_counts).all():
        return mirrors

    from scipy import sparse  # Slow to import.

    pair_ids, is_ascending = np.cumsum(~is_repeated[is_shared]), heads[order] < tails[order]
    # For each direction, a Boolean matrix of unordered entity pairs by relations.
    ascending, descending = (
        sparse.csr_array(
            (np.ones(np.count_nonzero(mask), bool), (pair_ids[mask], relations[mask])),
            shape=(pair_ids[-1] + 1, relation_count),
        ).astype(np.int32)
        for mask in (is_ascending, ~is_ascending)
    )
    fact_counts = single_counts + ascending.sum(axis=0) + descending.sum(axis=0)
    overlaps = ascending.T @ descending
    overlaps = (overlaps + overlaps.T).tocoo()
    relations, candidates = overlaps.coords
    order = np.lexsort((-candidates, relations == candidates, overlaps.data))
    order = order[overlaps.data[order] / fact_counts[relations[order]] >= MIN_MIRRORED_FRACTION]
    mirrors[relations[order]] = candidates[order]  # The last assignment, the best, takes effect.
    return mirrors


def mirror_triples(triples: Int32Array, mirrors: Int64Array) -> Int32Array:
    """Return the mirror of each of `triples`, whose relations must all have one in `mirrors`."""
    result = triples[:, ::-1].copy()
    result[:, RELATION] = mirrors[triples[:, RELATION]]
    return result


def find_absent_mirrors(data: TrainingData) -> Int32Array:
    """Find the mirrors of the facts of `data` that are neither facts nor known negatives."""
    graph, facts = data.graph, data.graph.concatenate_splits()
    mirrors = find_mirror_relations(facts, len(graph.relations))
    triples = mirror_triples(facts[mirrors[facts[:, RELATION]] != NO_MIRROR], mirrors)
    known_keys = np.sort(graph.pack_triples(np.vstack([facts, *data.negatives.values()])))
    return triples[~isin_sorted(graph.pack_triples(triples), known_keys)]


def group_mirrored_facts(facts: IntArray, mirrors: Int64Array) -> Int64Array:
    """Return, for each of the distinct `facts`, the lowest row that a chain of mirrors links it to.

    `mirrors` is the result of `find_mirror_relations`.
    """
    heads, relations, tails = facts.T
    entity_count = int(max(heads.max(), tails.max())) + 1

    def pack(heads: IntArray, relations: IntArray, tails: IntArray) -> Int64Array:
        return pack_pairs(pack_pairs(heads, tails, entity_count), relations, len(mirrors))

    order, keys = sort_keys(pack(heads, relations, tails))
    rows = np.flatnonzero(mirrors[relations] != NO_MIRROR)
    row_order, mirror_keys = sort_keys(pack(tails[rows], mirrors[relations[rows]], heads[rows]))
    positions = np.searchsorted(keys, mirror_keys).clip(max=len(keys) - 1)
    has_mirror = keys[positions] == mirror_keys
    rows, mirror_rows = rows[row_order[has_mirror]], order[positions[has_mirror]]
    groups = np.arange(len(facts))
    while (groups[rows] != groups[mirror_rows]).any():
        np.minimum.at(groups, rows, groups[mirror_rows])
        np.minimum.at(groups, mirror_rows, groups[rows])
    return groups
