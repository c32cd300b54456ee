"""Finds where the sentences about a pair of entities mention them."""

import numpy as np

from kbtext.data.graph import COLUMN
from kbtext.data.indexes import TripleIndex
from kbtext.prediction.results import Fact
from kbtext.runs.run import Run


class MentionIndex:
    """Indexes the example sentences of `run`, if it has any, by their pair of entities."""

    def __init__(self, run: Run) -> None:
        self._label_index, self._sentences = run.label_index, run.data.sentences
        if text := run.data.text:
            mentions = np.column_stack([text.heads, text.path_ids, text.tails])
            self._pair_index = TripleIndex(run.graph, mentions, "relation")

    def find_offsets(self, triple: Fact) -> dict[str, list[int]]:
        """Return, by sentence, the sorted start and end offsets of the entities of `triple`."""
        if not (sentences := self._sentences):
            return {}
        ids = self._label_index.encode_queries(dict(zip(COLUMN, triple, strict=True)))
        _, rows = self._pair_index.find_matches(np.concatenate([ids, ids[:, ::-1]]))
        return {sentences.texts[i].as_py(): sorted(sentences.spans[i].tolist()) for i in rows}
