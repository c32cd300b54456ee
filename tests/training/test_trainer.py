from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from kbtext.training import callbacks
from kbtext.training.initial_weights import InitialWeights
from kbtext.training.trainer import train_model
from kbtext.utils.arrays import SparseRows
from tests.training.helpers import create_settings


def run_training(graph, overrides, initial_weights=None, **options):
    settings = create_settings(graph, dim=4, **overrides)
    initial_weights, strategy = initial_weights or InitialWeights(), tf.distribute.get_strategy()
    return train_model(graph, None, settings, initial_weights, strategy=strategy, **options)


@pytest.mark.slow
def test_resuming_from_an_unscheduled_validation_is_exact_and_modifies_no_input(graph):
    overrides = {"epochs": 5, "validate_every": 2, "average_weights": True}
    expected = run_training(graph, overrides)
    checkpoint = run_training(graph, overrides | {"epochs": 3})
    original_arrays = deepcopy(checkpoint.to_arrays())
    resumed = run_training(graph, overrides, checkpoint=checkpoint)

    np.testing.assert_equal(checkpoint.to_arrays(), original_arrays)
    assert [(x.losses, x.valid) for x in resumed.history] == [
        (x.losses, x.valid) for x in expected.history
    ]
    np.testing.assert_equal(vars(resumed) | {"history": []}, vars(expected) | {"history": []})
    assert run_training(graph, overrides, checkpoint=resumed) is resumed


def test_callbacks_are_called_in_order_and_seconds_exclude_validation(graph, monkeypatch):
    clock, events = SimpleNamespace(seconds=0), []

    def compute_metrics(self, weights):
        clock.seconds += 100
        return {"mrr": 0.5}

    def record_progress(fraction, description):
        clock.seconds += 1
        events.append((round(fraction * 90), description.split()[1]))

    monkeypatch.setattr(callbacks, "time", SimpleNamespace(perf_counter=lambda: clock.seconds))
    monkeypatch.setattr(callbacks.Validation, "compute_metrics", compute_metrics)
    checkpoint = run_training(
        graph,
        {"epochs": 3, "validate_every": 2, "min_batches": 30},
        progress=record_progress,
        on_checkpoint=lambda checkpoint: events.append(("checkpoint", len(checkpoint.history))),
        on_check=lambda epoch: events.append(("on_check", epoch.number)),
    )
    assert events == [
        *[(20, "1/3"), (30, "1/3")],
        *[(50, "2/3"), (60, "2/3"), ("checkpoint", 2), ("on_check", 2)],
        *[(80, "3/3"), (90, "3/3"), ("checkpoint", 3), ("on_check", 3)],
    ]
    assert [epoch.seconds for epoch in checkpoint.history] == [2, 2, 2]


@pytest.mark.parametrize("name", ["progress", "on_check"])
def test_exception_from_a_callback_propagates(graph, name):
    def raise_error(*arguments):
        raise TimeoutError

    with pytest.raises(TimeoutError):
        run_training(graph, {"epochs": 2, "validate_every": 1}, **{name: raise_error})


def test_initial_weights_overwrite_rows_of_weights_and_accumulators(graph):
    def create_rows(value):
        return SparseRows(np.array([3]), np.full((1, 4), value, np.float32))

    # With such a large accumulator, Adagrad's steps on the row are negligible.
    initial_weights = InitialWeights(
        weights={"entities": create_rows(0.25), "inputs": create_rows(1)},
        accumulators={"entities": create_rows(1e20)},
    )
    checkpoint = run_training(graph, {"epochs": 1, "unit_entities": False}, initial_weights)
    entities = checkpoint.last_weights["entities"]
    assert np.isclose(entities, 0.25, atol=1e-6).all(axis=1).nonzero()[0].tolist() == [3]
