"""Finds entities by a part of their label or name, ignoring case and accents."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtext.data.graph import HEAD, TAIL, Graph
from kbtext.data.label_index import LabelIndex


class EntitySearch:
    """Searches the entities of `graph`. It is read-only, so threads can share it.

    Attributes:
        fact_counts: The number of known facts of each entity id.
    """

    def __init__(self, graph: Graph, label_index: LabelIndex) -> None:
        self._label_index = label_index
        names = [graph.entity_names.get(label, label) for label in graph.entities]
        self._spellings = _fold_texts(graph.entities), _fold_texts(names)
        heads, tails = graph.concatenate_splits()[:, [HEAD, TAIL]].T
        ids = np.append(heads, tails[heads != tails])
        self.fact_counts = np.bincount(ids, minlength=len(graph.entities))

    def find_entities(self, text: str, limit: int) -> list[int]:
        """Return the ids of the `limit` best matches of `text`, or else of its close matches.

        Equal spellings come first, then those that start with `text`, then those that contain it.
        Within each group, entities with more facts come first.
        """
        pattern = _fold_texts([text.strip()])[0].as_py()
        match_levels = np.max([_compute_match_levels(x, pattern) for x in self._spellings], axis=0)
        ids = np.flatnonzero(match_levels)
        if not len(ids):
            labels = self._label_index.find_close_matches("head", text)[:limit]
            return [self._label_index.get_id("head", label) for label in labels]
        return ids[np.lexsort((-self.fact_counts[ids], -match_levels[ids]))[:limit]].tolist()


def _compute_match_levels(spellings: pa.Array, pattern: str) -> np.ndarray:
    offsets = pc.find_substring(spellings, pattern).to_numpy()
    is_equal = pc.equal(spellings, pattern).to_numpy(zero_copy_only=False)
    return np.select([is_equal, offsets == 0, offsets > 0], [3, 2, 1])


def _fold_texts(texts: list[str]) -> pa.Array:
    decomposed = pc.utf8_normalize(pa.array(texts, pa.string()), "NFKD")
    return pc.utf8_lower(pc.replace_substring_regex(decomposed, r"[\x{300}-\x{36f}]", ""))
