"""A paired bootstrap interval for the difference between two methods."""

from typing import NamedTuple

import numpy as np

from kbtext.utils.arrays import Float64Array

_RESAMPLE_COUNT = 2000
_MAX_CHUNK_FLOATS = 1 << 22


class Interval(NamedTuple):
    """A `mean`, and the limits of its 95% confidence interval."""

    mean: float
    low: float
    high: float


def compute_bootstrap_interval(differences: Float64Array) -> Interval:
    """Compute the percentile interval of the mean of two or more paired `differences`."""
    from scipy import stats  # Slow to import.

    result = stats.bootstrap(
        (differences,),
        np.mean,
        n_resamples=_RESAMPLE_COUNT,
        batch=max(1, _MAX_CHUNK_FLOATS // len(differences)),
        method="percentile",
        rng=0,
    )
    return Interval(float(differences.mean()), *map(float, result.confidence_interval))
