"""Finds the sentences behind a prediction."""

from collections import defaultdict

import numpy as np

from kbtext.data.graph import RELATION
from kbtext.data.indexes import TripleIndex
from kbtext.data.training_data import TrainingData
from kbtext.evidence.evidence import Evidence
from kbtext.evidence.signals import Signal
from kbtext.prediction.results import Reason
from kbtext.storage import keys
from kbtext.utils.arrays import Int32Array

_MAX_REASONS = 3
_MIN_PROBABILITY = 0.25  # Low, as the classifier has learned that many stated facts are missing.


class TextExplainer:
    """Explains triples by the text of `data`, using the text `evidence` if there is any."""

    def __init__(self, data: TrainingData, evidence: Evidence | None) -> None:
        assert data.text is not None
        self._graph, self._text, self._sentences = data.graph, data.text, data.sentences
        self._stated = evidence.signals.get(keys.STATED_SIGNAL) if evidence else None
        mentions = np.column_stack([data.text.heads, data.text.path_ids, data.text.tails])
        self._pair_index = TripleIndex(data.graph, mentions, "relation")

    def explain_triples(self, triples: Int32Array) -> dict[int, tuple[Reason, ...]]:
        """Return, by row index, the text that states a triple, or else its pair's commonest."""
        stating_rows = self._find_stating_rows(triples, self._stated) if self._stated else {}
        text_rows = defaultdict(set)
        for pairs in (triples, triples[:, ::-1]):
            for index, row in np.column_stack(self._pair_index.find_matches(pairs)).tolist():
                text_rows[index].add(row)
        return {
            index: self._build_reasons(rows, stating_rows.get(index))
            for index, rows in text_rows.items()
        }

    def _build_reasons(self, rows: set[int], stating_row: int | None) -> tuple[Reason, ...]:
        text, sentences = self._text, self._sentences
        by_frequency = sorted(rows, key=lambda row: (-text.counts[row], row))
        reasons: dict[str, Reason] = {}
        for row in by_frequency if stating_row is None else [stating_row]:
            path = text.paths[text.path_ids[row]].as_py()
            sentence = (sentences.texts[row].as_py() or None) if sentences else None
            states_it = row == stating_row if self._stated else None
            reasons.setdefault(sentence or path, Reason(path, sentence, states_it))
        return tuple(reasons.values())[:_MAX_REASONS]

    def _find_stating_rows(self, triples: Int32Array, stated: Signal) -> dict[int, int]:
        """Return, by triple index, a text whose most probable relation is that triple's."""
        indices, entries = stated.find_matches(self._graph, triples, "relation")
        best_entries = {}
        for match in np.argsort(stated.values[entries]).tolist():
            best_entries[int(indices[match]), int(stated.reasons[entries[match]])] = entries[match]
        return {
            index: row
            for (index, row), entry in best_entries.items()
            if stated.triples[entry, RELATION] == triples[index, RELATION]
            and stated.values[entry] >= _MIN_PROBABILITY
        }
