import os
import subprocess
import sys

import numpy as np
import pytest

from kbtext.ranking import kernels

# Sizes around a whole panel and a whole tile. The last is wide enough for several candidate chunks.
SHAPES = [(1, 1, 1), (1, 9, 3), (31, 7, 5), (33, 17, 2), (64, 16, 8), (70, 203, 1500)]


def sample_arrays(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


def defer_l2_distances(queries, candidates):
    rows, columns = queries[:, None], candidates[None]
    pairs = [(-2 * rows, columns), (rows, rows), (columns, columns)]
    return kernels.defer_dot_products(pairs, is_squared_distance=True)


@pytest.mark.parametrize(("query_count", "candidate_count", "dim"), SHAPES)
def test_each_formula_matches_numpy(query_count, candidate_count, dim):
    a, b, x, y = sample_arrays(*[(query_count, dim)] * 2, *[(candidate_count, dim)] * 2)
    products = kernels.defer_dot_products(
        [(a[:, None], x[None]), (y[None], b[:, None])], is_squared_distance=False
    )
    for scores, expected in (
        (products, a @ x.T + b @ y.T),
        (defer_l2_distances(a, x), -np.linalg.norm(a[:, None] - x, axis=-1)),
        (kernels.defer_l1_distances(a, x, b, y), -np.abs(a[:, None] * x - b[:, None] * y).sum(-1)),
        (kernels.defer_l1_distances(a, 1, b, y), -np.abs(a[:, None] - b[:, None] * y).sum(-1)),
        (kernels.defer_l1_distances(a, 1, 1, y), -np.abs(a[:, None] - y).sum(-1)),
    ):
        np.testing.assert_allclose(scores[:], expected, rtol=1e-4, atol=1e-3, strict=True)


def test_self_distance_cancels_exactly():
    [points] = sample_arrays((43, 50))
    np.testing.assert_allclose(np.diag(defer_l2_distances(points, points)[:]), 0, atol=1e-12)


def test_score_is_independent_of_its_batch():
    queries, candidates = sample_arrays((70, 50), (43, 50))
    expected = defer_l2_distances(queries, candidates)[:]
    np.testing.assert_array_equal(defer_l2_distances(queries, candidates)[35:38], expected[35:38])
    np.testing.assert_array_equal(
        defer_l2_distances(queries[5:], candidates[3:])[:], expected[5:, 3:]
    )


def test_single_query_has_same_scores_as_in_batch():
    a, b, x, y = sample_arrays(*[(5, 50)] * 2, *[(43, 50)] * 2)
    for scores in (
        kernels.defer_dot_products([(a[:, None], x[None])], is_squared_distance=False),
        defer_l2_distances(a, x),
        kernels.defer_l1_distances(a, x, b, y),
        kernels.defer_l1_distances(a, 1, b, y),
    ):
        np.testing.assert_array_equal(scores[3:4], scores[:][3:4])


def test_kernels_match_numpy_without_avx512(tmp_path):
    generic_cpu = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    program = (
        "from kbtext.ranking import tiles; from tests.ranking import test_kernels as t\n"
        "assert tiles.TILE_QUERIES == 16\n"
        "for shape in t.SHAPES: t.test_each_formula_matches_numpy(*shape)"
    )
    subprocess.run([sys.executable, "-c", program], env=os.environ | generic_cpu, check=True)
