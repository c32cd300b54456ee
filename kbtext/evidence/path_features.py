"""The relation paths between entity pairs, as features of one relation."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kbtext.relation_paths.adjacency import RelationAdjacency
from kbtext.relation_paths.directed_ids import to_directed_ids
from kbtext.relation_paths.paths import RelationPaths
from kbtext.relation_paths.rule_bodies import ConnectedPairs
from kbtext.relation_paths.rules import RuleTable
from kbtext.utils.arrays import (
    BoolArray,
    Float64Array,
    Int64Array,
    isin_sorted,
    pack_pairs,
    sort_keys,
    unpack_pairs,
)

_CONFIDENCE_PSEUDOCOUNT = 5  # Added to each body size, so that 2 of 2 ranks below 90 of 100.


class PathFeatures(NamedTuple):
    """The rules of one relation, and every entity pair that any of their bodies connects.

    Attributes:
        rules: The rules, which all have the same head.
        pairs: Head and tail ids of shape `(pair_count, 2)`.
        matrix: Grounding counts or probabilities of shape `(pair_count, rule_count)`.
        is_fact: Whether the relation connects each pair.
    """

    rules: RuleTable
    pairs: Int64Array
    matrix: sparse.csr_array
    is_fact: BoolArray

    @property
    def smoothed_confidences(self) -> Float64Array:
        """The confidence of each rule, discounted where its body connects few pairs."""
        return self.rules.supports / (self.rules.body_sizes + _CONFIDENCE_PSEUDOCOUNT)


def replace_entries(matrix: sparse.csr_array, column_values: Float64Array) -> sparse.csr_array:
    """Return `matrix` with each stored entry replaced by its column's one of `column_values`."""
    return sparse.csr_array(
        (column_values[matrix.indices], matrix.indices, matrix.indptr), matrix.shape
    )


def compute_features(
    adjacency: RelationAdjacency,
    heads: Int64Array,
    bodies: RelationPaths,
    chunks: Iterable[ConnectedPairs],
) -> PathFeatures:
    """Collect the pairs `chunks` that the `bodies` connect. All `heads` are one relation."""
    columns, sources, targets, values = map(np.concatenate, zip(*chunks, strict=True))
    order, keys = sort_keys(pack_pairs(sources, targets, adjacency.entity_count))
    starts = np.flatnonzero(np.diff(keys, prepend=-1, append=-2))
    pair_keys = keys[starts[:-1]]
    fact_keys = adjacency.pair_keys[adjacency.get_edge_slice(to_directed_ids(heads[0]))]
    is_fact = isin_sorted(pair_keys, fact_keys)
    shape = len(pair_keys), len(heads)
    matrix = sparse.csr_array((values[order], columns[order], starts), shape)
    supports = np.bincount(matrix[is_fact].indices, minlength=len(heads))
    body_sizes = np.bincount(matrix.indices, minlength=len(heads))
    pairs = np.stack(unpack_pairs(pair_keys, adjacency.entity_count), axis=1)
    return PathFeatures(RuleTable(heads, bodies, supports, body_sizes), pairs, matrix, is_fact)
