import numpy as np
import pytest
import tensorflow as tf

from kbtext.embeddings.optimizers import OPTIMIZERS, RowGradient


@pytest.mark.parametrize("update", ["sparse, small table", "sparse, large table", "dense"])
@pytest.mark.parametrize("is_normalized", [False, True])
@pytest.mark.parametrize("name", ["adagrad", "sgd"])
def test_updates_match_numpy_with_repeated_ids(name, is_normalized, update):
    rng, row_count = np.random.default_rng(0), 40 if "large" in update else 5
    expected = rng.normal(size=(row_count, 3))
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    accumulator, table = np.zeros_like(expected), tf.Variable(expected, dtype=tf.float32)
    constraint = (lambda x: tf.math.l2_normalize(x, -1)) if is_normalized else None
    optimizer = OPTIMIZERS[name](table, 0.1, constraint)
    apply_sparse = tf.function(optimizer.apply_sparse, jit_compile=True, autograph=False)

    for _ in range(4):
        ids = rng.integers(0, min(row_count, 8), (2, 6))
        gradients, total = rng.normal(size=(2, 6, 3)), np.zeros_like(expected)
        np.add.at(total, ids, gradients)
        if update == "dense":
            optimizer.apply_dense(tf.constant(total, tf.float32))
        else:
            lookups = zip(tf.constant(ids), tf.constant(gradients, tf.float32), strict=True)
            apply_sparse([RowGradient(*lookup) for lookup in lookups])
        accumulator += total**2
        expected -= 0.1 * (total / np.sqrt(accumulator + 1e-20) if name == "adagrad" else total)
        if is_normalized:
            expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(table.numpy(), expected, atol=1e-5)
