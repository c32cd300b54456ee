"""Ranks the absent mirrors of known facts first.

kbtext's own split holds out a fact together with its mirror. The stages that are fitted on held-out
facts therefore see an absent mirror only as a negative, and learn to rank it low.
"""

from typing import Any

import numpy as np

from kbtext.data.graph import SIDES, Graph, Side
from kbtext.data.indexes import FilterIndex
from kbtext.ranking.backend import RankingBackend
from kbtext.utils.arrays import Int32Array

_MARGIN = 0.01  # Relative to the magnitude of the best score, plus 1.


class MirrorPromotion:
    """Raises each of the triples `mirrors` of `graph` just above the best score of its query."""

    def __init__(self, graph: Graph, mirrors: Int32Array) -> None:
        self._indexes = {side: FilterIndex(graph, mirrors, side) for side in SIDES}
        self._candidate_count = graph.embedded_entity_count

    def reorder_block(
        self, backend: RankingBackend, block: Any, queries: Int32Array, target: Side
    ) -> Any:
        """Return the `block` of scores for `queries` with the mirrors first. May overwrite it."""
        rows, ids = self._indexes[target].find_answers(queries)
        if not len(rows):
            return block
        best_scores = backend.find_top_k(block, self._candidate_count, 1, None)[1][rows, 0]
        scores = best_scores + _MARGIN * (np.abs(best_scores) + 1)
        return backend.assign_scores(block, (rows, ids), scores)
