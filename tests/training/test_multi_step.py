import keras
import numpy as np
import pytest
import tensorflow as tf

from kbtext.training.batches import create_batches
from kbtext.training.loop import run_epochs
from kbtext.training.multi_step import STEPS_PER_CALL, stack_batches
from tests.training.helpers import create_model


def create_numbered_batches(float_count):
    """Batch n, counted from 1, is filled with n."""
    return tf.data.Dataset.counter(1).map(lambda n: tf.fill([float_count], tf.cast(n, tf.float32)))


@pytest.mark.parametrize(
    ("steps_per_epoch", "step_counts"),
    [(1, [1, 1]), (7, [7, 7]), (20, [20, 20]), (43, [20, 20, 3, 20, 20, 3])],
)
def test_stack_batches_keeps_order_and_splits_at_epoch_ends(steps_per_epoch, step_counts):
    dataset = stack_batches(create_numbered_batches(2), steps_per_epoch)
    elements = list(dataset.take(len(step_counts)))
    assert [int(x.step_count) for x in elements] == step_counts
    numbers = [int(x.get_batch(index)[0]) for x in elements for index in range(x.step_count)]
    assert numbers == list(range(1, 2 * steps_per_epoch + 1))


@pytest.mark.parametrize(("megabytes", "length"), [(1, 10), (2, 5), (5, 2), (40, 1)])
def test_stack_length_shrinks_with_batch_size_and_divides_steps_per_call(megabytes, length):
    dataset = stack_batches(create_numbered_batches(megabytes << 18), 100)
    assert dataset.element_spec.batches.shape[0] == length
    assert STEPS_PER_CALL % length == 0


@pytest.mark.slow
@pytest.mark.parametrize(("recipe", "has_gpu"), [(None, False), ("thesis", False), (None, True)])
def test_run_epochs_matches_single_steps(graph, corpus, recipe, has_gpu, monkeypatch):
    if has_gpu:  # Select the GPU's input pipeline, with the CPU as its device.
        devices = tf.config.list_logical_devices("CPU")
        monkeypatch.setattr(tf.config, "list_logical_devices", lambda device_type: devices)
    overrides = {"dim": 4, "batch_size": 4, "text_weight": 0.5, "epochs": 2, "recipe": recipe}
    model, reference_model = (create_model(graph, corpus, **overrides) for _ in range(2))
    step_count = model.steps_per_epoch
    assert step_count > STEPS_PER_CALL
    assert step_count % STEPS_PER_CALL

    history = keras.callbacks.History()
    run_epochs(model, [history])
    batches = create_batches(reference_model).take(2 * step_count)
    losses = [reference_model.run_optimizer_step(batch)["loss"] for batch in batches]

    expected_losses = np.reshape(losses, [2, -1]).mean(1)
    np.testing.assert_allclose(history.history["loss"], expected_losses, rtol=1e-4)
    weights = model.get_state().weights
    for key, expected in reference_model.get_state().weights.items():
        np.testing.assert_allclose(weights[key], expected, atol=1e-3, err_msg=key)
