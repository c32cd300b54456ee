"""Turns queries of ids into labeled predictions, with probabilities and explanations."""

import numpy as np

from kbtext.data.graph import COLUMN, RELATION, SPLITS, Field
from kbtext.data.training_data import TrainingData
from kbtext.evidence.evidence import Evidence
from kbtext.prediction.answers import AnswerFinder
from kbtext.prediction.description_explainer import DescriptionExplainer
from kbtext.prediction.discovery import find_new_triples, select_entities
from kbtext.prediction.naming import attach_names
from kbtext.prediction.options import PredictionOptions
from kbtext.prediction.probability import ProbabilityModel, clip_estimates
from kbtext.prediction.results import Prediction
from kbtext.prediction.rule_explainer import RuleExplainer
from kbtext.prediction.text_explainer import TextExplainer
from kbtext.ranking.ranker import Ranker
from kbtext.reranking.held_out_model import HeldOutModel
from kbtext.text.description_retriever import DescriptionRetriever
from kbtext.utils.arrays import BoolArray, Float32Array, Float64Array, Int32Array, isin_sorted
from kbtext.utils.lazy import compute_once

type _Explainer = RuleExplainer | TextExplainer | DescriptionExplainer


class Predictor:
    """Answers queries. Each index is built once and then only read, so it is thread-safe.

    Args:
        ranker: Orders the answers to a query.
        first_stage: The same ranker without its reranker, which retrieves the pool of discoveries.
        held_out_model: The classifier that probabilities are computed from.
        data: The graph with its original splits, and the text.
        evidence: The signals, whose rules and sentences explain the answers.
        retriever: The description retriever, if there is one.
    """

    def __init__(
        self,
        ranker: Ranker,
        first_stage: Ranker,
        held_out_model: HeldOutModel,
        data: TrainingData,
        evidence: Evidence | None,
        retriever: DescriptionRetriever | None,
    ) -> None:
        self._retriever = retriever
        self._first_stage, self._held_out_model = first_stage, held_out_model
        self._data, self._evidence, self._graph = data, evidence, (graph := data.graph)
        self._finder = AnswerFinder(ranker, held_out_model.extractor.graph)
        self._probability_model = ProbabilityModel(held_out_model.compute_log_odds, data)
        self._labels = {field: np.array(graph.get_labels(field), object) for field in COLUMN}
        self._split_keys = {x: np.sort(graph.pack_triples(graph.get_split(x))) for x in SPLITS}
        self._get_explainers = compute_once(self._create_explainers)

    def answer_queries(
        self,
        queries: Int32Array,
        target: Field,
        options: PredictionOptions,
        candidate_mask: BoolArray | None,
    ) -> list[list[Prediction]]:
        """Return the best predictions of `target` for each row of `queries`, by falling score."""
        _, first_rows, inverse = np.unique(
            self._graph.pack_triples(queries), return_index=True, return_inverse=True
        )
        query_indices, triples, scores = self._finder.find_answers(
            queries[first_rows],
            target,
            top_k=options.top_k or len(self._labels[target]),
            new_only=options.new_only,
            candidate_mask=candidate_mask,
        )
        estimates = self._estimate_probabilities(triples, options)
        rows = clip_estimates(estimates) >= options.min_probability
        predictions = self._build_predictions(triples[rows], scores[rows], estimates[rows], options)
        bounds = np.searchsorted(query_indices[rows], np.arange(len(first_rows) + 1)).tolist()
        return [predictions[bounds[index] : bounds[index + 1]] for index in inverse.tolist()]

    def discover_facts(
        self, relation_id: int | None, options: PredictionOptions, entity_mask: BoolArray | None
    ) -> list[Prediction]:
        """Return the most probable new triples of `relation_id`, or of all relations."""
        model, mirrors = self._held_out_model, self._probability_model.absent_mirrors
        directed_ids = model.directions
        if relation_id is not None:
            directed_ids = directed_ids[[relation_id]]
            mirrors = mirrors[mirrors[:, RELATION] == relation_id]
        answers = find_new_triples(self._first_stage, model.extractor, directed_ids, entity_mask)
        triples = np.concatenate([answers, select_entities(mirrors, entity_mask)])
        triples = triples[np.unique(self._graph.pack_triples(triples), return_index=True)[1]]
        estimates = self._estimate_probabilities(triples, options)
        is_probable = clip_estimates(estimates) >= options.min_probability
        rows = np.flatnonzero(is_probable & (estimates > 0))
        rows = rows[np.argsort(-estimates[rows], kind="stable")[: options.top_k]]
        scores = self._first_stage.score_triples(triples[rows])
        return self._build_predictions(triples[rows], scores, estimates[rows], options)

    def score_triples(self, triples: Int32Array, options: PredictionOptions) -> list[Prediction]:
        """Return one prediction for each row of `triples`."""
        scores = self._first_stage.score_triples(triples)
        estimates = self._estimate_probabilities(triples, options)
        return self._build_predictions(triples, scores, estimates, options)

    def _estimate_probabilities(
        self, triples: Int32Array, options: PredictionOptions
    ) -> Float64Array:
        return self._probability_model.estimate_probabilities(triples, options.missing_fraction)

    def _build_predictions(
        self,
        triples: Int32Array,
        scores: Float32Array,
        estimates: Float64Array,
        options: PredictionOptions,
    ) -> list[Prediction]:
        keys, splits = self._graph.pack_triples(triples), np.full(len(triples), None, object)
        for split in reversed(SPLITS):
            splits[isin_sorted(keys, self._split_keys[split])] = split
        labels = (self._labels[field][triples[:, column]] for field, column in COLUMN.items())
        columns = *labels, scores, clip_estimates(estimates), splits
        predictions = list(map(Prediction, *(column.tolist() for column in columns), strict=True))
        for explainer in self._get_explainers() if options.explain else ():
            for index, reasons in explainer.explain_triples(triples).items():
                prediction = predictions[index]
                predictions[index] = prediction._replace(reasons=(*prediction.reasons, *reasons))
        return attach_names(predictions, self._graph)

    def _create_explainers(self) -> list[_Explainer]:
        explainers: list[_Explainer] = []
        if self._evidence:
            explainers.append(RuleExplainer(self._evidence, self._data.text))
        if self._data.text:
            explainers.append(TextExplainer(self._data, self._evidence))
        if self._retriever:
            explainers.append(DescriptionExplainer(self._graph, self._retriever, self._evidence))
        return explainers
