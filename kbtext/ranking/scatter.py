"""Adds a signal to a block of scores, without the index arrays that NumPy would allocate."""

import numba
from numba import uintp

from kbtext.data.graph import RELATION
from kbtext.utils.arrays import Float32Array, Int32Array, Int64Array


@numba.njit(nogil=True, cache=True)
def scatter_signal(
    scores: Float32Array,
    queries: Int32Array,
    target_column: int,
    ranges: tuple[Int64Array, Int64Array, Int64Array],
    triples: Int32Array,
    values: Float32Array,
    weights: Float32Array,
) -> None:
    """Add each entry in a query's range to the score of the candidate in its `target_column`."""
    starts, ends, entry_indices = ranges
    for query_index in range(len(queries)):
        row, relation = scores[query_index], uintp(queries[query_index, RELATION])
        # With unsigned indices, Numba omits its check for negative ones.
        for offset in range(uintp(starts[query_index]), uintp(ends[query_index])):
            entry = uintp(entry_indices[offset])
            candidate = uintp(triples[entry, uintp(target_column)])
            weight = weights[candidate if target_column == RELATION else relation]
            row[candidate] += weight * values[entry]
