"""Sorted indexes that look up triples by query.

A query is a row of head, relation and tail ids. The column of the `target` field is ignored.
"""

import numpy as np

from kbtext.data.graph import COLUMN, Field, Graph
from kbtext.errors import InvalidDataError
from kbtext.utils.arrays import (
    BoolArray,
    Float64Array,
    Int32Array,
    Int64Array,
    expand_ranges,
    pack_pairs,
    sort_keys,
    unpack_pairs,
)


class _QueryIndex:
    _sorted_keys: Int64Array  # The query key of each entry.

    def __init__(self, graph: Graph, target: Field | None) -> None:
        self._entity_count = len(graph.entities)
        # The relation is the most significant field, so sorted queries are grouped by relation.
        fields: tuple[Field, ...] = ("relation", "head", "tail")
        self._key_columns = [COLUMN[field] for field in fields if field != target]

    def pack_queries(self, queries: Int32Array) -> Int64Array:
        """Return one integer key for each row of `queries`. Equal queries have equal keys."""
        first, second, *third = (queries[:, column] for column in self._key_columns)
        keys = pack_pairs(first, second, self._entity_count)
        return pack_pairs(keys, third[0], self._entity_count) if third else keys

    def find_ranges(self, queries: Int32Array) -> tuple[Int64Array, Int64Array]:
        """Return `(starts, ends)`: the entries `starts[i]:ends[i]` match `queries[i]`."""
        # Searching for each end directly after its start reuses the same cache lines.
        bounds = np.searchsorted(self._sorted_keys, self.pack_queries(queries)[:, None] + [0, 1])
        return bounds[:, 0].copy(), bounds[:, 1].copy()

    def find_matches(self, queries: Int32Array) -> tuple[Int64Array, Int64Array]:
        """Return `(query_indices, entry_indices)` for every entry that matches one of `queries`."""
        return expand_ranges(*self.find_ranges(queries))


class FilterIndex(_QueryIndex):
    """The distinct answers in `facts` to each query for the `target` field.

    Attributes:
        answers: The answer id of each entry, sorted by query and then by id.

    Raises:
        InvalidDataError: If `graph` has too many labels for a triple to fit in a 64-bit key.
    """

    def __init__(self, graph: Graph, facts: Int32Array, target: Field) -> None:
        if len(graph.entities) ** 2 * len(graph.relations) >= 2**63:
            raise InvalidDataError(
                "the graph is too large: entities² × relations must be below 2⁶³; got "
                f"{len(graph.entities):,} entities and {len(graph.relations):,} relations"
            )
        super().__init__(graph, target)
        candidate_count = len(graph.get_labels(target))
        keys = pack_pairs(self.pack_queries(facts), facts[:, COLUMN[target]], candidate_count)
        keys.sort()
        self._sorted_keys, answers = unpack_pairs(keys[_is_first_occurrence(keys)], candidate_count)
        self.answers: Int32Array = answers.astype(np.int32)

    def find_answers(self, queries: Int32Array) -> tuple[Int64Array, Int32Array]:
        """Return `(query_indices, answer_ids)` for every answer to one of `queries`."""
        query_indices, entry_indices = self.find_matches(queries)
        return query_indices, self.answers[entry_indices]

    def compute_answers_per_query(self, relation_count: int) -> Float64Array:
        """Compute each relation's mean answer count, over the queries that have an answer.

        The index's `target` must be `"head"` or `"tail"`. The shape is `(relation_count,)`.
        """
        relation_ids, _ = unpack_pairs(self._sorted_keys, self._entity_count)
        is_new_query = _is_first_occurrence(self._sorted_keys)
        query_counts = np.bincount(relation_ids[is_new_query], minlength=relation_count)
        return np.bincount(relation_ids, minlength=relation_count) / np.maximum(query_counts, 1)


class TripleIndex(_QueryIndex):
    """The rows of `triples`, duplicates included, that match each query for the `target` field.

    If `target` is None, all three fields must match.

    Attributes:
        rows: The index into `triples` of each entry, sorted by query.
    """

    def __init__(self, graph: Graph, triples: Int32Array, target: Field | None) -> None:
        super().__init__(graph, target)
        self.rows, self._sorted_keys = sort_keys(self.pack_queries(triples))

    def find_matches(self, queries: Int32Array) -> tuple[Int64Array, Int64Array]:
        """Return `(query_indices, row_indices)` for every triple that matches one of `queries`."""
        query_indices, entry_indices = super().find_matches(queries)
        return query_indices, self.rows[entry_indices]


def _is_first_occurrence(sorted_keys: Int64Array) -> BoolArray:
    return np.diff(sorted_keys, prepend=-1) != 0
