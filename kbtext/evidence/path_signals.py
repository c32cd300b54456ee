"""Turns path features into signals, one relation at a time, by the aggregator of each source."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from kbtext.data.graph import RELATION
from kbtext.evidence.path_features import PathFeatures, compute_features
from kbtext.evidence.signals import NO_REASONS, Signal
from kbtext.evidence.updates import SignalUpdate
from kbtext.relation_paths.adjacency import RelationAdjacency
from kbtext.relation_paths.paths import RelationPaths
from kbtext.relation_paths.rule_bodies import iterate_incident_pairs, iterate_pairs, plan_traversals
from kbtext.relation_paths.rules import RuleTable, concatenate_rules
from kbtext.utils.arrays import Float64Array, Int64Array, sort_keys
from kbtext.utils.threads import map_in_threads

EXTRA_PAIR_COUNT = 2000  # Added to each per-fact limit, so that a rare relation has enough pairs.
_MAX_PAIRS_PER_FACT = 15  # Limits the entries that a signal holds for one relation.
_MIN_PROBABILITY = 0.003  # Lower probabilities are dropped, which keeps a signal sparse.
# The same two limits with `keeps_weak_entries`, as far as the budget of entries allows.
_MAX_WEAK_PAIRS_PER_FACT, _MIN_WEAK_PROBABILITY, _WEAK_ENTRY_BUDGET = 50, 0.0003, 4_000_000
_NO_ENTRIES = Signal(np.zeros((0, 3), np.int32), np.zeros(0, np.float32), NO_REASONS)


class Aggregator(NamedTuple):
    """Combines the rules that connect an entity pair into one value.

    Attributes:
        fit: Returns a weight for each rule of one relation, and an intercept.
        apply: Maps `PathFeatures.matrix` and those two to each pair's value, and to each rule's
            contribution to it. The lowest values are dropped.
    """

    fit: Callable[[PathFeatures], tuple[Float64Array, float]]
    apply: Callable[[sparse.csr_array, Float64Array, float], tuple[Float64Array, sparse.csr_array]]


def build_path_signals(
    adjacency: RelationAdjacency,
    heads: Int64Array,
    bodies: RelationPaths,
    aggregators: Mapping[str, Aggregator],
    *,
    as_probabilities: bool = False,
    keeps_weak_entries: bool = False,
) -> dict[str, Signal]:
    """Build one signal for each aggregator, from features that are computed once.

    An entry's reason is the rule that contributed most. A fact is never a feature of itself,
    because no grounding between its head and tail uses it.

    Args:
        adjacency: The graph in which to ground the rules.
        heads: The head relation of each rule.
        bodies: The relation path of each rule.
        aggregators: The aggregators, by the name of their signal.
        as_probabilities: Use random walk probabilities as features, instead of grounding counts.
        keeps_weak_entries: Keep less probable pairs too, which bring more answers into the
            candidate sets of a reranker.
    """
    plan = plan_traversals(adjacency, bodies, allow_reversal=not as_probabilities)
    pairs_per_fact, min_value = _MAX_PAIRS_PER_FACT, 0.0
    if keeps_weak_entries:
        budget_per_fact = _WEAK_ENTRY_BUDGET * 2 // max(len(adjacency.sources), 1)
        pairs_per_fact = min(max(budget_per_fact, pairs_per_fact), _MAX_WEAK_PAIRS_PER_FACT)
        min_value = float(compute_scaled_log_odds(np.array(_MIN_WEAK_PROBABILITY)))

    def build_relation(rows: Int64Array) -> dict[str, Signal]:
        pairs = iterate_pairs(adjacency, plan.select_rows(rows), as_probabilities=as_probabilities)
        features, signals = compute_features(adjacency, heads[rows], bodies[rows], pairs), {}
        limit = pairs_per_fact * features.is_fact.sum() + EXTRA_PAIR_COUNT
        for name, aggregator in aggregators.items():
            weights, intercept = aggregator.fit(features)
            values, contributions = aggregator.apply(features.matrix, weights, intercept)
            threshold = min_value
            if len(values) > limit:
                threshold = max(threshold, np.partition(values, -limit)[-limit])
            parameters = np.column_stack(np.broadcast_arrays(weights, intercept, threshold))
            signal = _select_entries(features, values - threshold, contributions)
            signals[name] = replace(signal, rules=features.rules, rule_parameters=parameters)
        return signals

    parts = map_in_threads(build_relation, _group_by_head(heads), "Applying rules")
    return {name: _concatenate_relations([x[name] for x in parts]) for name in aggregators}


def update_path_signals(
    adjacency: RelationAdjacency, update: SignalUpdate, aggregators: Mapping[str, Aggregator]
) -> dict[str, Signal] | None:
    """Recompute the pairs that have a changed entity, with the stored rules and parameters.

    The signals that `aggregators` name must come from one call of `build_path_signals`. Returns
    None if they were stored without their parameters.
    """
    old_signals = [update.signals[name] for name in aggregators]
    parameters = [x.rule_parameters for x in old_signals if x.rule_parameters is not None]
    if len(parameters) < len(old_signals) or not (rules := old_signals[0].rules):
        return None

    def update_relation(rows: Int64Array) -> list[Signal]:
        pairs = iterate_incident_pairs(adjacency, rules.bodies[rows], update.is_changed)
        features = compute_features(adjacency, rules.heads[rows], rules.bodies[rows], pairs)
        signals = []
        for aggregator, table in zip(aggregators.values(), parameters, strict=True):
            weights, (_, intercept, threshold) = table[rows, 0], table[rows[0]]
            values, contributions = aggregator.apply(features.matrix, weights, intercept)
            signal = _select_entries(features, values - threshold, contributions)
            signals.append(replace(signal, reasons=rows[signal.reasons].astype(np.int32)))
        return signals

    parts = map_in_threads(update_relation, _group_by_head(rules.heads), "Applying rules")
    return {
        name: update.merge_entries(name, _concatenate_entries(part[index] for part in parts))
        for index, name in enumerate(aggregators)
    }


def compute_scaled_log_odds(probabilities: Float64Array) -> Float64Array:
    """Return the log odds of `probabilities`, scaled to 0 at `_MIN_PROBABILITY` and 1 at 0.5."""
    return 1 - special.logit(np.minimum(probabilities, 0.999)) / special.logit(_MIN_PROBABILITY)


def _group_by_head(heads: Int64Array) -> list[Int64Array]:
    order, sorted_heads = sort_keys(heads)
    return np.split(order, np.flatnonzero(np.diff(sorted_heads, prepend=-1)))[1:]


def _select_entries(
    features: PathFeatures, margins: Float64Array, contributions: sparse.csr_array
) -> Signal:
    """An entry's value is its margin over the threshold, so a pair just above has no advantage."""
    rows = np.flatnonzero(margins > 0)
    triples = np.insert(features.pairs[rows], RELATION, features.rules.heads[0], axis=1)
    reasons = _find_row_argmax(sparse.csr_array(contributions)[rows])
    return Signal(triples.astype(np.int32), margins[rows].astype(np.float32), reasons)


def _concatenate_relations(parts: list[Signal]) -> Signal:
    """Join signals that each have their own rules."""
    tables: list[RuleTable] = [part.rules for part in parts if part.rules]
    offsets = np.cumsum([0, *(len(table.heads) for table in tables)]).tolist()
    shifted = (replace(x, reasons=x.reasons + n) for x, n in zip(parts, offsets, strict=False))
    parameters = [x.rule_parameters for x in parts if x.rule_parameters is not None]
    return replace(
        _concatenate_entries(shifted),
        rules=concatenate_rules(tables),
        rule_parameters=np.concatenate([np.zeros((0, 3)), *parameters]),
    )


def _concatenate_entries(parts: Iterable[Signal]) -> Signal:
    columns = ((x.triples, x.values, x.reasons) for x in (_NO_ENTRIES, *parts))
    triples, values, reasons = map(np.concatenate, zip(*columns, strict=True))
    return Signal(triples, values, reasons.astype(np.int32))


def _find_row_argmax(matrix: sparse.csr_array) -> np.ndarray:
    """Return the column of each row's largest entry. No row of `matrix` may be empty."""
    starts = matrix.indptr[:-1]
    maxima = np.repeat(np.maximum.reduceat(matrix.data, starts), np.diff(matrix.indptr))
    return np.maximum.reduceat(np.where(matrix.data == maxima, matrix.indices, 0), starts)
