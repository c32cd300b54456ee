"""Triples seen from one end: a source entity, a directed relation id and a target entity."""

from typing import NamedTuple, Self

import numpy as np

from kbtext.data.graph import COLUMN, OTHER_SIDE, RELATION, Side
from kbtext.relation_paths.directed_ids import (
    invert_direction,
    is_inverse,
    to_directed_ids,
    to_relation_ids,
)
from kbtext.utils.arrays import Int32Array, IntArray


class DirectedTriples(NamedTuple):
    """Three arrays of ids with one entry for each triple."""

    sources: IntArray
    directed_ids: IntArray
    targets: IntArray

    @classmethod
    def from_triples(cls, triples: Int32Array, target: Side = "tail") -> Self:
        """Orient `triples` so that they lead to their `target` side."""
        directed_ids = to_directed_ids(triples[:, RELATION], int(target == "head"))
        return cls(triples[:, COLUMN[OTHER_SIDE[target]]], directed_ids, triples[:, COLUMN[target]])

    def to_triples(self) -> Int32Array:
        """Return head, relation and tail ids of shape `(triple_count, 3)`."""
        ends = self.sources, self.targets
        heads, tails = np.where(is_inverse(self.directed_ids), ends[::-1], ends)
        return np.stack([heads, to_relation_ids(self.directed_ids), tails], axis=1, dtype=np.int32)

    def reverse(self) -> DirectedTriples:
        """Return the same triples, seen from their other end."""
        return DirectedTriples(self.targets, invert_direction(self.directed_ids), self.sources)

    def replace_targets(self, candidates: IntArray) -> DirectedTriples:
        """Repeat each triple for its row of `candidates`, which has shape `(triple_count, k)`."""
        sources, directed_ids = (np.repeat(x, candidates.shape[1]) for x in self[:2])
        return DirectedTriples(sources, directed_ids, candidates.ravel())
