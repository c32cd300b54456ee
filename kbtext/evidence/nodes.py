"""The source `nodes`: NodeFeat (Toutanova and Chen 2015)."""

import numpy as np

from kbtext.data.graph import COLUMN, OTHER_SIDE, SIDES
from kbtext.evidence.context import EvidenceContext
from kbtext.evidence.signals import NO_REASONS, WILDCARD_ID, Signal
from kbtext.utils.arrays import Float32Array, Int64Array

_PSEUDOCOUNT = 0.1  # The count of an entity that never occurs on that side of the relation.
_LOG_COUNT_SCALE = 10  # Brings the values to about 1 at most.


def compute_node_signals(context: EvidenceContext) -> dict[str, Signal]:
    """Compute the log of how often an entity occurs on each side of a relation.

    That is the weight that a softmax would learn for the indicator feature.
    """
    graph, signals = context.graph, {}
    _, distinct_rows = np.unique(graph.pack_triples(graph.train), return_index=True)
    facts = graph.train[distinct_rows]
    for side in SIDES:
        is_wildcard = np.arange(3) == COLUMN[OTHER_SIDE[side]]
        keys = graph.pack_triples(facts * ~is_wildcard)
        _, first_rows, group_indices, counts = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        values = _compute_log_counts(counts)
        self_contributions = (values - _compute_log_counts(counts - 1))[group_indices]
        correction = Signal(facts, self_contributions, NO_REASONS)
        triples = np.where(is_wildcard, WILDCARD_ID, facts[first_rows])
        signals[f"nodes: {side}"] = Signal(
            triples, values, NO_REASONS, leave_one_out_correction=correction
        )
    return signals


def _compute_log_counts(counts: Int64Array) -> Float32Array:
    return (np.log1p(counts / _PSEUDOCOUNT) / _LOG_COUNT_SCALE).astype(np.float32)
