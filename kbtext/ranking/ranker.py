"""Scores queries against all candidates, and reduces the scores to ranks or top-k lists.

A triple becomes a rank in five steps:

1. `Ranker.compute_ranks` removes the target field, which leaves a query and its answer.
2. `Ranker._map_blocks` embeds a batch of queries, and `RankingBackend.score_batch` scores it.
3. `RankingBackend.add_evidence` adds the weighted signals, and `add_scores` the description
   retriever's scores, if the run has them.
4. `SecondStage.reorder_block` reorders the best entities, if the run has a reranker.
5. `RankingBackend.compute_ranks` counts the candidates that score higher than the answer.
"""

from collections.abc import Callable, Iterable
from threading import Lock
from typing import Any

import numpy as np
import tensorflow as tf

from kbtext.data.domains import Domains
from kbtext.data.graph import COLUMN, HEAD, OTHER_SIDE, RELATION, TAIL, Field, Side
from kbtext.data.indexes import FilterIndex
from kbtext.embeddings.representation import Embeddings
from kbtext.errors import NotFiniteError
from kbtext.evidence.evidence import Evidence
from kbtext.evidence.signals import build_indexes
from kbtext.ranking.backend import CandidateChunk, Exclusions, RankingBackend
from kbtext.ranking.batching import BatchPlan, compute_chunk_size, plan_batches, split_rows
from kbtext.ranking.description_scores import DescriptionScores
from kbtext.ranking.evidence_scores import BatchEvidence, add_evidence_to_triples
from kbtext.ranking.mirror_promotion import MirrorPromotion
from kbtext.ranking.ranks import BlockAnswers, Ranks
from kbtext.ranking.second_stage import SecondStage
from kbtext.ranking.tensorflow_backend import TensorFlowBackend
from kbtext.scorers import Scorer
from kbtext.utils.arrays import Float32Array, Int32Array, Int64Array, IntArray
from kbtext.utils.threads import map_in_threads

_TRIPLE_BATCH_SIZE = 1024
_BLOCKS_PER_RERANKING = 4  # A second stage has a high fixed cost for each call.


def create_backend(scorer: Scorer) -> RankingBackend:
    """Create a `TensorFlowBackend` for `scorer` if a GPU is visible, and else a `CpuBackend`."""
    if tf.config.get_visible_devices("GPU"):
        return TensorFlowBackend(scorer)
    from kbtext.ranking.cpu_backend import CpuBackend  # Numba is slow to import.

    return CpuBackend(scorer)


class Ranker:
    """Ranks candidates by `embeddings` plus `evidence` plus `descriptions`. It is thread-safe.

    A `second_stage` and a `promotion` reorder the entities of a query, but not in `score_triples`.
    A query is a row of head, relation and tail ids, whose `target` column is ignored. Every method
    that scores raises `NotFiniteError` if a score is NaN or infinite.
    """

    def __init__(
        self,
        backend: RankingBackend,
        embeddings: Embeddings,
        evidence: Evidence | None = None,
        second_stage: SecondStage | None = None,
        descriptions: DescriptionScores | None = None,
        promotion: MirrorPromotion | None = None,
    ) -> None:
        self._descriptions, self._promotion = descriptions, promotion
        self.scorer, self._second_stage = backend.scorer, second_stage
        self._backend, self._embeddings, self._evidence = backend, embeddings, evidence
        self._candidate_chunks: dict[str, list[CandidateChunk]] = {}
        self._cache_lock = Lock()

    def count_candidates(self, target: Field) -> int:
        """Count the entities, or the relations if `target` is `"relation"`."""
        if target == "relation":
            return len(self._embeddings.relations)
        return self._embeddings.entities.entity_count

    def compute_ranks(
        self,
        triples: Int32Array,
        target: Field,
        filter_index: FilterIndex,
        domains: Domains | None = None,
    ) -> Ranks:
        """Compute the raw and filtered rank of each triple's `target` field.

        Args:
            triples: Ids of shape `(triple_count, 3)`. Each distinct query is scored once.
            target: `"head"`, `"relation"` or `"tail"`.
            filter_index: Known answers to exclude from the filtered rank.
            domains: If given, candidates outside the relation's domain rank below all others.
        """
        keys = filter_index.pack_queries(triples)
        order = np.argsort(keys)
        sorted_triples = triples[order]
        _, starts, query_indices = np.unique(keys[order], return_index=True, return_inverse=True)
        queries, bounds = sorted_triples[starts], np.append(starts, len(triples))
        answer_ids = np.ascontiguousarray(sorted_triples[:, COLUMN[target]])
        known_starts, known_ends = filter_index.find_ranges(sorted_triples)
        ranks, candidate_count = np.empty((len(triples), 3)), self.count_candidates(target)

        def rank_block(block: slice, scores: Any) -> None:
            rows = slice(bounds[block.start], bounds[block.stop])  # The triples of these queries.
            known = filter_index.answers, known_starts[rows], known_ends[rows]
            answers = BlockAnswers(query_indices[rows] - block.start, answer_ids[rows], *known)
            mask = None
            if domains is not None:
                mask = domains.members[domains.domain_ids[queries[block, RELATION]]]
            ranks[order[rows]] = self._backend.compute_ranks(scores, candidate_count, answers, mask)

        self._map_blocks(rank_block, queries, target)
        if np.isnan(ranks).any():
            raise NotFiniteError(target)
        return Ranks(*ranks.T)

    def find_top_k(
        self,
        queries: Int32Array,
        target: Field,
        top_k: int,
        *,
        candidate_count: int,
        exclusions: Callable[[Int64Array], Exclusions] | None = None,
    ) -> tuple[Int32Array, Float32Array]:
        """Find the best candidates for each query. Among equal scores, the lower id is first.

        Args:
            queries: Ids of shape `(query_count, 3)`.
            target: The field to predict.
            top_k: The maximum number of candidates for each query.
            candidate_count: Only ids below this are candidates.
            exclusions: Maps the indices of a block of queries to `(row_indices, candidate_ids)`
                within that block. Those candidates get the score `-inf`.

        Returns:
            `(ids, scores)`, best first, each of shape `(query_count, min(top_k, candidate_count))`.
        """
        top_k = min(top_k, candidate_count)
        top_ids = np.empty((len(queries), top_k), np.int32)
        top_scores = np.empty((len(queries), top_k), np.float32)

        def select_block(query_indices: Int64Array, scores: Any) -> None:
            excluded = exclusions(query_indices) if exclusions else None
            result = self._backend.find_top_k(scores, candidate_count, top_k, excluded)
            top_ids[query_indices], top_scores[query_indices] = result

        self._map_finite_blocks(select_block, queries, target)
        return top_ids, top_scores

    def map_scores[T](
        self, function: Callable[[Int64Array, Float32Array], T], queries: Int32Array, target: Field
    ) -> list[T]:
        """Return `function(query_indices, scores)` for each block of `queries`, using all cores.

        `scores` has a row for each query and a column for each candidate of `target`. It may be
        read-only.
        """
        candidate_count = self.count_candidates(target)

        def call_on_host(query_indices: Int64Array, scores: Any) -> T:
            return function(query_indices, self._backend.copy_to_host(scores, candidate_count))

        return self._map_finite_blocks(call_on_host, queries, target)

    def score_candidates(self, queries: Int32Array, target: Field) -> Float32Array:
        """Return all scores for `target`, with shape `(len(queries), candidate_count)`."""
        scores = np.empty((len(queries), self.count_candidates(target)), np.float32)
        self.map_scores(scores.__setitem__, queries, target)
        return scores

    def score_triples(self, triples: Int32Array) -> Float32Array:
        """Return one score for each row of `triples`."""
        scores = self.score_embeddings(triples, "tail", triples[:, [TAIL]]).ravel()
        if self._evidence:
            add_evidence_to_triples(scores, self._evidence, triples)
        if self._descriptions:
            scores += self._descriptions.score_triples(triples)
        if not np.isfinite(scores).all():
            raise NotFiniteError("triple")
        return scores

    def score_embeddings(
        self, queries: Int32Array, target: Side, ids: IntArray, *, is_compiled: bool = False
    ) -> Float32Array:
        """Compute the embedding score of each query's triples, unchecked and without evidence.

        Args:
            queries: Ids of shape `(query_count, 3)`.
            target: The side that `ids` take.
            ids: The candidates. They and the result have shape `(query_count, candidate_count)`.
            is_compiled: Whether to use XLA, which is faster only over many calls.
        """
        order, scores = np.argsort(queries[:, RELATION]), np.empty(ids.shape, np.float32)
        embed, shares_relation = self._embeddings.embed, self.scorer.prefers_shared_relation
        is_compiled &= not shares_relation  # Those batches would mostly be padding.
        max_size = max(1, _TRIPLE_BATCH_SIZE // ids.shape[1])
        sizes = [max(1, max_size // divisor) for divisor in (64, 8, 1)]

        def score_batch(batch: slice) -> None:
            rows, size = order[batch], batch.stop - batch.start
            if is_compiled:  # XLA compiles each shape.
                rows = np.resize(rows, next(x for x in sizes if x >= size))
            columns = {field: queries[rows, column, None] for field, column in COLUMN.items()}
            columns[target] = ids[rows].astype(np.int32)
            if shares_relation:
                columns["relation"] = columns["relation"][:1]
            inputs = (embed(field, x.ravel()).reshape(*x.shape, -1) for field, x in columns.items())
            padded_scores = self._backend.score_triples(*inputs, is_compiled=is_compiled)
            scores[order[batch]] = padded_scores[:size]

        map_in_threads(
            score_batch, split_rows(queries[order], max_size, by_relation=shares_relation)
        )
        return scores

    def _map_blocks[T](
        self, function: Callable[[slice, Any], T], queries: Int32Array, target: Field
    ) -> list[T]:
        """Call `function(block, scores)` on slices of `queries`, which are grouped by relation.

        The scores are on the backend's device. They are unchecked, and may have padding columns.
        """
        backend, evidence = self._backend, self._evidence
        if evidence:
            build_indexes(evidence.signals.values(), evidence.graph, target)
        chunks = self._get_candidate_chunks(target)
        counts = len(queries), self.count_candidates(target)
        plan = plan_batches(self.scorer, target, *counts, has_kernels=backend.has_kernels)
        second_stage = None if target == "relation" else self._second_stage
        block_size = plan.block_size * (_BLOCKS_PER_RERANKING if second_stage else 1)

        def process_batch(batch: slice) -> list[T]:
            batch_queries, results = queries[batch], []
            query_rows = self._embed_queries(plan.pad_batch(batch_queries), plan)
            batch_scores = backend.score_batch(plan, query_rows, chunks)
            batch_evidence = BatchEvidence(evidence, batch_queries, target) if evidence else None
            for block in split_rows(batch_queries, block_size):
                scores = batch_scores[block]
                if batch_evidence:
                    scores = backend.add_evidence(scores, batch_evidence, block)
                if self._descriptions and target != "relation":
                    addend = self._descriptions.score_candidates(batch_queries[block], target)
                    scores = backend.add_scores(scores, addend)
                for stage in (second_stage, self._promotion):
                    if stage and target != "relation":
                        scores = stage.reorder_block(backend, scores, batch_queries[block], target)
                rows = slice(batch.start + block.start, batch.start + block.stop)
                results.append(function(rows, scores))
            return results

        batches = split_rows(queries, plan.batch_size, by_relation=plan.shares_relation)
        batch_results = map_in_threads(process_batch, batches, f"Ranking {target}s")
        return [result for results in batch_results for result in results]

    def _map_finite_blocks[T](
        self, function: Callable[[Int64Array, Any], T], queries: Int32Array, target: Field
    ) -> list[T]:
        """Call `function(query_indices, scores)` on checked blocks of `queries` in any order."""
        order = np.argsort(queries[:, RELATION], kind="stable")

        def check_and_call(block: slice, scores: Any) -> T:
            if not self._backend.is_finite(scores, self.count_candidates(target)):
                raise NotFiniteError(target)
            return function(order[block], scores)

        return self._map_blocks(check_and_call, queries[order], target)

    def _embed_queries(
        self, queries: Int32Array, plan: BatchPlan
    ) -> tuple[Float32Array, Float32Array]:
        embed = self._embeddings.embed
        if plan.target == "relation":
            return embed("head", queries[:, HEAD]), embed("tail", queries[:, TAIL])
        side = OTHER_SIDE[plan.target]
        relation_ids = queries[:1, RELATION] if plan.shares_relation else queries[:, RELATION]
        return embed(side, queries[:, COLUMN[side]]), embed("relation", relation_ids)

    def _get_candidate_chunks(self, target: Field) -> list[CandidateChunk]:
        """Return the candidates on the device, loading them at the first call."""
        kind = "relation" if target == "relation" else "entity"
        with self._cache_lock:
            if kind not in self._candidate_chunks:
                size = compute_chunk_size(self.count_candidates(target))
                chunks = self._iterate_candidates(target, size)
                self._candidate_chunks[kind] = [self._backend.load_chunk(x, size) for x in chunks]
            return self._candidate_chunks[kind]

    def _iterate_candidates(self, target: Field, chunk_size: int) -> Iterable[Float32Array]:
        if target != "relation":
            return self._embeddings.entities.iterate_chunks(chunk_size)
        relations = self._embeddings.relations
        return np.split(relations, range(chunk_size, len(relations), chunk_size))
