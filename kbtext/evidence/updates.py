"""Selects the entries of the signals that are recomputed after a few facts have been added."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kbtext.data.graph import HEAD, TAIL, Graph
from kbtext.evidence.evidence import Baseline, Evidence
from kbtext.evidence.signals import WILDCARD_ID, Signal
from kbtext.utils.arrays import BoolArray, Int64Array

_MIN_FACT_COUNT = 20_000  # On a smaller graph, computing everything again takes only seconds.
_MAX_ADDED_FRACTION = 0.05  # Beyond it, the rules should be mined and weighted again.
_MIN_DEGREE_GROWTH = 0.02  # A hub has many entries, and a few more facts barely change them.


@dataclass(frozen=True, eq=False)
class SignalUpdate:
    """The `signals` from before the addition, and which entities' entries must be recomputed.

    `baseline` is that of the updated evidence.
    """

    signals: dict[str, Signal]
    is_changed: BoolArray
    baseline: Baseline | None = None

    @classmethod
    def from_evidence(cls, evidence: Evidence, graph: Graph, new_ids: Int64Array) -> Self | None:
        """Compare `graph` with that of `evidence`, whose entities now have `new_ids`.

        Returns None if the signals should be computed from scratch.
        """
        old_facts = evidence.graph.train.copy()
        fact_count, old_degrees = evidence.baseline or (
            len(old_facts),
            _count_degrees(evidence.graph),
        )
        is_small_change = (
            _MIN_FACT_COUNT
            <= fact_count
            <= len(graph.train)
            <= fact_count * (1 + _MAX_ADDED_FRACTION)
        )
        if not is_small_change or graph.background is not None:
            return None
        degrees, computed_degrees = _count_degrees(graph), np.zeros(len(graph.entities), np.int64)
        computed_degrees[new_ids] = old_degrees
        is_changed = degrees > computed_degrees * (1 + _MIN_DEGREE_GROWTH)
        # Even a fact between two hubs must reach the entries of its own pair.
        old_facts[:, ::2] = new_ids[old_facts[:, ::2]]
        is_added = ~np.isin(graph.pack_triples(graph.train), graph.pack_triples(old_facts))
        heads, _, tails = graph.train[is_added].T
        is_changed[np.where(degrees[heads] < degrees[tails], heads, tails)] = True

        def renumber_entities(signal: Signal) -> Signal:
            triples, ids = signal.triples.copy(), signal.triples[:, ::2]
            triples[:, ::2] = np.where(ids == WILDCARD_ID, WILDCARD_ID, new_ids[ids])
            return replace(signal, triples=triples, _indexes={})

        signals = {name: renumber_entities(signal) for name, signal in evidence.signals.items()}
        baseline = Baseline(fact_count, np.where(is_changed, degrees, computed_degrees))
        return cls(signals, is_changed, baseline)

    def merge_entries(
        self, name: str, changes: Signal, columns: tuple[int, ...] = (HEAD, TAIL)
    ) -> Signal:
        """Let `changes` replace the entries of signal `name` with a changed entity in `columns`."""
        old = self.signals[name]
        is_kept = ~self.is_changed[old.triples[:, columns]].any(axis=1)
        reasons = old.reasons[is_kept] if len(old.reasons) else old.reasons
        return replace(
            old,
            triples=np.concatenate([old.triples[is_kept], changes.triples]),
            values=np.concatenate([old.values[is_kept], changes.values]),
            reasons=np.concatenate([reasons, changes.reasons]),
            _indexes={},
        )


def _count_degrees(graph: Graph) -> Int64Array:
    return np.bincount(graph.train[:, ::2].ravel(), minlength=len(graph.entities))
