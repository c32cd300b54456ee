"""The epoch loop.

`keras.Model.fit` cannot replace it: with several steps per call, it fails on several workers and
runs past the end of an epoch.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from kbtext.training.batches import create_batches
from kbtext.training.model import JointModel
from kbtext.training.multi_step import STEPS_PER_CALL, MultiStepBatch, repeat_steps, split_steps
from kbtext.training.replicas import distribute_batches
from kbtext.training.terms.base import Losses


def run_epochs(
    model: JointModel, callbacks: Sequence[keras.callbacks.Callback], *, first_epoch: int = 0
) -> None:
    """Train `model` until `settings.epochs`, or until a callback sets `model.stop_training`.

    Args:
        model: The model to train in place, under the strategy that it was built with.
        callbacks: Called in order. Their `logs` hold the epoch's mean losses so far, and
            `on_train_batch_end` is called once for every `STEPS_PER_CALL` steps.
        first_epoch: The number of epochs that are already complete.
    """
    strategy, steps_per_epoch = model.distribute_strategy, model.steps_per_epoch
    epoch_count = model.settings.epochs
    assert epoch_count is not None

    @tf.function(autograph=False)
    def run_steps(iterator: Any, step_count: tf.Tensor) -> Losses:
        def train_on_next_element(_: tf.Tensor) -> tf.Tensor | int:
            element = next(iterator)
            if isinstance(element, MultiStepBatch):
                model.run_multi_step(element)
                return element.step_count
            strategy.run(model.train_step, args=(element,))
            return 1

        repeat_steps(step_count, train_on_next_element)
        return model.get_metrics_result()

    create_dataset = partial(create_batches, model, first_epoch=first_epoch)
    block_sizes = {term.name: term.block_size for term in model.objective.terms}
    iterator = iter(distribute_batches(strategy, create_dataset, block_sizes, steps_per_epoch))
    callback_list = keras.callbacks.CallbackList(
        list(callbacks), model=model, epochs=epoch_count, steps=steps_per_epoch
    )

    model.stop_training = False
    callback_list.on_train_begin()
    for epoch in range(first_epoch, epoch_count):
        model.reset_metrics()
        callback_list.on_epoch_begin(epoch)
        completed_steps = 0
        for step_count in split_steps(steps_per_epoch, STEPS_PER_CALL):
            logs = run_steps(iterator, tf.constant(step_count))
            completed_steps += step_count
            callback_list.on_train_batch_end(completed_steps - 1, logs)
        callback_list.on_epoch_end(epoch, logs)
        if model.stop_training:
            break
    callback_list.on_train_end()
