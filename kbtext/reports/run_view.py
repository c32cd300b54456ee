"""The values that the report templates read from one run."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from kbtext.data.fingerprint import compute_fingerprint
from kbtext.data.graph import RELATION, Field, Split
from kbtext.data.training_data import TrainingData
from kbtext.errors import CorruptRunError, InvalidArgumentError
from kbtext.prediction.results import Prediction, Rule
from kbtext.reports.charts import Histogram, Point, build_histogram
from kbtext.reports.embedding_map import EmbeddingMap, build_embedding_map, count_facts
from kbtext.runs.api import load
from kbtext.runs.run import Run
from kbtext.storage.checkpoint import find_best_epoch
from kbtext.storage.run_directory import RunDirectory
from kbtext.utils.arrays import Float64Array

log = logging.getLogger(__name__)

_EXAMPLE_COUNT = 12
_ANSWERS_PER_EXAMPLE = 5
_DISCOVERY_COUNT = _RULE_COUNT = 15


class Example(NamedTuple):
    """A held-out triple, and the top predictions of its tail that are not in train."""

    head: str
    relation: str
    tail: str
    answers: list[Prediction]


@dataclass(frozen=True, eq=False)
class RunView:
    """The `run` in the directory `path`, with its metrics and examples on `split`."""

    path: Path
    run: Run
    split: Split

    @classmethod
    def from_directory(cls, path: Path, split: Split) -> Self:
        run = load(path)
        arrays = (x for x in run.artifacts.weights.values() if isinstance(x, np.ndarray))
        if not all(np.isfinite(array).all() for array in arrays):  # Shards have checksums.
            raise CorruptRunError(f"{path} is corrupt: it has weights that are not finite")
        return cls(path, run, split)

    @property
    def name(self) -> str:
        return str(self.path)

    @cached_property
    def graph_fingerprint(self) -> str:
        """Equal for runs with the same labels and splits."""
        return compute_fingerprint(TrainingData(self.run.graph))

    @cached_property
    def stored_metrics(self) -> dict[str, Any] | None:
        """The metrics of each split, or None if the run has not been evaluated."""
        try:
            return RunDirectory(self.path).read_metrics()
        except FileNotFoundError:
            return None

    @cached_property
    def metrics(self) -> dict[str, Any]:
        stored = self.stored_metrics
        return stored[self.split] if stored else self.run.evaluate(self.split)

    @cached_property
    def reciprocal_ranks(self) -> Float64Array:
        """For each triple of `split`, the mean of its filtered head and tail reciprocal ranks."""
        from kbtext.runs.evaluation import evaluate_model  # Imports TensorFlow.

        log.info("Ranking %s with %s", self.split, self.name)
        sides: list[Float64Array] = []
        evaluate_model(
            *(self.run.before_refit.trained_model, self.run.data, self.split),
            only="entities",
            types=None,
            on_ranks=lambda _, ranks: sides.extend(1 / x.filtered for x in ranks.values()),
        )
        return np.mean(sides, axis=0)

    @property
    def final_point(self) -> Point | None:
        """The selected epoch, and the MRR on all of valid with the evidence and the reranker."""
        if not self.stored_metrics:
            return None
        mrr = self.stored_metrics["valid"]["entity"]["filtered"]["micro"]["mrr"]
        return self.selected_epoch, mrr

    @property
    def selected_epoch(self) -> int:
        return find_best_epoch(self.run.history)

    @property
    def validation_curve(self) -> list[Point]:
        return [(epoch.number, epoch.valid["mrr"]) for epoch in self.run.history if epoch.valid]

    @property
    def loss_curve(self) -> list[Point]:
        return [(epoch.number, epoch.losses["loss"]) for epoch in self.run.history]

    @cached_property
    def train_counts(self) -> dict[str, int]:
        """The number of training triples, by relation label."""
        counts = count_facts(self.run.graph, self.run.graph.train, "relation")
        return dict(zip(self.run.relations, counts.tolist(), strict=True))

    def build_frequency_histogram(self, field: Field) -> Histogram:
        graph = self.run.graph
        return build_histogram(count_facts(graph, graph.get_split(self.split), field))

    def build_map(self, field: Field) -> EmbeddingMap | None:
        return build_embedding_map(self.run, field)

    def discover_facts(self) -> list[Prediction]:
        try:
            return self.run.discover(top_k=_DISCOVERY_COUNT, explain=True)
        except InvalidArgumentError:  # The run has neither rules nor text.
            return self.run.discover(top_k=_DISCOVERY_COUNT)

    def mine_rules(self) -> list[Rule]:
        return self.run.rules(lengths=[2], method="counting")[:_RULE_COUNT]

    def sample_examples(self) -> Iterator[Example]:
        """Sample triples of `split` regardless of their rank, and predict their tails."""
        run, graph = self.run, self.run.graph
        rng = np.random.default_rng(0)
        triples = rng.permutation(graph.select_trained(graph.get_split(self.split)))
        # One triple of each relation comes first.
        _, first_indices = np.unique(triples[:, RELATION], return_index=True)
        order = np.argsort(~np.isin(np.arange(len(triples)), first_indices), kind="stable")
        for head_id, relation_id, tail_id in triples[order[:_EXAMPLE_COUNT]]:
            head, relation = run.entities[head_id], run.relations[relation_id]
            train_tail_count = int((graph.train[:, :2] == (head_id, relation_id)).all(axis=1).sum())
            top_k = train_tail_count + _ANSWERS_PER_EXAMPLE
            predictions = run.before_refit.predict(head=head, relation=relation, top_k=top_k)
            answers = [row for row in predictions if row.known != "train"][:_ANSWERS_PER_EXAMPLE]
            yield Example(head, relation, run.entities[tail_id], answers)
