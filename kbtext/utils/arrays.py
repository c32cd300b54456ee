"""Array types, and the sorting and indexing routines that NumPy lacks or runs too slowly."""

from functools import partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

BoolArray = NDArray[np.bool_]
Int32Array = NDArray[np.int32]
Int64Array = NDArray[np.int64]
IntArray = NDArray[np.integer]
Float32Array = NDArray[np.float32]
Float64Array = NDArray[np.float64]


class SparseRows(NamedTuple):
    """The `values` of the rows `ids` of a larger table."""

    ids: Int64Array
    values: Float32Array


def pack_pairs(first: IntArray, second: IntArray, second_count: int = 1 << 32) -> Int64Array:
    """Pack pairs of non-negative integers into keys that sort by `first`, then by `second`.

    Every value of `second` must be below `second_count`.
    """
    keys = np.multiply(first, second_count, dtype=np.int64)
    return np.add(keys, second, out=keys)


def unpack_pairs(keys: Int64Array, second_count: int = 1 << 32) -> tuple[Int64Array, Int64Array]:
    """Invert `pack_pairs`."""
    return np.divmod(keys, second_count)


def isin_sorted(keys: Int64Array, sorted_keys: Int64Array) -> BoolArray:
    """Compute `np.isin(keys, sorted_keys)` without sorting `sorted_keys` again."""
    return np.searchsorted(sorted_keys, keys, "right") > np.searchsorted(sorted_keys, keys, "left")


def sort_keys(keys: Int64Array) -> tuple[Int64Array, Int64Array]:
    """Return `(order, keys[order])` for a stable sort. Sorted input is returned without a copy."""
    if (keys[:-1] <= keys[1:]).all():
        return np.arange(len(keys)), keys
    index_bits = len(keys).bit_length()
    if int(max(keys.max(), -keys.min())).bit_length() + index_bits > 63:
        order = np.argsort(keys, kind="stable")
        return order, keys[order]
    # `sort` is several times faster than `argsort`, so each index is stored in its key's low bits.
    packed = keys << index_bits
    packed |= np.arange(len(keys))
    packed.sort()
    return packed & ((1 << index_bits) - 1), np.right_shift(packed, index_bits, out=packed)


def find_unique_rows(rows: Int64Array) -> tuple[Int64Array, Int64Array]:
    """Compute `np.unique(rows, axis=0, return_inverse=True)`, several times faster."""
    low, high = int(rows.min(initial=0)), int(rows.max(initial=0))
    is_first = np.ones(len(rows), bool)
    if (base := high - low + 1) ** rows.shape[1] < 2**63:
        order, keys = sort_keys(reduce(partial(pack_pairs, second_count=base), (rows - low).T))
        is_first[1:] = keys[1:] != keys[:-1]
    else:
        order = np.lexsort(rows.T[::-1])
        is_first[1:] = np.diff(rows[order], axis=0).any(axis=1)
    inverse = np.empty(len(rows), np.int64)
    inverse[order] = np.cumsum(is_first) - 1
    return rows[order[is_first]], inverse


def expand_ranges(starts: Int64Array, ends: Int64Array) -> tuple[Int64Array, Int64Array]:
    """Return `(range_indices, values)` for every integer in each `[starts[i], ends[i])`."""
    sizes = ends - starts
    range_indices = np.arange(len(sizes)).repeat(sizes)
    return range_indices, np.arange(len(range_indices)) + (ends - sizes.cumsum())[range_indices]


def split_by_cost(costs: NDArray[Any], budget: float) -> list[Int64Array]:
    """Split the indices of `costs` into consecutive chunks that each cost about `budget`."""
    starts = np.flatnonzero(np.diff(np.cumsum(costs) // budget, prepend=-1))
    return [np.arange(*bounds) for bounds in pairwise([*starts, len(costs)])]
