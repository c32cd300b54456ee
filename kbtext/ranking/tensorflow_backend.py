"""Ranking with TensorFlow operations alone, so that only the results leave a GPU."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from kbtext.ranking.backend import CandidateChunk, Exclusions, RankingBackend
from kbtext.ranking.batching import BatchPlan
from kbtext.ranking.evidence_scores import BatchEvidence
from kbtext.ranking.ranks import OUT_OF_DOMAIN_SCORE, BlockAnswers
from kbtext.utils.arrays import BoolArray, Float32Array, Float64Array, Int32Array, expand_ranges


class TensorFlowBackend(RankingBackend[tf.Tensor]):
    """Holds scores in tensors on the default device.

    The reductions run eagerly: their shapes depend on the data, so XLA would recompile each time.
    """

    def score_batch(
        self,
        plan: BatchPlan,
        query_rows: tuple[Float32Array, Float32Array],
        chunks: Sequence[CandidateChunk],
    ) -> tf.Tensor:
        first, second = map(tf.constant, query_rows)
        call_scorer = self._call_compiled_scorer if plan.is_compiled else self._call_scorer
        parts = [call_scorer(plan.target, first, second, x)[:, :size] for x, size in chunks]
        return tf.concat(parts, axis=1)

    def add_evidence(self, scores: tf.Tensor, evidence: BatchEvidence, block: slice) -> tf.Tensor:
        if evidence.wildcard_signals:
            scores += evidence.compute_wildcard_scores(block, scores.shape[1])
        # One signal has no duplicate indices, so a scatter for each keeps the sum deterministic.
        for indices, values in evidence.iterate_sparse_scores(block):
            scores = tf.tensor_scatter_nd_add(scores, indices, values)
        return scores

    def add_scores(self, scores: tf.Tensor, addend: tf.Tensor) -> tf.Tensor:
        return scores + addend

    def compute_ranks(
        self,
        scores: tf.Tensor,
        candidate_count: int,
        answers: BlockAnswers,
        is_in_domain: BoolArray | None,
    ) -> Float64Array:
        answer_count, row_count = len(answers.answer_ids), scores.shape[0]
        if not self.is_finite(scores, candidate_count):
            return np.full((answer_count, 3), np.nan)
        scores = scores[:, :candidate_count]
        if is_in_domain is not None:
            scores = tf.where(is_in_domain, scores, OUT_OF_DOMAIN_SCORE)
        # Each answer needs a copy of its query's row, so they are ranked `row_count` at a time.
        parts = (slice(start, start + row_count) for start in range(0, answer_count, row_count))
        return np.concatenate([count_ranks(scores, answers, part) for part in parts])

    def find_top_k(
        self, scores: tf.Tensor, candidate_count: int, top_k: int, exclusions: Exclusions | None
    ) -> tuple[Int32Array, Float32Array]:
        top_ids, top_scores = select_top_k(scores, candidate_count, top_k, exclusions)
        return np.asarray(top_ids), np.asarray(top_scores)

    def assign_scores(
        self, scores: tf.Tensor, entries: Exclusions, values: Float32Array
    ) -> tf.Tensor:
        return _assign_scores(scores, entries, values)

    def is_finite(self, scores: tf.Tensor, candidate_count: int) -> bool:
        return bool(tf.reduce_all(tf.math.is_finite(scores[:, :candidate_count])))


def count_ranks(scores: tf.Tensor, answers: BlockAnswers, part: slice) -> tf.Tensor:
    """Return the columns of `Ranks` for the slice `part` of `answers`, on the device."""
    row_indices, answer_ids = answers.row_indices[part], answers.answer_ids[part]
    answer_scores = tf.gather_nd(scores, np.column_stack([row_indices, answer_ids]))
    penalties = _compute_penalties(tf.gather(scores, row_indices), answer_scores[:, None])
    raw_penalties = tf.reduce_sum(penalties, axis=1) - 1  # The answer ties with itself.

    answer_indices, entries = expand_ranges(answers.known_starts[part], answers.known_ends[part])
    known_indices = np.column_stack([answer_indices, answers.known_ids[entries]])
    known_indices = known_indices[known_indices[:, 1] != answer_ids[answer_indices]]
    penalties = tf.tensor_scatter_nd_update(
        penalties, known_indices, tf.zeros(len(known_indices), tf.int64)
    )
    filtered_penalties = tf.reduce_sum(penalties, axis=1) - 1
    tie_counts = tf.math.count_nonzero(penalties == 1, axis=1) - 1
    return tf.stack([2 + raw_penalties, 2 + filtered_penalties, 2 * tie_counts], axis=1) / 2


def select_top_k(
    scores: tf.Tensor, candidate_count: int, top_k: int, exclusions: Exclusions | None
) -> tuple[tf.Tensor, tf.Tensor]:
    """Compute `RankingBackend.find_top_k`, and leave the result on the device."""
    if exclusions is not None:
        scores = _assign_scores(scores, exclusions, tf.fill([len(exclusions[0])], -np.inf))
    top_scores, top_ids = tf.math.top_k(scores[:, :candidate_count], top_k)
    return top_ids, top_scores


def _assign_scores(scores: tf.Tensor, entries: Exclusions, values: Float32Array) -> tf.Tensor:
    return tf.tensor_scatter_nd_update(scores, np.column_stack(entries).astype(np.int64), values)


def _compute_penalties(scores: tf.Tensor, answer_scores: tf.Tensor) -> tf.Tensor:
    """Count a higher score as 2 and a tie as 1: twice what each candidate adds to the rank."""
    # TensorFlow keeps many `int32` tensors in host memory, and `int64` ones on the GPU.
    return tf.cast(scores > answer_scores, tf.int64) + tf.cast(scores >= answer_scores, tf.int64)
