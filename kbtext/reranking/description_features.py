"""The features of a candidate triple that come from the names and descriptions of its entities."""

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from kbtext.data.descriptions import list_entity_names
from kbtext.data.graph import Graph
from kbtext.evidence.graph_statistics import GraphStatistics
from kbtext.relation_paths.directed_triples import DirectedTriples
from kbtext.reranking.similarities import compare_with_answers, compute_cosines
from kbtext.text.description_retriever import DescriptionRetriever

SCORE_COUNT = 3
"""The number of leading features that are comparable only among the candidates of one query."""


class DescriptionFeatures:
    """Computes features from `retriever`, the names in `graph`, and the training `statistics`."""

    def __init__(
        self, graph: Graph, statistics: GraphStatistics, retriever: DescriptionRetriever
    ) -> None:
        self._statistics, self._retriever = statistics, retriever
        vectorizer = HashingVectorizer(
            analyzer="char_wb", ngram_range=(4, 4), alternate_sign=False, dtype=np.float32
        )
        self._ngrams = vectorizer.transform(list_entity_names(graph))
        self._has_description = np.array([x in graph.entity_descriptions for x in graph.entities])

    def compute_features(self, candidates: DirectedTriples) -> list[np.ndarray]:
        """Return one array of shape `(triple_count,)` for each feature."""
        (sources, _, targets), directions = candidates, (candidates, candidates.reverse())
        vectors = self._retriever.vectors
        shared_ngrams = self._ngrams[sources].multiply(self._ngrams[targets])
        return [
            *map(self._retriever.score_triples, directions),
            compute_cosines(vectors, sources, targets),
            *(
                column
                for x in directions
                for column in compare_with_answers(vectors, self._statistics, x)
            ),
            np.asarray(shared_ngrams.sum(axis=1)).ravel(),
            self._has_description[sources],
            self._has_description[targets],
        ]
