"""The top answers to queries, as ids."""

from typing import NamedTuple

import numpy as np

from kbtext.data.graph import COLUMN, HEAD, OTHER_SIDE, RELATION, TAIL, Field, Graph
from kbtext.data.indexes import FilterIndex
from kbtext.ranking.ranker import Ranker
from kbtext.utils.arrays import BoolArray, Float32Array, Int32Array, Int64Array
from kbtext.utils.lazy import compute_once


class Answers(NamedTuple):
    """One entry for each answer, ordered by query, then by falling score, then by id."""

    query_indices: Int64Array
    triples: Int32Array
    scores: Float32Array


class AnswerFinder:
    """Finds answers with `ranker`. A label of `graph` that is not in train is never one."""

    def __init__(self, ranker: Ranker, graph: Graph) -> None:
        self._ranker, self._graph = ranker, graph
        self._is_reflexive = np.zeros(len(graph.relations), bool)
        self._is_reflexive[graph.train[graph.train[:, HEAD] == graph.train[:, TAIL], RELATION]] = 1
        self._get_filter_index = compute_once(
            lambda target: FilterIndex(graph, graph.concatenate_splits(), target)
        )

    def find_answers(
        self,
        queries: Int32Array,
        target: Field,
        *,
        top_k: int,
        new_only: bool,
        candidate_mask: BoolArray | None = None,
    ) -> Answers:
        """Find the `top_k` best values of the `target` column for each row of `queries`.

        `new_only` excludes known facts. It also excludes the query entity itself, which similarity
        scorers rank highly, unless the relation links an entity to itself in train. If there is a
        `candidate_mask`, only the ids that it marks are answers.
        """

        def find_exclusions(query_indices: Int64Array) -> tuple[Int64Array, Int64Array]:
            block = queries[query_indices]
            parts: list[tuple[np.ndarray, ...]] = []
            if candidate_mask is not None:
                shape = len(block), len(candidate_mask)
                parts.append(np.nonzero(np.broadcast_to(~candidate_mask, shape)))
            if new_only:
                parts.append(self._get_filter_index(target).find_answers(block))
            if new_only and target != "relation":
                irreflexive = np.flatnonzero(~self._is_reflexive[block[:, RELATION]])
                parts.append((irreflexive, block[irreflexive, COLUMN[OTHER_SIDE[target]]]))
            rows, ids = map(np.concatenate, zip(*parts, strict=True))
            is_candidate = self._graph.is_embedded(target, ids)
            return rows[is_candidate], ids[is_candidate]

        ids, scores = self._ranker.find_top_k(
            queries,
            target,
            top_k,
            candidate_count=self._graph.count_embedded(target),
            exclusions=find_exclusions if new_only or candidate_mask is not None else None,
        )
        is_answer = scores > -np.inf
        query_indices = np.nonzero(is_answer)[0]
        triples = queries[query_indices]
        triples[:, COLUMN[target]] = ids[is_answer]
        return Answers(query_indices, triples, scores[is_answer])
