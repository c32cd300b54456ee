"""Retrieves the top candidates of held-out queries, with their embedding scores and signals."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from kbtext.data.graph import COLUMN, RELATION, SIDES, Graph, Side
from kbtext.data.indexes import FilterIndex
from kbtext.evidence.signals import Signal, build_indexes
from kbtext.ranking.ranker import Ranker
from kbtext.utils.arrays import (
    BoolArray,
    Float32Array,
    Int32Array,
    Int64Array,
    isin_sorted,
    pack_pairs,
)

_TOP_K = 50  # Candidates retrieved by embedding score, and again by the unweighted sum of signals.


class CandidateSets(NamedTuple):
    """One row for each retrieved negative of a query and for its answer, grouped by query.

    Attributes:
        features: The embedding score, then `(signal_count, relation_count)` columns, flattened.
        triple_indices: The held-out triple from which the row's query comes.
        query_ids: Identifies the triple together with its target side.
        is_answer: Whether the row is the held-out triple itself.
        is_retrieved: Whether the query's answer is among the top candidates.
        is_test_fact: Used only to filter the reported MRR like any other, never to fit.
    """

    features: sparse.csr_array
    triple_indices: Int64Array
    query_ids: Int64Array
    is_answer: BoolArray
    is_retrieved: BoolArray
    is_test_fact: BoolArray

    def select_rows(self, mask: BoolArray) -> CandidateSets:
        """Return the rows where `mask` is true."""
        arrays: list[Any] = [array[mask] for array in self]
        return CandidateSets(*arrays)

    def find_query_ranges(self) -> tuple[Int64Array, Int64Array]:
        """Return the first row and the row count of each query."""
        starts = np.flatnonzero(np.diff(self.query_ids, prepend=-1))
        return starts, np.diff(starts, append=len(self.query_ids))


def retrieve_candidates(
    signals: list[Signal], ranker: Ranker, graph: Graph, triples: Int32Array
) -> CandidateSets:
    """Retrieve candidates for the head and for the tail of each of `triples`.

    Args:
        signals: The features, beside the embedding score.
        ranker: Gives the embedding scores.
        graph: Facts of its train and valid splits are not negatives.
        triples: Held-out ids of shape `(triple_count, 3)`.
    """
    return _concatenate([_retrieve_side(signals, ranker, graph, triples, side) for side in SIDES])


def _retrieve_side(
    signals: list[Signal], ranker: Ranker, graph: Graph, triples: Int32Array, side: Side
) -> CandidateSets:
    filter_index = FilterIndex(graph, np.concatenate([graph.train, graph.valid]), side)
    relation_count, test_keys = len(graph.relations), np.sort(graph.pack_triples(graph.test))
    is_embedded = graph.is_embedded(side, np.arange(len(graph.entities)))
    build_indexes(signals, graph, side)

    def retrieve_block(triple_indices: Int64Array, scores: Float32Array) -> CandidateSets:
        queries = triples[triple_indices]
        answers = queries[:, COLUMN[side]]
        is_negative = np.tile(is_embedded, (len(queries), 1))
        rows, answer_indices = filter_index.find_matches(queries)
        is_negative[rows, filter_index.answers[answer_indices]] = False

        # A signal with a wildcard on this side adds the same value to every candidate.
        matches = {
            index: _find_candidate_values(signal, graph, queries, side)
            for index, signal in enumerate(signals)
            if signal.wildcard_field != side
        }
        signal_sums = np.zeros(scores.shape, np.float32)
        for rows, candidates, values in matches.values():
            signal_sums[rows, candidates] += values
        is_selected = _is_in_top_k(scores, is_negative) | _is_in_top_k(signal_sums, is_negative)
        answer_coordinates = np.arange(len(queries)), answers
        is_retrieved = is_selected[answer_coordinates]
        is_selected &= is_negative
        is_selected[answer_coordinates] = True

        query_indices, candidate_ids = np.nonzero(is_selected)
        row_count = len(query_indices)
        feature_rows = np.empty(scores.shape, np.int32)
        feature_rows[query_indices, candidate_ids] = np.arange(row_count)
        entries: list[tuple[Any, ...]] = [
            (scores[query_indices, candidate_ids], np.arange(row_count), np.zeros(row_count, int))
        ]
        for index, (rows, candidates, values) in matches.items():
            mask = is_selected[rows, candidates]
            columns = 1 + index * relation_count + queries[rows[mask], RELATION]
            entries.append((values[mask], feature_rows[rows[mask], candidates[mask]], columns))
        values, *coordinates = map(np.concatenate, zip(*entries, strict=True))
        shape = row_count, 1 + len(signals) * relation_count

        is_answer = candidate_ids == answers[query_indices]
        candidate_triples = queries[query_indices]
        candidate_triples[:, COLUMN[side]] = candidate_ids
        return CandidateSets(
            features=sparse.csr_array((values.astype(float), tuple(coordinates)), shape),
            triple_indices=triple_indices[query_indices],
            query_ids=pack_pairs(
                triple_indices[query_indices], np.full(row_count, SIDES.index(side)), len(SIDES)
            ),
            is_answer=is_answer,
            is_retrieved=is_retrieved[query_indices],
            is_test_fact=isin_sorted(graph.pack_triples(candidate_triples), test_keys) & ~is_answer,
        )

    return _concatenate(ranker.map_scores(retrieve_block, triples, side))


def _find_candidate_values(
    signal: Signal, graph: Graph, queries: Int32Array, side: Side
) -> tuple[Int64Array, Int32Array, Float32Array]:
    """Return `(query_indices, candidate_ids, values)` for the entries that match `queries`."""
    query_indices, entry_indices = signal.find_matches(graph, queries, side)
    return query_indices, signal.triples[entry_indices, COLUMN[side]], signal.values[entry_indices]


def _is_in_top_k(scores: Float32Array, is_negative: BoolArray) -> BoolArray:
    """Test which scores exceed that of their row's negative at rank `_TOP_K + 1`."""
    if scores.shape[1] <= _TOP_K:
        return np.ones(scores.shape, bool)
    # `partition` is slower than `sort` when most values are equal.
    negative_scores = np.where(is_negative, scores, -np.inf)
    negative_scores.sort(axis=1)
    return scores > negative_scores[:, -_TOP_K - 1, None]


def _concatenate(chunks: list[CandidateSets]) -> CandidateSets:
    features, *arrays = zip(*chunks, strict=True)
    return CandidateSets(sparse.vstack(features, "csr"), *map(np.concatenate, arrays))
