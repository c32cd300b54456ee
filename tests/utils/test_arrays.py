from itertools import groupby

import numpy as np
import pytest

from kbtext.utils.arrays import (
    expand_ranges,
    find_unique_rows,
    isin_sorted,
    pack_pairs,
    sort_keys,
    split_by_cost,
    unpack_pairs,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("second_count", [7, 2**31 - 1, 2**32])
def test_pack_pairs_matches_python_integers_and_round_trips(rng, second_count):
    first = rng.integers(2**31, size=100, dtype=np.int32)
    second = rng.integers(min(second_count, 2**31), size=100, dtype=np.int32)
    keys = pack_pairs(first, second, second_count)
    pairs = zip(first.tolist(), second.tolist(), strict=True)
    assert keys.tolist() == [high * second_count + low for high, low in pairs]
    np.testing.assert_array_equal(unpack_pairs(keys, second_count), (first, second))


def test_pack_pairs_fits_any_int32_by_default():
    first, second = np.array([[0, 1, 2**31 - 1], [2**31 - 1, 0, 2**31 - 1]], np.int32)
    np.testing.assert_array_equal(unpack_pairs(pack_pairs(first, second)), (first, second))


@pytest.mark.parametrize("size", [0, 1, 30])
def test_isin_sorted_matches_numpy(rng, size):
    keys, sorted_keys = np.arange(-2, 42), np.sort(rng.integers(40, size=size))
    np.testing.assert_array_equal(isin_sorted(keys, sorted_keys), np.isin(keys, sorted_keys))


@pytest.mark.parametrize("size", [0, 1, 256, 1000])
@pytest.mark.parametrize("scale", [1, 2**50, 2**52, 2**59])
def test_sort_keys_matches_stable_sort(rng, size, scale):
    keys = rng.integers(-7, 8, size) * scale
    order, sorted_keys = sort_keys(keys)
    assert order.tolist() == sorted(range(size), key=keys.__getitem__)
    assert sorted_keys.tolist() == sorted(keys)


def test_sort_keys_does_not_copy_sorted_input():
    keys = np.array([1, 1, 5])
    order, sorted_keys = sort_keys(keys)
    assert order.tolist() == [0, 1, 2]
    assert sorted_keys is keys


@pytest.mark.parametrize("shape", [(0, 2), (1, 3), (50, 1), (200, 3)])
def test_find_unique_rows_matches_numpy(rng, shape):
    rows = rng.integers(-2, 3, shape)
    expected = np.unique(rows, axis=0, return_inverse=True)
    for actual_array, expected_array in zip(find_unique_rows(rows), expected, strict=True):
        np.testing.assert_array_equal(actual_array, expected_array, strict=True)


@pytest.mark.parametrize("range_count", [0, 1, 50])
def test_expand_ranges_matches_nested_loop(rng, range_count):
    starts = rng.integers(100, size=range_count)
    ends = starts + rng.integers(4, size=range_count)
    expected = [(i, value) for i in range(range_count) for value in range(starts[i], ends[i])]
    assert list(zip(*expand_ranges(starts, ends), strict=True)) == expected


@pytest.mark.parametrize("size", [0, 1, 100])
@pytest.mark.parametrize("budget", [1, 12.5, 10_000])
def test_split_by_cost_groups_indices_by_cumulative_cost(rng, size, budget):
    costs = rng.integers(10, size=size)
    groups = groupby(range(size), key=lambda index: sum(costs[: index + 1]) // budget)
    expected = [list(indices) for _, indices in groups]
    assert [chunk.tolist() for chunk in split_by_cost(costs, budget)] == expected
