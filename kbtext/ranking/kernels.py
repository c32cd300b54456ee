"""CPU kernels that score every query against every candidate.

A factor has a row for each query or each candidate, or one row for all. Every pair is summed in the
same order, so equal candidates tie exactly, and a score does not depend on the rest of its batch.
"""

from collections.abc import Iterable, Sequence
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from kbtext.ranking import tiles
from kbtext.ranking.deferred_scores import DeferredScores
from kbtext.utils.arrays import Float32Array

_ONE = np.ones((1, 1), np.float32)


def defer_dot_products(
    pairs: Iterable[tuple[ArrayLike, ArrayLike]], *, is_squared_distance: bool
) -> DeferredScores:
    """Evaluate the fields of a `DotProducts` factorization."""
    separated_pairs = (_separate_pair(*map(np.asarray, pair)) for pair in pairs)
    queries, candidates = zip(*separated_pairs, strict=True)
    shape = np.broadcast_shapes(*(x.shape[:-1] for x in queries))
    rows = [np.broadcast_to(x, (*shape, x.shape[-1])).reshape(-1, x.shape[-1]) for x in queries]
    columns = [x.reshape(-1, x.shape[-1]) for x in candidates]
    return _defer_all_pairs(tiles.NEGATED_SQRT if is_squared_distance else tiles.DOT, rows, columns)


def defer_l1_distances(a: ArrayLike, x: ArrayLike, b: ArrayLike, y: ArrayLike) -> DeferredScores:
    """Evaluate −‖a⊙x − b⊙y‖₁, where `a` and `b` are query factors. All but `y` may be scalars."""
    a, x, b, y = (np.asarray(factor, np.float32) for factor in (a, x, b, y))
    formula = tiles.NEGATED_L1_UNSCALED if not x.ndim and x == 1 else tiles.NEGATED_L1
    a, x, b = (factor if factor.ndim else np.full_like(y[:1], factor) for factor in (a, x, b))
    return _defer_all_pairs(formula, (a, b), (x, y))


def _separate_pair(left: Float32Array, right: Float32Array) -> tuple[Float32Array, Float32Array]:
    """Return `(query_factor, candidate_factor)` with the same dot products as the arguments.

    Two factors of equal shape belong to the same side. Their products are paired with a constant 1.
    """
    if left.shape == right.shape:
        matrices = (_to_read_only(x.reshape(-1, x.shape[-1])) for x in (left, right))
        left, right = tiles.compute_row_dots(*matrices).reshape(*left.shape[:-1], 1), _ONE
    is_swapped = left.shape[-2] > 1 or prod(right.shape[:-2]) > 1
    return (right, left) if is_swapped else (left, right)


def _defer_all_pairs(
    formula: int, queries: Sequence[Float32Array], candidates: Sequence[Float32Array]
) -> DeferredScores:
    query_count, candidate_count = max(map(len, queries)), max(map(len, candidates))
    factors = tuple(map(_to_read_only, queries)), tuple(map(_to_read_only, candidates))

    def compute_rows(rows: slice) -> Float32Array:
        start, end, _ = rows.indices(query_count)
        scores = tiles.score_all_pairs(formula, *factors, start, end, candidate_count)
        return scores[: end - start, :candidate_count]

    return DeferredScores(compute_rows)


def _to_read_only(factor: Float32Array) -> Float32Array:
    """Return a contiguous read-only view, since Numba requires one type for a tuple's members."""
    view = np.ascontiguousarray(factor).view()
    view.flags.writeable = False
    return view
