"""Ranking on a CPU: SIMD kernels for factorized scores, and Numba loops for the reductions."""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np
import tensorflow as tf

from kbtext.data.graph import COLUMN, Field
from kbtext.ranking import kernels, reductions
from kbtext.ranking.backend import CandidateChunk, Exclusions, RankingBackend
from kbtext.ranking.batching import BatchPlan
from kbtext.ranking.deferred_scores import DeferredScores, defer_weighted_sum
from kbtext.ranking.evidence_scores import BatchEvidence
from kbtext.ranking.factor_tracer import FactorTracer
from kbtext.ranking.ranks import OUT_OF_DOMAIN_SCORE, BlockAnswers
from kbtext.ranking.scatter import scatter_signal
from kbtext.scorers import Scorer
from kbtext.scorers.composites import build_entity_term, build_relation_term
from kbtext.scorers.factorization import DotProducts, Factorization, L1Distances, WeightedSum
from kbtext.utils.arrays import BoolArray, Float32Array, Float64Array, Int32Array

_MAX_TRACED_QUERY_COUNT = 2  # A single query is padded to two.


class CpuBackend(RankingBackend[Float32Array]):
    """Holds scores in NumPy arrays. TensorFlow computes only factors and unfactorized scores."""

    has_kernels = True

    def __init__(self, scorer: Scorer) -> None:
        super().__init__(scorer)
        self._tracers: dict[Hashable, FactorTracer] = {}

    def score_batch(
        self,
        plan: BatchPlan,
        query_rows: tuple[Float32Array, Float32Array],
        chunks: Sequence[CandidateChunk],
    ) -> DeferredScores | Float32Array:
        first, second = map(tf.constant, query_rows)
        if len(chunks) == 1:
            return self._score_chunk(plan, first, second, chunks[0].vectors)
        scores = np.empty((len(first), sum(chunk.size for chunk in chunks)), np.float32)
        start = 0
        for vectors, size in chunks:
            chunk_scores = self._score_chunk(plan, first, second, vectors)[:]
            scores[:, start : start + size] = chunk_scores[:, :size]
            start += size
        return scores

    def add_evidence(
        self, scores: Float32Array, evidence: BatchEvidence, block: slice
    ) -> Float32Array:
        scores = np.require(scores, requirements="W")
        if evidence.wildcard_signals:
            scores += evidence.compute_wildcard_scores(block, scores.shape[1])
        queries, column = evidence.queries[block], COLUMN[evidence.target]
        for signal, weights, starts, ends, entry_indices in evidence.sparse_signals:
            ranges = starts[block], ends[block], entry_indices
            scatter_signal(scores, queries, column, ranges, signal.triples, signal.values, weights)
        return scores

    def add_scores(self, scores: Float32Array, addend: tf.Tensor) -> Float32Array:
        scores = np.require(scores, requirements="W")
        scores[:, : addend.shape[1]] += np.asarray(addend)
        return scores

    def compute_ranks(
        self,
        scores: Float32Array,
        candidate_count: int,
        answers: BlockAnswers,
        is_in_domain: BoolArray | None,
    ) -> Float64Array:
        if is_in_domain is not None:
            scores = scores[:, :candidate_count]
            scores = np.where(is_in_domain | ~np.isfinite(scores), scores, OUT_OF_DOMAIN_SCORE)
        return reductions.count_ranks(scores, candidate_count, *answers)

    def find_top_k(
        self, scores: Float32Array, candidate_count: int, top_k: int, exclusions: Exclusions | None
    ) -> tuple[Int32Array, Float32Array]:
        if exclusions is None:
            return reductions.select_top_k(scores, candidate_count, top_k)
        original_values = scores[exclusions]
        scores = self.assign_scores(scores, exclusions, np.full_like(original_values, -np.inf))
        result = reductions.select_top_k(scores, candidate_count, top_k)
        scores[exclusions] = original_values
        return result

    def assign_scores(
        self, scores: Float32Array, entries: Exclusions, values: Float32Array
    ) -> Float32Array:
        scores = np.require(scores, requirements="W")
        scores[entries] = values
        return scores

    def is_finite(self, scores: Float32Array, candidate_count: int) -> bool:
        return bool(np.isfinite(scores[:, :candidate_count]).all())

    def _score_chunk(self, plan: BatchPlan, *rows: tf.Tensor) -> DeferredScores | Float32Array:
        if plan.is_compiled:
            return np.asarray(self._call_compiled_scorer(plan.target, *rows))
        if len(rows[0]) <= _MAX_TRACED_QUERY_COUNT:
            key = plan.target, *(tuple(x.shape) for x in rows)
            with self._tracing_lock:
                if key not in self._tracers:
                    self._tracers[key] = FactorTracer(partial(self._factorize, plan.target))
            return evaluate_factorization(self._tracers[key](*rows))
        return evaluate_factorization(self._factorize(plan.target, *rows))

    def _factorize(self, target: Field, *rows: tf.Tensor) -> Factorization:
        build_term = build_relation_term if target == "relation" else build_entity_term
        return build_term(self.scorer, *self._get_scorer_arguments(target, *rows))


def evaluate_factorization(factorization: Factorization) -> DeferredScores | Float32Array:
    """Pass each term of `factorization` to its kernel, or to TensorFlow if it has none."""
    match factorization:
        case DotProducts(pairs, is_squared_distance):
            return kernels.defer_dot_products(pairs, is_squared_distance=is_squared_distance)
        case L1Distances((a, b), (x, y)):
            return kernels.defer_l1_distances(a, x, b, y)
        case WeightedSum(terms, weight):
            return defer_weighted_sum([evaluate_factorization(term) for term in terms], weight)
    return np.asarray(factorization.compute_scores())
