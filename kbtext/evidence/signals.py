"""Signals: the sparse features of triples that an evidence source produces."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kbtext.data.graph import COLUMN, Field, Graph
from kbtext.data.indexes import TripleIndex
from kbtext.relation_paths.rules import RuleTable
from kbtext.utils.arrays import Float32Array, Float64Array, Int32Array, Int64Array, IntArray
from kbtext.utils.threads import map_in_threads

WILDCARD_ID = -1
NO_REASONS = np.zeros(0, np.int32)


@dataclass(frozen=True, eq=False)
class Signal:
    """A feature that has a value for each of some distinct triples, and is 0 for all others.

    Attributes:
        triples: Ids of shape `(entry_count, 3)`. One column may be `WILDCARD_ID` throughout, which
            matches any id. A signal about entity pairs has a wildcard relation.
        values: The value of each entry.
        reasons: The explanation of each entry: a row of `rules` if there are rules, or else a row
            of the textual triples. `NO_REASONS` if the source gives no explanations.
        rules: The rules that `reasons` index.
        rule_parameters: Each rule's weight, and its relation's intercept and threshold.
        leave_one_out_correction: What each training fact has contributed to its own value, which
            must be subtracted.
    """

    triples: Int32Array
    values: Float32Array
    reasons: Int32Array
    rules: RuleTable | None = None
    leave_one_out_correction: Signal | None = None
    rule_parameters: Float64Array | None = None
    _indexes: dict[Field | None, TripleIndex] = field(default_factory=dict, repr=False)

    @cached_property
    def wildcard_field(self) -> Field | None:
        """The field that holds `WILDCARD_ID`, if any."""
        is_wildcard = (self.triples[:1] == WILDCARD_ID).any(axis=0)
        return next((name for name, column in COLUMN.items() if is_wildcard[column]), None)

    def find_ranges(
        self, graph: Graph, queries: Int32Array, target: Field
    ) -> tuple[Int64Array, Int64Array, Int64Array]:
        """Find the entries that match `queries` in the two fields other than `target`.

        Returns:
            `(starts, ends, entry_indices)`. Query `i` matches `entry_indices[starts[i]:ends[i]]`.
        """
        index = self._get_index(graph, target)
        return *index.find_ranges(self._apply_wildcard(queries)), index.rows

    def find_matches(
        self, graph: Graph, queries: Int32Array, target: Field
    ) -> tuple[Int64Array, Int64Array]:
        """Return the matches of `find_ranges` as `(query_indices, entry_indices)`."""
        return self._get_index(graph, target).find_matches(self._apply_wildcard(queries))

    def match_triples(self, graph: Graph, triples: Int32Array) -> tuple[Int64Array, Int64Array]:
        """Return `(triple_indices, entry_indices)`. Each of `triples` matches at most one entry."""
        return self._get_index(graph, None).find_matches(self._apply_wildcard(triples))

    def _get_index(self, graph: Graph, target: Field | None) -> TripleIndex:
        if target not in self._indexes:
            self._indexes[target] = TripleIndex(graph, self.triples, target)
        return self._indexes[target]

    def _apply_wildcard(self, queries: Int32Array) -> Int32Array:
        if not (wildcard_field := self.wildcard_field):
            return queries
        queries = queries.copy()
        queries[:, COLUMN[wildcard_field]] = WILDCARD_ID
        return queries


def build_indexes(signals: Iterable[Signal], graph: Graph, target: Field | None) -> None:
    """Index `signals` in parallel, for queries about `target`, or for whole triples if it is None.

    Without this call they are indexed on first use: one at a time, and again by each thread.
    """
    unindexed = (signal for signal in signals if target not in signal._indexes)
    map_in_threads(lambda signal: signal._get_index(graph, target), unindexed)


def build_signal(triples: Int32Array, values: Float32Array, reasons: IntArray) -> Signal:
    """Build a signal from `triples` that may repeat, keeping the highest of a triple's `values`."""
    order = np.lexsort((-values, *triples.T))
    is_first = np.diff(triples[order], axis=0, prepend=WILDCARD_ID - 1).any(axis=1)
    rows = order[is_first]
    return Signal(
        triples[rows].astype(np.int32),
        values[rows].astype(np.float32),
        reasons[rows].astype(np.int32),
    )
