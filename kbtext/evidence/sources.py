"""Runs the evidence sources. Each is a function from an `EvidenceContext` to signals by name."""

from dataclasses import replace

from kbtext.data.inference_graph import merge_background
from kbtext.evidence.context import EvidenceContext
from kbtext.evidence.signals import Signal


def compute_signals(context: EvidenceContext) -> dict[str, Signal]:
    """Compute the signals of `context.source_names`, in the order of `registry.SOURCES`."""
    if context.graph.background is not None:
        return _compute_with_background(context)
    signals: dict[str, Signal] = {}
    for spec in context.source_specs:
        signals |= spec.load()(context)
    return signals


def _compute_with_background(context: EvidenceContext) -> dict[str, Signal]:
    """Learn rules from the background facts too, and keep the entries of the graph's entities."""

    def select_entries(signal: Signal) -> Signal:
        mask = (signal.triples[:, ::2] < len(context.graph.entities)).all(axis=1)
        reasons = signal.reasons[mask] if len(signal.reasons) else signal.reasons
        correction = signal.leave_one_out_correction
        correction = correction and select_entries(correction)
        return Signal(signal.triples[mask], signal.values[mask], reasons, signal.rules, correction)

    signals = compute_signals(replace(context, graph=merge_background(context.graph)))
    return {name: select_entries(signal) for name, signal in signals.items()}
