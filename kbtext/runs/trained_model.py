"""Trained weights, with the objects that rank by them. Each is built when it is first used."""

from dataclasses import dataclass
from functools import cached_property

from kbtext.config import Settings
from kbtext.data.graph import Graph
from kbtext.embeddings.representation import Embeddings
from kbtext.evidence.evidence import Evidence
from kbtext.ranking.backend import RankingBackend
from kbtext.ranking.description_scores import DescriptionScores
from kbtext.ranking.mirror_promotion import MirrorPromotion
from kbtext.ranking.ranker import Ranker, create_backend
from kbtext.ranking.sharded_ranker import ShardedRanker
from kbtext.reranking.features import FeatureExtractor
from kbtext.reranking.reranker import Reranker
from kbtext.scorers import Scorer, ScorerOptions, build_scorer
from kbtext.scorers.composition import PathComposer
from kbtext.storage import keys
from kbtext.storage.checkpoint import Weights
from kbtext.text.description_retriever import DescriptionRetriever
from kbtext.utils.arrays import Int32Array


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """The embeddings, the evidence and the reranker of one training split.

    Attributes:
        settings: The settings of the run.
        graph: The graph whose training split the embeddings and the evidence have seen.
        embeddings: The trained vectors.
        evidence: The signals with their weights, if any.
        reranker: The weights of the reranker, if any.
        retriever_weights: The weights of the description retriever, if any.
    """

    settings: Settings
    graph: Graph
    embeddings: Embeddings
    evidence: Evidence | None = None
    reranker: Weights | None = None
    retriever_weights: Weights | None = None

    @cached_property
    def embedding_ranker(self) -> Ranker:
        """Ranks by the embeddings alone."""
        if not self.embeddings.entities.is_resident:
            return ShardedRanker(self._backend, self.embeddings, self.graph)
        return Ranker(self._backend, self.embeddings)

    @cached_property
    def first_stage(self) -> Ranker:
        """Ranks by the embeddings, the description retriever and the evidence."""
        if not (self.evidence or self.retriever):
            return self.embedding_ranker
        return Ranker(self._backend, self.embeddings, self.evidence, None, self._description_scores)

    @cached_property
    def retriever(self) -> DescriptionRetriever | None:
        """Scores triples by descriptions, if the run has any."""
        return DescriptionRetriever(self.retriever_weights) if self.retriever_weights else None

    @cached_property
    def ranker(self) -> Ranker:
        """Ranks by all stages."""
        return self.create_ranker(out_of_fold=False)

    @cached_property
    def feature_extractor(self) -> FeatureExtractor:
        """Describes candidates for the reranker and the probability model."""
        entities = self.embeddings.entities
        return FeatureExtractor(
            self.graph, self.embedding_ranker, entities, self.evidence, self.retriever
        )

    @cached_property
    def composer(self) -> PathComposer:
        """Composes the relations along a path."""
        return PathComposer(self._backend.scorer, self.embeddings.relations)

    def check_sizes(self) -> None:
        """Raise `CorruptRunError` unless the embeddings have the sizes that the scorer expects."""
        self.embeddings.check_sizes(self._scorer.entity_size, self._scorer.relation_size)

    def create_ranker(self, *, out_of_fold: bool, mirrors: Int32Array | None = None) -> Ranker:
        """Create a ranker of all stages, which ranks any triples `mirrors` first.

        `out_of_fold` is the argument of `Reranker`.
        """
        reranker = promotion = None
        if self.reranker:
            reranker = Reranker(self.feature_extractor, self.reranker, out_of_fold=out_of_fold)
        if mirrors is not None and len(mirrors):
            promotion = MirrorPromotion(self.graph, mirrors)
        if not (reranker or promotion):
            return self.first_stage
        stages = self.evidence, reranker, self._description_scores, promotion
        return Ranker(self._backend, self.embeddings, *stages)

    @cached_property
    def _description_scores(self) -> DescriptionScores | None:
        if not (self.retriever and self.retriever_weights):
            return None
        mixture = self.retriever_weights[keys.MIXTURE]
        return DescriptionScores(self.retriever, mixture, self.graph.trained_entity_count)

    @cached_property
    def _backend(self) -> RankingBackend:
        self.check_sizes()
        return create_backend(self._scorer)

    @cached_property
    def _scorer(self) -> Scorer:
        return build_scorer(self.settings.select(ScorerOptions))
