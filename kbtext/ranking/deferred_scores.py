"""Scores that are computed a few rows at a time, so that they are consumed while in the cache."""

from collections.abc import Callable, Sequence

import numpy as np

from kbtext.utils.arrays import Float32Array


class DeferredScores:
    """A `(query_count, candidate_count)` matrix that computes a slice of rows when indexed."""

    def __init__(self, compute_rows: Callable[[slice], Float32Array]) -> None:
        self._compute_rows = compute_rows

    def __getitem__(self, rows: slice) -> Float32Array:
        return self._compute_rows(rows)


def defer_weighted_sum(
    terms: Sequence[DeferredScores | Float32Array], weight: float
) -> DeferredScores:
    """Defer `weight * sum(terms)`. It accumulates in the rows of the first term if writable."""

    def compute_rows(rows: slice) -> Float32Array:
        total = terms[0][rows]
        for term in terms[1:]:
            total = _apply_in_place(np.add, total, term[rows])
        return total if weight == 1 else _apply_in_place(np.multiply, total, weight)

    return DeferredScores(compute_rows)


def _apply_in_place(
    operation: np.ufunc, scores: Float32Array, operand: Float32Array | float
) -> Float32Array:
    with np.errstate(all="ignore"):  # The consumer of the scores checks that they are finite.
        return operation(scores, operand, out=scores if scores.flags.writeable else None)
