"""A run's signals with their fitted weights, and the arrays in which they are stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from kbtext.data.graph import COLUMN, Graph
from kbtext.evidence.signals import WILDCARD_ID, Signal
from kbtext.relation_paths.rules import RuleTable
from kbtext.storage import keys
from kbtext.utils.arrays import Float32Array, Int64Array

# Each maps an attribute to its stored key.
_SIGNAL_KEYS = {
    "triples": keys.SIGNAL_TRIPLES,
    "values": keys.SIGNAL_VALUES,
    "reasons": keys.SIGNAL_REASONS,
}
_RULE_KEYS = {
    "heads": keys.RULE_HEADS,
    "bodies": keys.RULE_BODIES,
    "supports": keys.RULE_SUPPORTS,
    "body_sizes": keys.RULE_BODY_SIZES,
}


class Baseline(NamedTuple):
    """What signals that were only partly recomputed reflect, so that small changes accumulate.

    Attributes:
        fact_count: The number of training facts when the rules were mined.
        degrees: The degree of each entity when its entries were last computed.
    """

    fact_count: int
    degrees: Int64Array


@dataclass(frozen=True, eq=False)
class Evidence:
    """Signals whose weighted sum is added to the embedding score of a triple.

    Attributes:
        graph: The graph whose ids the signals use.
        signals: The signals by name.
        weights: Shape `(signal_count, relation_count)`, in units of the embedding score.
        cross_validated_mrr: The MRR on the triples that fitted `weights`, each ranked with weights
            that were fitted without it.
        baseline: None if the signals were computed on all of `graph`.
    """

    graph: Graph
    signals: dict[str, Signal]
    weights: Float32Array
    cross_validated_mrr: float
    baseline: Baseline | None = None

    @classmethod
    def from_signals(
        cls,
        graph: Graph,
        signals: Mapping[str, Signal],
        weights: Float32Array,
        cross_validated_mrr: float,
    ) -> Self:
        """Append each leave-one-out correction to `signals`, with negated `weights`."""
        all_signals, weight_rows = dict(signals), list(weights)
        for (name, signal), row in zip(signals.items(), weights, strict=True):
            if signal.leave_one_out_correction:
                all_signals[name + keys.CORRECTION_SUFFIX] = signal.leave_one_out_correction
                weight_rows.append(-row)
        return cls(graph, all_signals, np.array(weight_rows), cross_validated_mrr)

    def to_arrays(self) -> dict[str, Any]:
        """Return the contents of `evidence.npz`, by stored key."""
        arrays: dict[str, Any] = {
            keys.SIGNAL_NAMES: list(self.signals),
            keys.SIGNAL_WEIGHTS: self.weights,
            keys.CROSS_VALIDATED_MRR: self.cross_validated_mrr,
        }
        if self.baseline:
            arrays[keys.BASELINE_FACT_COUNT], arrays[keys.BASELINE_DEGREES] = self.baseline
        for name, signal in self.signals.items():
            for attribute, key in _SIGNAL_KEYS.items():
                arrays[f"{name}/{key}"] = getattr(signal, attribute)
            if signal.rules:
                for attribute, key in _RULE_KEYS.items():
                    arrays[f"{name}/{key}"] = getattr(signal.rules, attribute)
            if signal.rule_parameters is not None:
                arrays[f"{name}/{keys.RULE_PARAMETERS}"] = signal.rule_parameters
        return arrays

    @classmethod
    def from_arrays(cls, graph: Graph, arrays: Mapping[str, Any]) -> Self:
        """Invert `to_arrays`.

        Raises:
            KeyError: If `arrays` lacks a key.
            ValueError: If the ids or shapes of a signal do not match `graph`. The caller knows the
                file, and reports either error as a `CorruptRunError`.
        """
        weights = arrays[keys.SIGNAL_WEIGHTS]
        signals = {name: _read_signal(name, arrays) for name in arrays[keys.SIGNAL_NAMES].tolist()}
        # The kernel that adds signals to scores does not check bounds.
        for name, signal in signals.items():
            if weights.shape[1] != len(graph.relations) or not _is_valid_signal(signal, graph):
                raise ValueError(f"the ids or shapes of signal {name!r} do not match the graph")
        baseline = None
        if keys.BASELINE_DEGREES in arrays:
            baseline = Baseline(
                int(arrays[keys.BASELINE_FACT_COUNT]), arrays[keys.BASELINE_DEGREES]
            )
        return cls(graph, signals, weights, float(arrays[keys.CROSS_VALIDATED_MRR]), baseline)


def _read_signal(name: str, arrays: Mapping[str, Any]) -> Signal:
    def read_attributes(stored_keys: Mapping[str, str]) -> dict[str, Any]:
        return {attribute: arrays[f"{name}/{key}"] for attribute, key in stored_keys.items()}

    has_rules = f"{name}/{keys.RULE_HEADS}" in arrays
    rules = RuleTable(**read_attributes(_RULE_KEYS)) if has_rules else None
    parameters = arrays.get(f"{name}/{keys.RULE_PARAMETERS}")
    return Signal(**read_attributes(_SIGNAL_KEYS), rules=rules, rule_parameters=parameters)


def _is_valid_signal(signal: Signal, graph: Graph) -> bool:
    for field, ids in zip(COLUMN, signal.triples.T, strict=True):
        if field == signal.wildcard_field:
            if (ids != WILDCARD_ID).any():
                return False
        elif ids.min(initial=0) < 0 or ids.max(initial=0) >= len(graph.get_labels(field)):
            return False
    return len(signal.values) == len(signal.triples)
