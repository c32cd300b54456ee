"""The features of a candidate triple. They read only the training split."""

import numpy as np

from kbtext.data.graph import COLUMN, RELATION, Graph, Side
from kbtext.embeddings.representation import EntityRepresentation
from kbtext.errors import NotFiniteError
from kbtext.evidence.evidence import Evidence
from kbtext.evidence.graph_statistics import NO_ROLE, GraphStatistics
from kbtext.evidence.signals import Signal, build_indexes
from kbtext.ranking.ranker import Ranker
from kbtext.relation_paths.directed_ids import is_inverse
from kbtext.relation_paths.directed_triples import DirectedTriples
from kbtext.reranking.similarities import compare_with_answers, compute_cosines
from kbtext.storage import keys
from kbtext.text.description_retriever import DescriptionRetriever
from kbtext.utils.arrays import Float32Array, IntArray

_SIMILARITY_SIZE = 64  # The number of principal components that similarities are computed from.
_MAX_PCA_SAMPLE_SIZE = 20_000
_ENTITY_CHUNK_SIZE = 1 << 14
_MIN_COMPILED_SIZE = 20_000  # In training facts. Below it, compiling costs more than it saves.
_MIN_COMPATIBILITY = 1e-3


class FeatureExtractor:
    """Describes triples that are not in `graph.train`. It is thread-safe.

    No feature changes if the embeddings are rotated, so a network that was fitted to one model
    also applies to another that was trained in the same way on a larger graph.

    Args:
        graph: The graph that the embeddings and the evidence were computed from.
        ranker: Gives the embedding scores, without evidence.
        entities: The entity vectors.
        evidence: The signals, each of which becomes a feature.
        retriever: Gives the features of the descriptions, if there are any.

    Attributes:
        score_count: The number of leading features that are scores, such as the embedding's, and
            comparable only among the candidates of one query.
    """

    def __init__(
        self,
        graph: Graph,
        ranker: Ranker,
        entities: EntityRepresentation,
        evidence: Evidence | None,
        retriever: DescriptionRetriever | None = None,
    ) -> None:
        self.graph, self.statistics, self._ranker = graph, GraphStatistics(graph), ranker
        self._descriptions, self.score_count = None, 2
        if retriever:
            from kbtext.reranking import description_features  # scikit-learn is slow to import.

            self._descriptions = description_features.DescriptionFeatures(
                graph, self.statistics, retriever
            )
            self.score_count += description_features.SCORE_COUNT
        self._signals: list[tuple[Signal, Float32Array]] = []
        if evidence:
            weighted = zip(evidence.signals.items(), evidence.weights, strict=True)
            # Corrections apply only to training facts.
            self._signals = [
                (signal, weights)
                for (name, signal), weights in weighted
                if not name.endswith(keys.CORRECTION_SUFFIX)
            ]
        build_indexes((signal for signal, _ in self._signals), graph, None)
        self._vectors = _compute_principal_components(entities, graph.trained_entity_count)

    def compute_features(self, queries: DirectedTriples, ids: IntArray) -> Float32Array:
        """Describe the targets `ids` of `queries`, whose own targets are ignored.

        Args:
            queries: They must all have one direction, unless each has a single candidate.
            ids: Shape `(query_count, candidate_count)`.

        Returns:
            Shape `(query_count, candidate_count, feature_count)`.
        """
        candidates = queries.replace_targets(ids)
        statistics, (sources, directed_ids, targets) = self.statistics, candidates
        is_reversed = statistics.has_edges(statistics.find_roles(targets, directed_ids), sources)
        columns = [
            *self._compute_scores(candidates, ids),
            *self._describe_sources(candidates),
            *self._describe_sources(candidates.reverse()),
            sources == targets,
            is_reversed,
            is_reversed * statistics.symmetry[directed_ids],
            np.log1p(statistics.count_links(sources, targets)),
            np.log1p(statistics.edge_counts[directed_ids]),
            compute_cosines(self._vectors, sources, targets),
        ]
        if self._descriptions:
            columns[2:2] = self._descriptions.compute_features(candidates)
        return np.stack(columns, axis=1, dtype=np.float32).reshape(*ids.shape, len(columns))

    def _compute_scores(self, candidates: DirectedTriples, ids: IntArray) -> list[Float32Array]:
        triples, is_large = candidates.to_triples(), len(self.graph.train) >= _MIN_COMPILED_SIZE
        side: Side = "tail"
        if ids.shape[1] > 1 and is_inverse(candidates.directed_ids).any():
            side = "head"
        queries, ids = triples[:: ids.shape[1]], triples[:, COLUMN[side]].reshape(ids.shape)
        embedding_scores = self._ranker.score_embeddings(
            queries, side, ids, is_compiled=is_large
        ).ravel()
        if not np.isfinite(embedding_scores).all():
            raise NotFiniteError("triple")
        scores, signal_values = embedding_scores.copy(), []
        for signal, weights in self._signals:
            rows, entries = signal.match_triples(self.graph, triples)
            values = np.zeros(len(triples), np.float32)
            values[rows] = signal.values[entries]
            scores += values * weights[triples[:, RELATION]]
            signal_values.append(values)
        return [embedding_scores, scores, *signal_values]

    def _describe_sources(self, candidates: DirectedTriples) -> list[np.ndarray]:
        """Describe each source's role, and how similar the target is to its known answers."""
        statistics, (sources, directed_ids, _) = self.statistics, candidates
        roles = statistics.find_roles(sources, directed_ids)
        return [
            np.log1p(statistics.degrees[sources]),
            np.log1p(statistics.count_answers(roles)),
            roles == NO_ROLE,
            *np.log(statistics.compute_compatibility(sources, directed_ids) + _MIN_COMPATIBILITY),
            np.log1p(statistics.compute_mean_answer_counts(directed_ids)),
            *compare_with_answers(self._vectors, statistics, candidates),
        ]


def _compute_principal_components(
    entities: EntityRepresentation, trained_count: int
) -> Float32Array:
    if not entities.is_resident:  # The components would take most of the table's memory.
        return np.zeros((entities.entity_count, 0), np.float32)
    sample_ids = np.random.default_rng(0).permutation(trained_count)[:_MAX_PCA_SAMPLE_SIZE]
    sample = _normalize(entities.embed(sample_ids))
    if not np.isfinite(sample).all():
        raise NotFiniteError("similarity")
    mean = sample.mean(axis=0)
    sample -= mean
    axes = np.linalg.eigh(sample.T @ sample).eigenvectors[:, -_SIMILARITY_SIZE:]
    chunks = entities.iterate_chunks(_ENTITY_CHUNK_SIZE)
    return np.vstack([_normalize((_normalize(chunk) - mean) @ axes) for chunk in chunks])


def _normalize(vectors: Float32Array) -> Float32Array:
    norms: Float32Array = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.divide(vectors, norms.clip(min=1e-15))
