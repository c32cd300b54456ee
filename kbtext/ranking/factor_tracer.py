"""Computes the factors of a single query in one call, as eager operations dominate its time."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from threading import Lock
from typing import Any

import tensorflow as tf

from kbtext.scorers.factorization import Factorization

_EAGER_CALL_COUNT = 10  # Tracing costs as much as many calls, and a command makes only one.
_UNOPTIMIZED_CONFIG = tf.compat.v1.ConfigProto(
    graph_options={"rewrite_options": {"disable_meta_optimizer": True}}
).SerializeToString()


class FactorTracer:
    """Calls `factorize` on tensors of fixed shapes: eagerly at first, and then as a graph."""

    def __init__(self, factorize: Callable[..., Factorization]) -> None:
        self._factorize, self._call_count, self._lock = factorize, 0, Lock()
        self._traced: tuple[Any, Factorization] | None = None  # The function and its structure.

    def __call__(self, *rows: tf.Tensor) -> Factorization:
        with self._lock:
            self._call_count += 1
            if not self._traced and self._call_count > _EAGER_CALL_COUNT:
                self._traced = self._trace_function(rows)
        if not self._traced:
            return self._factorize(*rows)
        function, template = self._traced
        factors = iter(_call_unoptimized(function, rows))
        return _map_tensors(lambda _: next(factors), template)

    def _trace_function(self, rows: Sequence[tf.Tensor]) -> tuple[Any, Factorization]:
        templates = []

        @tf.function(autograph=False)
        def list_factors(*arguments: tf.Tensor) -> list[tf.Tensor]:
            factors: list[tf.Tensor] = []
            templates.append(self._factorize(*arguments))
            _map_tensors(factors.append, templates[-1])
            return factors

        return list_factors.get_concrete_function(*rows), templates[-1]


def _call_unoptimized(function: Any, arguments: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """Call a concrete `function` without Grappler, whose rewrites would change the rounding."""
    return tf.raw_ops.StatefulPartitionedCall(
        args=[*arguments, *function.captured_inputs],
        Tout=[output.dtype for output in function.outputs],
        f=function,
        config_proto=_UNOPTIMIZED_CONFIG,
    )


def _map_tensors(function: Callable[[tf.Tensor], Any], value: Any) -> Any:
    """Apply `function` to each tensor in `value`, which is a factorization or a field of one."""
    if isinstance(value, Factorization):
        names = (field.name for field in fields(value))  # type: ignore[arg-type]
        changes = {name: _map_tensors(function, getattr(value, name)) for name in names}
        return replace(value, **changes)  # type: ignore[type-var]
    if isinstance(value, list | tuple):
        return [_map_tensors(function, x) for x in value]
    return function(value) if tf.is_tensor(value) else value
