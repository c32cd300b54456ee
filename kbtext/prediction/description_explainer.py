"""Finds the description behind a prediction."""

import re
import textwrap

import numpy as np
from scipy import special

from kbtext.data.graph import COLUMN, OTHER_SIDE, SIDES, Graph, Side
from kbtext.evidence.evidence import Evidence
from kbtext.prediction.results import Quote
from kbtext.relation_paths.directed_triples import DirectedTriples
from kbtext.storage import keys
from kbtext.text.description_retriever import DescriptionRetriever
from kbtext.utils.arrays import Float32Array, Int32Array

_MIN_PROBABILITY = 0.05
_MAX_QUOTE_LENGTH = 240
_CONTEXT_LENGTH = 120  # The number of characters that a shortened quote keeps before the name.
_CHUNK_SIZE = 64


class DescriptionExplainer:
    """Explains triples by the descriptions of `graph`, using `retriever` and `evidence`."""

    def __init__(
        self, graph: Graph, retriever: DescriptionRetriever, evidence: Evidence | None
    ) -> None:
        self._graph, self._retriever = graph, retriever
        self._signals = evidence.signals if evidence else {}

    def explain_triples(self, triples: Int32Array) -> dict[int, tuple[Quote, ...]]:
        """Quote, by row index, a description that names the other entity or makes it probable."""
        graph, quotes = self._graph, dict[int, tuple[Quote, ...]]()
        for side in SIDES:
            is_probable = self._compute_probabilities(triples, OTHER_SIDE[side]) >= _MIN_PROBABILITY
            offsets: dict[int, int | None] = dict.fromkeys(np.flatnonzero(is_probable).tolist())
            if signal := self._signals.get(keys.MENTION_SIGNALS[side]):
                indices, entries = signal.match_triples(graph, triples)
                offsets.update(zip(indices.tolist(), signal.reasons[entries].tolist(), strict=True))
            for index, offset in offsets.items():
                label = graph.entities[triples[index, COLUMN[side]]]
                if description := graph.entity_descriptions.get(label):
                    quote = Quote(label, _shorten_text(description, offset or 0))
                    quotes[index] = (*quotes.get(index, ()), quote)
        return quotes

    def _compute_probabilities(self, triples: Int32Array, target: Side) -> Float32Array:
        probabilities, retriever = np.empty(len(triples), np.float32), self._retriever
        for start in range(0, len(triples), _CHUNK_SIZE):
            chunk = slice(start, start + _CHUNK_SIZE)
            sources, directed_ids, targets = DirectedTriples.from_triples(triples[chunk], target)
            logits = retriever.embed_queries(sources, directed_ids) @ retriever.get_candidates().T
            probabilities[chunk] = special.softmax(logits, axis=1)[range(len(targets)), targets]
        return probabilities


def _shorten_text(text: str, offset: int) -> str:
    """Return the words of `text` around the character at `offset`."""
    if len(text) > _MAX_QUOTE_LENGTH and offset > _CONTEXT_LENGTH:
        text = "… " + re.sub(r"^\S{,30}\s", "", text[offset - _CONTEXT_LENGTH :])
    shortened = textwrap.shorten(text, _MAX_QUOTE_LENGTH, placeholder=" …")
    # A script without spaces has no word that fits.
    return shortened if len(shortened) > 3 else text[:_MAX_QUOTE_LENGTH]
