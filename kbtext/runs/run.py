"""A trained model that answers queries by label.

The modules that need TensorFlow are imported only after a query has been validated.
"""

# Without this, `inspect.signature` fails on the names that are imported only for type checking.
from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from kbtext.config import Settings
from kbtext.data.descriptions import DescriptionSource
from kbtext.data.domains import TypeSource
from kbtext.data.extra_triples import FactSource, replace_test_split
from kbtext.data.graph import COLUMN, HEAD, SPLITS, Field, Graph, Split
from kbtext.data.label_index import UNKNOWN_ID, LabelIndex, OneOrMany, Query
from kbtext.data.mirrors import find_absent_mirrors
from kbtext.data.queries import convert_data_frame
from kbtext.data.tables.options import ReadOptions
from kbtext.data.training_data import TrainingData
from kbtext.embeddings.representation import Embeddings
from kbtext.errors import InvalidArgumentError
from kbtext.evaluation.ranks_file import create_ranks_writer
from kbtext.prediction.formulas import decode_rules
from kbtext.prediction.naming import attach_names
from kbtext.prediction.neighbors import find_neighbors
from kbtext.prediction.options import (
    DEFAULT_MISSING_FRACTION,
    DEFAULT_TOP_K,
    PredictionOptions,
    build_candidate_mask,
)
from kbtext.prediction.path_syntax import parse_path
from kbtext.prediction.query_errors import create_unscored_prediction, report_unknown_labels
from kbtext.prediction.results import Neighbor, Prediction, Rule
from kbtext.prediction.rule_options import RuleOptions
from kbtext.runs.artifacts import RunArtifacts
from kbtext.runs.dataframes import build_dataframe
from kbtext.runs.summary import format_run
from kbtext.storage.checkpoint import History, Weights
from kbtext.storage.stored_run import StoredRun
from kbtext.utils.arrays import Float32Array
from kbtext.utils.progress import ProgressCallback
from kbtext.utils.validation import check_choice, convert_validation_errors

if TYPE_CHECKING:
    from pandas import DataFrame

    from kbtext.prediction.path_predictor import PathPredictor
    from kbtext.prediction.predictor import Predictor
    from kbtext.ranking.ranker import Ranker
    from kbtext.runs.trained_model import TrainedModel
    from kbtext.scorers.composition import PathComposer
    from kbtext.training.model import JointModel

log = logging.getLogger(__name__)


class Run:
    """A trained model with its data, as `kbtext.fit` and `kbtext.load` return it.

    A higher score is always better. An entity or a relation can be given by its label, or by a
    name that only one label has. Invalid arguments raise `InvalidArgumentError`.

    Attributes:
        settings: The resolved settings.
    """

    def __init__(
        self,
        settings: Settings,
        data: TrainingData,
        artifacts: RunArtifacts,
        stored: StoredRun | None = None,
    ) -> None:
        self.settings, self.data, self.artifacts, self.stored = settings, data, artifacts, stored
        self._current = artifacts.refit or artifacts
        self._training_graph = data.graph.merge_splits() if artifacts.refit else data.graph
        self.embeddings = Embeddings.from_weights(self._current.weights)
        self.label_index = LabelIndex(self._training_graph)

    def __repr__(self) -> str:
        return format_run(self.settings, self.graph, self.artifacts)

    @property
    def before_refit(self) -> Run:
        """This run with the model that has not seen valid or test. Without a refit, itself."""
        return self._run_without_refit if self.artifacts.refit else self

    @property
    def graph(self) -> Graph:
        """The labels, and the three splits as ids."""
        return self.data.graph

    @property
    def entities(self) -> list[str]:
        """The entity labels by id, which is the column order of `score_heads` and `score_tails`."""
        return self.graph.entities

    @property
    def relations(self) -> list[str]:
        """The relation labels by id, which is the column order of `score_relations`."""
        return self.graph.relations

    @property
    def history(self) -> History:
        """The training time, losses and validation metrics of each epoch."""
        return self.artifacts.history

    @cached_property
    def model(self) -> JointModel:
        """The Keras model, with a copy of the run's weights.

        Calling it on ids of shape `(triple_count, 3)` gives the embedding score of each triple,
        without evidence. Changing its weights does not affect the run.
        """
        from kbtext.runs.keras_model import restore_keras_model

        self.trained_model.check_sizes()
        return restore_keras_model(self.settings, self.data, self._current.weights)

    def score_tails(self, heads: OneOrMany, relations: OneOrMany) -> Float32Array:
        """Score every entity as the tail of each query.

        Args:
            heads: A list of labels, or one label for all queries.
            relations: A list of the same length, or one label for all queries.

        Returns:
            Scores of shape `(query_count, len(run.entities))`.

        Raises:
            UnknownLabelError: If the run does not have one of the labels.
        """
        return self._score_candidates({"head": heads, "relation": relations}, "tail")

    def score_heads(self, relations: OneOrMany, tails: OneOrMany) -> Float32Array:
        """Score every entity as the head, given `relations` and `tails`. See `score_tails`."""
        return self._score_candidates({"relation": relations, "tail": tails}, "head")

    def score_relations(self, heads: OneOrMany, tails: OneOrMany) -> Float32Array:
        """Score every relation between `heads` and `tails`: `(query_count, len(run.relations))`."""
        return self._score_candidates({"head": heads, "tail": tails}, "relation")

    def predict(
        self,
        *,
        head: str | None = None,
        relation: str | None = None,
        tail: str | None = None,
        top_k: int = 10,
        new_only: bool = False,
        explain: bool = False,
        type: str | None = None,
        candidates: Sequence[str] | None = None,
        min_probability: float = 0,
        missing_fraction: float = DEFAULT_MISSING_FRACTION,
    ) -> list[Prediction]:
        """Complete a triple of which exactly two fields are given.

        Args:
            head: The head entity, or None to predict it.
            relation: The relation, or None to predict it.
            tail: The tail entity, or None to predict it.
            top_k: The maximum number of answers.
            new_only: Exclude the facts of train, valid and test.
            explain: Add the supporting rules and sentences as `reasons`.
            type: Keep only the entities of this type, by the dataset's types.
            candidates: Keep only these labels.
            min_probability: Drop those of the `top_k` answers that are less probable.
            missing_fraction: The fraction of all true facts that the graph is assumed to lack.

        Returns:
            The answers in order of falling score.

        Raises:
            UnknownLabelError: If the run does not have one of the labels.

        Example:
            >>> run.predict(head="Peru", relation="borders", top_k=3)
        """
        options = self._validate_options(
            top_k=top_k,
            new_only=new_only,
            explain=explain,
            min_probability=min_probability,
            missing_fraction=missing_fraction,
        )
        query = head, relation, tail
        target = _find_target(query)
        ids = self.label_index.encode_queries(
            {field: [x] for field, x in zip(COLUMN, query, strict=True) if x is not None}
        )
        mask = build_candidate_mask(self.graph, self.label_index, target, candidates, type)
        return self._predictor.answer_queries(ids, target, options, mask)[0]

    def predict_many(
        self,
        queries: Sequence[Query],
        *,
        top_k: int = 10,
        new_only: bool = False,
        explain: bool = False,
        type: str | None = None,
        candidates: Sequence[str] | None = None,
        min_probability: float = 0,
        missing_fraction: float = DEFAULT_MISSING_FRACTION,
    ) -> list[list[Prediction]]:
        """Complete many triples, much faster than by repeated calls to `predict`.

        Args:
            queries: Tuples of `(head, relation, tail)`, each with None for the field to predict,
                or a DataFrame with those columns.
            top_k: The maximum number of answers to each query.
            new_only: Exclude the facts of train, valid and test.
            explain: Add the supporting rules and sentences as `reasons`.
            type: Keep only the entities of this type, by the dataset's types.
            candidates: Keep only these labels.
            min_probability: Drop those of the `top_k` answers that are less probable.
            missing_fraction: The fraction of all true facts that the graph is assumed to lack.

        Returns:
            A list of answers for each query. A query with a label that is not in train gets one
            prediction, which has a `problem` and no score.
        """
        options = self._validate_options(
            top_k=top_k,
            new_only=new_only,
            explain=explain,
            min_probability=min_probability,
            missing_fraction=missing_fraction,
        )
        queries = convert_data_frame(queries, is_query=True)
        ids = self.label_index.encode_rows(queries)
        targets = np.array([_find_target(query) for query in queries], str)
        unscored = report_unknown_labels(queries, ids, self.label_index)
        answers = {index: [prediction] for index, prediction in unscored.items()}
        for target in COLUMN:
            indices = np.flatnonzero((targets == target) & (ids != UNKNOWN_ID).all(axis=1))
            if len(indices):
                mask = build_candidate_mask(self.graph, self.label_index, target, candidates, type)
                predictions = self._predictor.answer_queries(ids[indices], target, options, mask)
                answers.update(zip(indices.tolist(), predictions, strict=True))
        return [
            answers[index] or [create_unscored_prediction(query, "no new answer")]
            for index, query in enumerate(queries)
        ]

    def score_triples(
        self,
        triples: Sequence[Query],
        *,
        explain: bool = False,
        missing_fraction: float = DEFAULT_MISSING_FRACTION,
    ) -> list[Prediction]:
        """Score complete triples.

        Args:
            triples: Tuples of `(head, relation, tail)`, or a DataFrame with those columns.
            explain: Add the supporting rules and sentences as `reasons`.
            missing_fraction: The fraction of all true facts that the graph is assumed to lack.

        Returns:
            One prediction for each triple, in order. If a label is not in train, the prediction
            has a `problem` and no score.
        """
        options = self._validate_options(explain=explain, missing_fraction=missing_fraction)
        triples = convert_data_frame(triples, is_query=False)
        ids = self.label_index.encode_rows(triples)
        if any(None in triple for triple in triples):
            raise InvalidArgumentError(
                "triples: expected complete triples; `predict_many` takes those with a None"
            )
        unscored = report_unknown_labels(triples, ids, self.label_index)
        known_ids = ids[(ids != UNKNOWN_ID).all(axis=1)]
        scored = iter(self._predictor.score_triples(known_ids, options))
        return [unscored.get(index) or next(scored) for index in range(len(triples))]

    def discover(
        self,
        relation: str | None = None,
        *,
        top_k: int | None = None,
        explain: bool = False,
        type: str | None = None,
        candidates: Sequence[str] | None = None,
        min_probability: float = 0,
        missing_fraction: float = DEFAULT_MISSING_FRACTION,
    ) -> list[Prediction]:
        """Find the most probable facts that the graph lacks.

        Args:
            relation: The only relation to search, or None for all.
            top_k: The maximum number of facts. By default 10, or all if `min_probability` is set.
            explain: Add the supporting rules and sentences as `reasons`.
            type: Keep only the facts whose head or tail has this type, by the dataset's types.
            candidates: Keep only the facts whose head or tail is one of these entities.
            min_probability: Keep only the facts that are at least this probable.
            missing_fraction: The fraction of all true facts that the graph is assumed to lack.

        Returns:
            New triples in order of falling probability. The sum of their probabilities is the
            number of them that are expected to be true.
        """
        options = self._validate_options(
            top_k=DEFAULT_TOP_K if top_k is None and not min_probability else top_k,
            explain=explain,
            min_probability=min_probability,
            missing_fraction=missing_fraction,
        )
        relation_id = None if relation is None else self.label_index.get_id("relation", relation)
        mask = build_candidate_mask(self.graph, self.label_index, "head", candidates, type)
        return self._predictor.discover_facts(relation_id, options, mask)

    def follow(
        self, head: str, path: Sequence[str], *, top_k: int = 10, new_only: bool = False
    ) -> list[Prediction]:
        """Answer a path query. The scorer must be able to compose relations.

        Args:
            head: The entity at which the path starts.
            path: The relations to follow. The prefix `^` inverts one.
            top_k: The maximum number of answers.
            new_only: Exclude the entities that known facts lead to.

        Returns:
            The ends of the path in order of falling score, without probabilities.
        """
        self._validate_options(top_k=top_k)
        head_id = int(self.label_index.encode_queries({"head": [head]})[0, HEAD])
        directed_ids = parse_path(path, self.graph, self.label_index)
        ends = self._path_predictor.follow_path(
            head_id, directed_ids, top_k=top_k, new_only=new_only
        )
        return attach_names(ends, self.graph)

    def rules(self, relation: str | None = None, **search: Any) -> list[Rule]:
        """Mine Horn rules from the training triples.

        Args:
            relation: The only relation to conclude, or None for all.
            **search: `lengths`, the numbers of hops in a body, from 2 and 3; `method`, which is
                `"embeddings"` or `"counting"`; `nearest`, the number of bodies that the embeddings
                propose; and the thresholds `min_support` and `min_confidence`.

        Returns:
            The rules in order of falling confidence.
        """
        with convert_validation_errors(RuleOptions):
            options = RuleOptions(**search)
        heads = np.arange(self.graph.trained_relation_count)
        if relation is not None:
            heads = heads[heads == self.label_index.get_id("relation", relation)]
        if not len(heads):
            raise InvalidArgumentError(f"relation {relation!r} has no facts in train")
        uses_embeddings = options.method == "embeddings"
        if uses_embeddings and (message := self.settings.composition_error):
            raise InvalidArgumentError(f"{message}. For any scorer, pass --method counting")
        from kbtext.prediction.rule_search import find_rules

        composer = self._composer if uses_embeddings else None
        rules = find_rules(self.graph, composer, heads, sorted(options.lengths), options.nearest)
        is_frequent = rules.supports >= options.min_support
        is_confident = rules.confidences >= options.min_confidence
        return decode_rules(rules.select_rows(is_frequent & is_confident), self.graph)

    def nearest(self, entity: str, *, top_k: int = 10) -> list[Neighbor]:
        """Find the `top_k` entities whose embeddings have the highest cosine with `entity`'s."""
        self._validate_options(top_k=top_k)
        if not self.settings.has_embeddings:
            raise InvalidArgumentError(
                f"this run has no embeddings to compare, as its scorer is {self.settings.scorer}"
            )
        entity_id = int(self.label_index.encode_queries({"head": [entity]})[0, HEAD])
        return find_neighbors(self.embeddings.entities, self.graph, entity_id, top_k)

    def evaluate(
        self,
        split: Split = "test",
        *,
        only: Literal["entities", "tails"] | None = None,
        types: TypeSource | None = None,
        triples: FactSource | None = None,
        ranks: str | Path | None = None,
    ) -> dict[str, Any]:
        """Rank the head, the tail and the relation of each triple of a split.

        Args:
            split: `"train"`, `"valid"` or `"test"`.
            only: Rank only the `"entities"` or the `"tails"`, and omit the breakdowns.
            types: Rank the entities in a relation's domain or range first, as observed in
                `"train"` or as given by the dataset's types `"file"`.
            triples: A file, a DataFrame or a list of triples to rank instead of `split`. They are
                filtered by the known facts and by each other.
            ranks: A TSV or CSV file to create or replace, with the ranks of each triple.

        Returns:
            That split's part of `metrics.json`.

        Example:
            >>> run.evaluate("valid")["entity"]["filtered"]["micro"]["mrr"]
        """
        check_choice("split", split, SPLITS)
        check_choice("only", only, (None, "entities", "tails"))
        check_choice("types", types, (None, "train", "file"))
        on_ranks = None if ranks is None else create_ranks_writer(Path(ranks), self.graph)
        data = self.data
        if triples is not None:
            data, split = replace_test_split(data, triples), "test"
        from kbtext.runs.evaluation import evaluate_model

        model = self.before_refit.trained_model
        return evaluate_model(model, data, split, only=only, types=types, on_ranks=on_ranks)

    def update(
        self,
        *,
        facts: FactSource | None = None,
        descriptions: DescriptionSource | None = None,
        out: str | Path | None = None,
        progress: ProgressCallback | None = None,
        **read_options: Any,
    ) -> Run:
        """Add entities, facts and known negatives without retraining. This run does not change.

        Args:
            facts: A file, a DataFrame or a list of triples. False rows are known negatives.
            descriptions: A file, or texts by entity. The run must have been trained with some.
            out: A new run directory to write.
            progress: Called with the completed fraction of a long step, and its description.
            **read_options: `columns`, `delimiter` and `encoding`, as in the settings.

        Returns:
            A run in which each new entity can be queried, and can be an answer.

        Raises:
            InvalidDataError: If a file is malformed, or has a relation that is not in train.

        Example:
            >>> updated = run.update(facts=[("Ada Byron", "born_in", "London")])
        """
        from kbtext.runs.update import update_run

        return update_run(self, facts, descriptions, out, ReadOptions(**read_options), progress)

    def evaluate_paths(self, split: Split = "test") -> dict[str, dict[str, float]]:
        """Return the mean quantile and Hits@10, by length, of path queries that need `split`."""
        check_choice("split", split, SPLITS[1:])
        composer, entities = self.before_refit._composer, self.before_refit.embeddings.entities
        from kbtext.evaluation.path_queries import evaluate_paths

        if metrics := evaluate_paths(composer, entities, self.graph, split):
            return metrics
        raise InvalidArgumentError(f"no path query both needs {split} and has a negative to rank")

    def to_dataframe(self, results: Sequence[Any] | dict[str, Any]) -> DataFrame:
        """Convert a result of this run to a DataFrame, with display names. This needs pandas.

        Args:
            results: Predictions, rules, neighbors, `history`, or the metrics of `evaluate`. The
                lists of `predict_many` are concatenated, with their index in the column `query`.

        Example:
            >>> run.to_dataframe(run.discover(explain=True))
        """
        return build_dataframe(results, self.graph)

    @cached_property
    def ranker(self) -> Ranker:
        """Scores and ranks triples of ids, with the embeddings, the evidence and the reranker."""
        model = self.trained_model
        is_grouped = self.settings.group_mirrors and not self.data.is_presplit
        if is_grouped and (model.evidence or model.reranker):
            return model.create_ranker(out_of_fold=False, mirrors=find_absent_mirrors(self.data))
        return model.ranker

    @cached_property
    def trained_model(self) -> TrainedModel:
        """The stages that predictions use."""
        from kbtext.runs.trained_model import TrainedModel

        stages = self.embeddings, self._current.evidence, self.artifacts.reranker
        return TrainedModel(self.settings, self._training_graph, *stages, self.artifacts.retriever)

    @cached_property
    def held_out_model(self) -> Weights:
        """The weights of the classifier behind the probabilities. It is fitted if necessary."""
        if self._current.held_out_model:
            return self._current.held_out_model
        from kbtext.reranking.held_out_model import fit_held_out_model

        log.info("Fitting the probability model")
        model = self.trained_model
        weights = fit_held_out_model(model.first_stage, model.feature_extractor, self.settings.seed)
        if self.stored:
            self.stored.cache_held_out_model(weights)
        return weights

    @cached_property
    def _run_without_refit(self) -> Run:
        artifacts = replace(self.artifacts, refit=None)
        return Run(self.settings, self.data, artifacts, self.stored)

    @cached_property
    def _predictor(self) -> Predictor:
        from kbtext.prediction.predictor import Predictor
        from kbtext.reranking.held_out_model import HeldOutModel

        model = self.trained_model
        held_out_model = HeldOutModel(model.feature_extractor, self.held_out_model)
        return Predictor(
            self.ranker,
            model.first_stage,
            held_out_model,
            self.data,
            model.evidence,
            model.retriever,
        )

    @cached_property
    def _composer(self) -> PathComposer:
        if message := self.settings.composition_error:
            raise InvalidArgumentError(message)
        return self.trained_model.composer

    @cached_property
    def _path_predictor(self) -> PathPredictor:
        composer = self._composer
        from kbtext.prediction.path_predictor import PathPredictor

        return PathPredictor(composer, self.embeddings.entities, self.graph)

    def _score_candidates(self, labels: dict[Field, OneOrMany], target: Field) -> Float32Array:
        queries = self.label_index.encode_queries(labels)
        return self.ranker.score_candidates(queries, target)

    def _validate_options(self, **values: Any) -> PredictionOptions:
        with convert_validation_errors(PredictionOptions):
            options = PredictionOptions(**values)
        signals = self.artifacts.evidence.signals.values() if self.artifacts.evidence else ()
        has_text = self.settings.has_text or self.artifacts.retriever
        if options.explain and not (has_text or any(x.rules for x in signals)):
            raise InvalidArgumentError(
                "this run has no text to explain with, and no rules: train it with --text FILE, "
                "or resume it with --evidence rules"
            )
        return options


def _find_target(query: Query) -> Field:
    targets = [field for field, label in zip(COLUMN, query, strict=True) if label is None]
    if len(targets) != 1:
        raise InvalidArgumentError(
            f"expected two of head, relation and tail; got {3 - len(targets)}"
        )
    return targets[0]
