"""The contribution of evidence to a score: each signal's value times its relation's weight."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kbtext.data.graph import COLUMN, RELATION, Field
from kbtext.evidence.evidence import Evidence
from kbtext.evidence.signals import Signal
from kbtext.utils.arrays import Float32Array, Int32Array, Int64Array, IntArray, expand_ranges


class SparseSignal(NamedTuple):
    """A signal, its `weights` by relation, and `Signal.find_ranges` for a batch of queries."""

    signal: Signal
    weights: Float32Array
    starts: Int64Array
    ends: Int64Array
    entry_indices: Int64Array


class BatchEvidence:
    """The entries of `evidence` that match a batch of `queries` for `target`.

    Attributes:
        wildcard_signals: `(values, weights)` of each signal whose wildcard field is `target`. Such
            a signal applies to every candidate, so `values` has shape `(query_count, 1)`.
        sparse_signals: The other signals, whose entries each apply to one candidate.
    """

    def __init__(self, evidence: Evidence, queries: Int32Array, target: Field) -> None:
        self.queries, self.target = queries, target
        self.wildcard_signals: list[tuple[Float32Array, Float32Array]] = []
        self.sparse_signals: list[SparseSignal] = []
        for signal, weights in zip(evidence.signals.values(), evidence.weights, strict=True):
            if signal.wildcard_field == target:
                query_indices, entry_indices = signal.find_matches(evidence.graph, queries, target)
                values = np.zeros((len(queries), 1), np.float32)
                values[query_indices, 0] = signal.values[entry_indices]
                self.wildcard_signals.append((values, weights))
            else:
                ranges = signal.find_ranges(evidence.graph, queries, target)
                self.sparse_signals.append(SparseSignal(signal, weights, *ranges))

    def compute_wildcard_scores(self, block: slice, column_count: int) -> Float32Array:
        """Sum the wildcard signals, into an array that broadcasts to the scores of `block`."""
        if self.target == "relation":
            # Padding columns are clipped to the last relation.
            relation_ids: IntArray = np.arange(column_count)
        else:
            relation_ids = self.queries[block, RELATION, None]
        first, *rest = (
            values[block] * weights.take(relation_ids, mode="clip")
            for values, weights in self.wildcard_signals
        )
        return sum(rest, first)

    def iterate_sparse_scores(self, block: slice) -> Iterator[tuple[Int64Array, Float32Array]]:
        """Yield each sparse signal's `(row, candidate)` indices in `block`, and their scores."""
        for signal, weights, starts, ends, entry_indices in self.sparse_signals:
            row_indices, offsets = expand_ranges(starts[block], ends[block])
            entries = entry_indices[offsets]
            candidate_ids = signal.triples[entries, COLUMN[self.target]]
            query_relations = self.queries[block][row_indices, RELATION]
            relation_ids = candidate_ids if self.target == "relation" else query_relations
            indices = np.column_stack([row_indices, candidate_ids])
            yield indices, weights[relation_ids] * signal.values[entries]


def add_evidence_to_triples(scores: Float32Array, evidence: Evidence, triples: Int32Array) -> None:
    """Add `evidence` in place to `scores`, which has one element for each of `triples`."""
    for signal, weights in zip(evidence.signals.values(), evidence.weights, strict=True):
        indices, entries = signal.match_triples(evidence.graph, triples)
        scores[indices] += weights[triples[indices, RELATION]] * signal.values[entries]
