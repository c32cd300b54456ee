"""Finds the rules behind a prediction, and the facts that ground them."""

from collections import defaultdict

import numpy as np

from kbtext.data.graph import HEAD, RELATION, TAIL
from kbtext.data.textual import TextualTriples
from kbtext.evidence.evidence import Evidence
from kbtext.prediction.formulas import decode_path, decode_rules
from kbtext.prediction.results import Firing
from kbtext.relation_paths.adjacency import RelationAdjacency
from kbtext.relation_paths.neighbor_index import find_grounding
from kbtext.relation_paths.paths import collect_observed_facts, count_hops
from kbtext.relation_paths.rules import RuleTable, concatenate_rules
from kbtext.utils.arrays import Int32Array, Int64Array

_MAX_GROUNDINGS = 2
_MIN_CONFIDENCE = 0.1


class RuleExplainer:
    """Explains triples by the rules of `evidence`, whose bodies may pass through `text`."""

    def __init__(self, evidence: Evidence, text: TextualTriples | None) -> None:
        self._evidence, self._graph, self._text = evidence, evidence.graph, text
        facts = collect_observed_facts(self._graph, text)
        self._adjacency = RelationAdjacency(facts, len(self._graph.entities))

    def explain_triples(self, triples: Int32Array) -> dict[int, list[Firing]]:
        """Return the groundings of the most confident rules, by row index of `triples`."""
        graph, groundings = self._graph, defaultdict(set)
        all_rows, all_rules = self._find_rules(triples)
        lengths = count_hops(all_rules.bodies)
        for length in np.unique(lengths):
            rows, rules = all_rows[lengths == length], all_rules.select_rows(lengths == length)
            entity_ids = find_grounding(
                self._adjacency, triples[rows, HEAD], rules.bodies[:, :length], triples[rows, TAIL]
            )
            labeled_rules = decode_rules(rules, graph, self._text)
            for row, rule, body, ids in zip(
                rows.tolist(), labeled_rules, rules.bodies.tolist(), entity_ids, strict=True
            ):
                facts = decode_path(body, [graph.entities[i] for i in ids], graph, self._text)
                groundings[row].add(Firing(rule, facts))
        return {
            row: sorted(firings, key=lambda x: (-x.rule.confidence, x))[:_MAX_GROUNDINGS]
            for row, firings in groundings.items()
        }

    def _find_rules(self, triples: Int32Array) -> tuple[Int64Array, RuleTable]:
        """Return the rule that contributed most to each signal that raised a triple's score."""
        row_indices, tables = [np.zeros(0, np.int64)], []
        evidence = self._evidence
        for signal, weights in zip(evidence.signals.values(), evidence.weights, strict=True):
            if signal.rules:
                rows, entries = signal.match_triples(self._graph, triples)
                rules = signal.rules.select_rows(signal.reasons[entries])
                raises_score = weights[triples[rows, RELATION]] > 0
                is_shown = raises_score & (rules.confidences >= _MIN_CONFIDENCE)
                row_indices.append(rows[is_shown])
                tables.append(rules.select_rows(is_shown))
        return np.concatenate(row_indices), concatenate_rules(tables)
