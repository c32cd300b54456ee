import numpy as np
import pytest
import tensorflow as tf

from kbtext.ops import grids


@pytest.mark.parametrize("max_chunk_floats", [1, 15, 1000])
def test_map_in_chunks_matches_numpy_in_values_and_gradients(max_chunk_floats, monkeypatch):
    monkeypatch.setattr(grids, "_MAX_CHUNK_FLOATS", max_chunk_floats)  # 15 pads the last chunk.
    rng = np.random.default_rng(0)
    rows, columns = (rng.standard_normal(shape, np.float32) for shape in [(7, 1), (1, 5)])
    tensors = [tf.constant(rows), tf.constant(columns)]
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        products = grids.map_in_chunks(tf.multiply, *tensors, floats_per_row=5)
    row_gradient, column_gradient = map(tf.convert_to_tensor, tape.gradient(products, tensors))
    np.testing.assert_array_equal(products, rows * columns)
    np.testing.assert_allclose(row_gradient, np.full((7, 1), columns.sum()), atol=1e-5)
    np.testing.assert_allclose(column_gradient, np.full((1, 5), rows.sum()), atol=1e-5)
