import gc
import weakref

import tensorflow as tf

from kbtext.ops.gradient_registry import release_custom_gradients
from kbtext.ops.products import apply_linear_map


def test_traced_graph_is_freed_after_the_block():
    with release_custom_gradients():
        function = tf.function(lambda x: apply_linear_map(x, x), autograph=False)
        graph = weakref.ref(function.get_concrete_function(tf.eye(2)).graph)
    del function
    gc.collect()
    assert graph() is None
