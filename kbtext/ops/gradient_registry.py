"""Works around a memory leak of `tf.custom_gradient`."""

from collections.abc import Iterator
from contextlib import contextmanager

from tensorflow.python.framework import ops


@contextmanager
def release_custom_gradients() -> Iterator[None]:
    """Unregister the gradients that the block traces, which must not be differentiated after it.

    TensorFlow registers each traced call forever. That retains the call's graph, and through the
    graph all variables of the model. No public function removes an entry.
    """
    registry = ops._gradient_registry._registry
    earlier_names = set(registry)
    try:
        yield
    finally:
        for name in set(registry) - earlier_names:
            if name.startswith("CustomGradient"):
                registry.pop(name, None)
