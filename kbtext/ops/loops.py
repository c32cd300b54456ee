"""A map that stores no activations for its gradient, and whose trip count XLA can infer.

XLA cannot infer the trip count of the gradient of `tf.map_fn`, so a GPU would synchronize with the
host after each iteration.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def map_with_recomputation(
    function: Callable[[list[tf.Tensor]], tf.Tensor], stacks: list[tf.Tensor]
) -> tf.Tensor:
    """Map `function` over the first axis of `stacks`, along which a size of 1 broadcasts."""
    iteration_count = max(x.shape[0] for x in stacks)

    def run_loop(update_state: Callable[[tf.Tensor, Any], Any], initial_state: Any) -> Any:
        return tf.while_loop(
            lambda index, _: index < iteration_count,
            lambda index, state: (index + 1, update_state(index, state)),
            (0, initial_state),
            parallel_iterations=1,
        )[1]

    @tf.custom_gradient
    def map_stacks(*stacks: tf.Tensor) -> tuple[tf.Tensor, Callable[..., list[tf.Tensor]]]:
        def get_slices(index: tf.Tensor) -> list[tf.Tensor]:
            return [x[index % x.shape[0]] for x in stacks]

        def compute_gradients(upstream: tf.Tensor) -> list[tf.Tensor]:
            def add_gradients(index: tf.Tensor, totals: list[tf.Tensor]) -> list[tf.Tensor]:
                with tf.GradientTape() as tape:
                    tape.watch(slices := get_slices(index))
                    result = function(slices)
                gradients = tape.gradient(
                    result, slices, upstream[index], unconnected_gradients="zero"
                )
                # A scorer may have no parameters, and a scatter into an empty tensor is an error.
                return [
                    tf.tensor_scatter_nd_add(total, [[index % total.shape[0]]], [gradient])
                    if total.shape.num_elements()
                    else total
                    for total, gradient in zip(totals, gradients, strict=True)
                ]

            return run_loop(add_gradients, [tf.zeros_like(x) for x in stacks])

        results = run_loop(
            lambda index, results: results.write(index, function(get_slices(index))),
            tf.TensorArray(tf.float32, iteration_count),
        )
        return results.stack(), compute_gradients

    return map_stacks(*stacks)
