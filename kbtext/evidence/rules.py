"""The source `rules`: the confidence of the best mined rule that implies a triple."""

import numpy as np
from scipy import sparse

from kbtext.evidence.context import MultiHopSource
from kbtext.evidence.path_features import replace_entries
from kbtext.evidence.path_signals import Aggregator, compute_scaled_log_odds
from kbtext.utils.arrays import Float64Array


def _select_max_confidence(
    matrix: sparse.csr_array, confidences: Float64Array, _: float
) -> tuple[Float64Array, sparse.csr_array]:
    contributions = replace_entries(matrix, confidences)
    maxima = np.maximum.reduceat(contributions.data, contributions.indptr[:-1])
    return compute_scaled_log_odds(maxima), contributions


MAX_CONFIDENCE = Aggregator(
    lambda features: (features.smoothed_confidences, 0), _select_max_confidence
)
compute_rule_signals = MultiHopSource("rules", MAX_CONFIDENCE)
