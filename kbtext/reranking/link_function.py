"""Maps a network's logits to the log odds of being held out: linearly, and up to a ceiling.

Even a certain fact may be missing instead of held out, so the true odds have a ceiling. A network
extrapolates beyond it, which would overstate the best discoveries.
"""

import numpy as np

from kbtext.data.graph import RELATION
from kbtext.reranking.pool_sampling import PoolSample
from kbtext.utils.arrays import Float32Array, Float64Array

_PRIOR_WEIGHT = 0.5
_SHIFT_PSEUDOCOUNT = 20  # In held-out facts. It shrinks a rare relation toward the common shift.
_SHIFT_ITERATION_COUNT = 8


def apply_link(logits: np.ndarray, link: np.ndarray) -> Float64Array:
    """Convert `logits` to log odds. `link` holds a slope, an intercept and the ceiling."""
    slope, intercept, ceiling = link.astype(float)
    return -np.logaddexp(-(slope * logits + intercept), -ceiling)


def fit_link(logits: Float32Array, intercept: float, pool: PoolSample) -> Float32Array:
    """Fit a link to the out-of-fold `logits` of `pool`, starting from the given `intercept`."""
    from scipy import optimize  # Slow to import.

    prior, log_rates = np.array([1, intercept, 0]), np.log(pool.rates)

    def compute_loss(link: Float64Array) -> float:
        sample_logits = apply_link(logits, link) - log_rates
        loss = np.logaddexp(0, sample_logits).sum() - sample_logits[pool.is_held_out].sum()
        return loss + _PRIOR_WEIGHT * np.sum((link - prior) ** 2)

    bounds = [(0.1, None), (None, None), (None, None)]
    return optimize.minimize(compute_loss, prior, bounds=bounds).x.astype(np.float32)


def sum_odds_by_relation(
    log_odds: Float64Array, pool: PoolSample, relation_count: int
) -> Float64Array:
    """Estimate each relation's total odds over the population that `pool` was sampled from."""
    return np.bincount(pool.triples[:, RELATION], np.exp(log_odds) / pool.rates, relation_count)


def fit_shifts(
    logits: Float64Array, link: Float32Array, pool: PoolSample, expected_sums: Float32Array
) -> Float32Array:
    """Find a shift of each relation's `logits` that makes its odds sum to its `expected_sums`."""
    shifts, common_shift = np.zeros(len(expected_sums)), 0.0
    for _ in range(_SHIFT_ITERATION_COUNT):
        sums, common_sums = (
            sum_odds_by_relation(apply_link(logits + x, link), pool, len(shifts))
            for x in (shifts[pool.triples[:, RELATION]], common_shift)
        )
        common_shift += np.log((expected_sums.sum() + 1) / (common_sums.sum() + 1))
        priors = _SHIFT_PSEUDOCOUNT * np.exp(shifts - common_shift)
        shifts += np.log((expected_sums + _SHIFT_PSEUDOCOUNT) / (sums + priors))
    return shifts.astype(np.float32)
