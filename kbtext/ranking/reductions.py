"""Numba loops that reduce a block of scores to ranks or to top-k lists, without copying it."""

import numba
import numpy as np

from kbtext.ranking.compilation import compile_kernel
from kbtext.utils.arrays import Float32Array, Float64Array, Int32Array, Int64Array


@compile_kernel()
def count_ranks(
    scores: Float32Array,
    candidate_count: int,
    row_indices: Int64Array,
    answer_ids: Int32Array,
    known_ids: Int32Array,
    known_starts: Int64Array,
    known_ends: Int64Array,
) -> Float64Array:
    """Return the columns of `Ranks` for the fields of `BlockAnswers`. A non-finite row has NaN."""
    ranks = np.empty((len(row_indices), 3))
    for i in range(len(row_indices)):
        row = scores[row_indices[i]]
        answer_score = row[answer_ids[i]]
        higher_count, finite_count = np.int32(0), np.int32(0)
        tie_count = np.int32(-1)  # The answer ties with itself.
        for candidate in range(candidate_count):
            score = row[candidate]
            # The casts keep the sums in 32-bit lanes, of which twice as many fit a register.
            higher_count = np.int32(higher_count + np.int32(score > answer_score))
            tie_count = np.int32(tie_count + np.int32(score == answer_score))
            finite_count = np.int32(finite_count + np.int32(abs(score) < np.float32(np.inf)))
        known_higher_count = known_tie_count = 0
        for known_id in known_ids[known_starts[i] : known_ends[i]]:
            if known_id != answer_ids[i]:
                known_higher_count += int(row[known_id] > answer_score)
                known_tie_count += int(row[known_id] == answer_score)
        is_finite = finite_count == candidate_count
        ranks[i, 0] = 1 + higher_count + tie_count / 2 if is_finite else np.nan
        ranks[i, 1] = ranks[i, 0] - known_higher_count - known_tie_count / 2
        ranks[i, 2] = tie_count - known_tie_count
    return ranks


@compile_kernel()
def select_top_k(
    scores: Float32Array, candidate_count: int, top_k: int
) -> tuple[Int32Array, Float32Array]:
    """Return the `(ids, scores)` of each row's `top_k` best candidates, lower id first in ties."""
    # Each row of the results is a heap with its worst entry at the root. The initial entries are
    # worse than any candidate.
    top_ids = np.full((len(scores), top_k), candidate_count, np.int32)
    top_scores = np.full((len(scores), top_k), -np.inf, np.float32)
    for i in range(len(scores) if top_k else 0):
        row, heap_ids, heap_scores = scores[i], top_ids[i], top_scores[i]
        for candidate in range(candidate_count):
            if row[candidate] > heap_scores[0] or candidate < top_k:
                _replace_root(heap_ids, heap_scores, top_k, candidate, row[candidate])
        for size in range(top_k - 1, 0, -1):  # Heapsort.
            last_id, last_score = np.int64(heap_ids[size]), heap_scores[size]
            heap_ids[size], heap_scores[size] = heap_ids[0], heap_scores[0]
            _replace_root(heap_ids, heap_scores, size, last_id, last_score)
    return top_ids, top_scores


@compile_kernel()
def _replace_root(
    ids: Int32Array, scores: Float32Array, size: int, new_id: int, new_score: float
) -> None:
    """Replace the root of the heap in the first `size` elements, and sift the new entry down."""
    index, child = 0, 1
    while child < size:
        if child + 1 < size and _is_worse(
            ids[child + 1], scores[child + 1], ids[child], scores[child]
        ):
            child += 1
        if not _is_worse(ids[child], scores[child], new_id, new_score):
            break
        ids[index], scores[index] = ids[child], scores[child]
        index, child = child, 2 * child + 1
    ids[index], scores[index] = new_id, new_score


@numba.njit(inline="always")
def _is_worse(first_id: int, first_score: float, second_id: int, second_score: float) -> bool:
    return first_score < second_score or (first_score == second_score and first_id > second_id)
