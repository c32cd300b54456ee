"""The interface through which a reranker reorders the best candidates of each query."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from kbtext.data.graph import Side
from kbtext.errors import NotFiniteError
from kbtext.ranking.backend import Exclusions, RankingBackend
from kbtext.utils.arrays import Float32Array, Int32Array


class SecondStage(ABC):
    """Orders each query's candidate set: its best entities by the first stage's score.

    The members of a set exchange their first-stage scores. Every other entity therefore keeps its
    score and its position, and ranks, top-k lists and score matrices all show one order.

    Attributes:
        set_size: The maximum number of entities in a set.
        candidate_count: Only entity ids below this can be in a set.
    """

    set_size: int
    candidate_count: int

    @abstractmethod
    def find_exclusions(self, queries: Int32Array, target: Side) -> Exclusions:
        """Return `(row_indices, entity_ids)` of the entities that cannot be in a query's set."""

    @abstractmethod
    def rescore(
        self, queries: Int32Array, target: Side, ids: Int32Array, scores: Float32Array
    ) -> Float32Array:
        """Return new scores, of any scale, for the candidate sets of `queries`.

        `ids` and their first-stage `scores` have shape `(query_count, set_size)`, best first. A
        score of `-inf` marks padding.
        """

    def reorder_block(
        self, backend: RankingBackend, block: Any, queries: Int32Array, target: Side
    ) -> Any:
        """Return the `block` of scores for `queries` with each set reordered. May overwrite it."""
        if not backend.is_finite(block, self.candidate_count):
            raise NotFiniteError(target)
        exclusions = self.find_exclusions(queries, target)
        ids, scores = backend.find_top_k(block, self.candidate_count, self.set_size, exclusions)
        is_member = np.isfinite(scores)
        new_scores = self.rescore(queries, target, ids, scores)
        if not np.isfinite(new_scores).all():
            raise NotFiniteError(target)
        order = np.argsort(np.where(is_member, -new_scores, np.inf), axis=1, kind="stable")
        entries = np.nonzero(is_member)[0], np.take_along_axis(ids, order, axis=1)[is_member]
        return backend.assign_scores(block, entries, scores[is_member])
