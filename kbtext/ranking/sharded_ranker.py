"""Ranks the entities of a table that is not in memory, one partition at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kbtext.data.domains import Domains
from kbtext.data.graph import COLUMN, HEAD, OTHER_SIDE, TAIL, Field, Graph, Side
from kbtext.data.indexes import FilterIndex
from kbtext.embeddings.representation import Embeddings, EntityRepresentation, FrozenEntityTable
from kbtext.ranking.backend import Exclusions, RankingBackend
from kbtext.ranking.batching import MAX_CHUNK_SIZE, split_rows
from kbtext.ranking.ranker import Ranker
from kbtext.ranking.ranks import Ranks
from kbtext.utils.arrays import Float32Array, Float64Array, Int32Array, Int64Array, isin_sorted
from kbtext.utils.progress import log_progress

_MIN_PARTITION_SIZE = MAX_CHUNK_SIZE // 2
_DENSE_BLOCK_FLOATS = 1 << 24


class LocalShard(NamedTuple):
    """The candidates that one worker ranks.

    Attributes:
        rows: Their vectors, indexed from 0.
        first_id: The entity id of row 0.
        sum_across_workers: Sums an array over all workers, each of which must call it.
    """

    rows: EntityRepresentation
    first_id: int = 0
    sum_across_workers: Callable[[np.ndarray], np.ndarray] = np.asarray


class ShardedRanker(Ranker):
    """Gives the results of a `Ranker` without evidence, by merging those of small rankers.

    Args:
        backend: Computes the scores.
        embeddings: Only a few rows of their entities are read at a time.
        graph: The graph that the ids refer to.
        shard: If given, this worker counts only these candidates. Every worker must then call
            `compute_ranks` with the same arguments, and no other method.
    """

    def __init__(
        self,
        backend: RankingBackend,
        embeddings: Embeddings,
        graph: Graph,
        shard: LocalShard | None = None,
    ) -> None:
        super().__init__(backend, embeddings)
        self._graph, self._shard = graph, shard or LocalShard(embeddings.entities)

    def compute_ranks(
        self,
        triples: Int32Array,
        target: Field,
        filter_index: FilterIndex,
        domains: Domains | None = None,
    ) -> Ranks:
        """Rank among the entities of `triples`, and add what each partition adds to those ranks."""
        base_ids = np.unique(triples[:, [HEAD, TAIL]]).astype(np.int64)
        base_vectors = self._embeddings.entities.embed(base_ids)
        first_rows = np.unique(filter_index.pack_queries(triples), return_index=True)[1]
        query_indices, answer_ids = filter_index.find_answers(triples[first_rows])
        known = triples[first_rows[query_indices]]
        known[:, COLUMN[target]] = answer_ids

        def compute_partial_ranks(ids: Int64Array, vectors: Float32Array) -> Float64Array:
            """`ids` are sorted, and their indices replace them."""
            local_triples, local_known = triples.copy(), known[_has_ids(known, ids)]
            for rows in (local_triples, local_known):
                rows[:, [HEAD, TAIL]] = np.searchsorted(ids, rows[:, [HEAD, TAIL]])
            local_domains = domains
            if domains is not None and target != "relation":
                local_domains = domains._replace(members=domains.members[:, ids])
            index = FilterIndex(self._graph, local_known, target)
            ranker = self._create_ranker(vectors)
            return np.array(ranker.compute_ranks(local_triples, target, index, local_domains))

        base_ranks = compute_partial_ranks(base_ids, base_vectors)
        if target == "relation":
            return Ranks(*base_ranks)
        increments = np.zeros_like(base_ranks)
        for partition, vectors in self._iterate_partitions(len(base_ids)):
            partition_ids = np.arange(partition.start, partition.stop)
            ids, rows = np.unique(np.append(base_ids, partition_ids), return_index=True)
            increments += (
                compute_partial_ranks(ids, np.vstack([base_vectors, vectors])[rows]) - base_ranks
            )
        return Ranks(*base_ranks + self._shard.sum_across_workers(increments))

    def find_top_k(
        self,
        queries: Int32Array,
        target: Field,
        top_k: int,
        *,
        candidate_count: int,
        exclusions: Callable[[Int64Array], Exclusions] | None = None,
    ) -> tuple[Int32Array, Float32Array]:
        if target == "relation":
            return super().find_top_k(
                queries, target, top_k, candidate_count=candidate_count, exclusions=exclusions
            )
        top_ids = np.zeros((len(queries), 0), np.int32)
        top_scores = np.zeros((len(queries), 0), np.float32)
        for ids, ranker, local_queries in self._iterate_rankers(queries, target, candidate_count):
            local_exclusions = exclusions and partial(_localize_exclusions, exclusions, ids)
            indices, scores = ranker.find_top_k(
                local_queries, target, top_k, candidate_count=len(ids), exclusions=local_exclusions
            )
            top_ids = np.hstack([top_ids, indices + ids.start])
            top_scores = np.hstack([top_scores, scores])
            order = np.argsort(-top_scores, axis=1, kind="stable")[:, :top_k]
            top_ids = np.take_along_axis(top_ids, order, axis=1)
            top_scores = np.take_along_axis(top_scores, order, axis=1)
        return top_ids, top_scores

    def map_scores[T](
        self, function: Callable[[Int64Array, Float32Array], T], queries: Int32Array, target: Field
    ) -> list[T]:
        if target == "relation":
            return super().map_scores(function, queries, target)
        results, count = [], self.count_candidates(target)
        for block in split_rows(queries, max(1, _DENSE_BLOCK_FLOATS // count)):
            parts = [
                ranker.score_candidates(local_queries, target)[:, : len(ids)]
                for ids, ranker, local_queries in self._iterate_rankers(
                    queries[block], target, count
                )
            ]
            results.append(function(np.arange(block.start, block.stop), np.hstack(parts)))
        return results

    def _iterate_rankers(
        self, queries: Int32Array, target: Side, candidate_count: int
    ) -> Iterator[tuple[range, Ranker, Int32Array]]:
        """Yield a partition's ids, a ranker of it and the query entities, and `queries` for it."""
        column = COLUMN[OTHER_SIDE[target]]
        query_ids, indices = np.unique(queries[:, column], return_inverse=True)
        query_vectors = self._embeddings.entities.embed(query_ids)
        for ids, vectors in self._iterate_partitions(len(query_ids)):
            if ids.start < candidate_count:
                local_queries = queries.copy()
                local_queries[:, column] = len(ids) + indices
                ranker = self._create_ranker(np.vstack([vectors, query_vectors]))
                yield ids[: candidate_count - ids.start], ranker, local_queries

    def _iterate_partitions(self, extra_count: int) -> Iterator[tuple[range, Float32Array]]:
        """With its `extra_count` other entities, a partition is one chunk if that costs little."""
        size = max(MAX_CHUNK_SIZE - extra_count, _MIN_PARTITION_SIZE, 4 * extra_count)
        rows, start, _ = self._shard
        partition_count = -(-rows.entity_count // size)
        for vectors in log_progress(rows.iterate_chunks(size), partition_count, "Ranking entities"):
            yield range(start, start + len(vectors)), vectors
            start += len(vectors)

    def _create_ranker(self, vectors: Float32Array) -> Ranker:
        return Ranker(self._backend, replace(self._embeddings, entities=FrozenEntityTable(vectors)))


def _has_ids(triples: Int32Array, sorted_ids: Int64Array) -> np.ndarray:
    return isin_sorted(triples[:, [HEAD, TAIL]].astype(np.int64), sorted_ids).all(axis=1)


def _localize_exclusions(
    exclusions: Callable[[Int64Array], Exclusions], ids: range, query_indices: Int64Array
) -> Exclusions:
    rows, entity_ids = exclusions(query_indices)
    is_local = (entity_ids >= ids.start) & (entity_ids < ids.stop)
    return rows[is_local], entity_ids[is_local] - ids.start
