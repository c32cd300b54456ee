"""Groups the runs that differ only by seed into methods, and compares the methods."""

import statistics
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from kbtext.evaluation.bootstrap import Interval, compute_bootstrap_interval
from kbtext.prediction.results import Fact
from kbtext.reports.run_view import RunView

SEED_SETTINGS = {"seed", "split_seed"}
_MAX_PAIRWISE_METHODS = 5  # With more, each method is compared with the first one only.


@dataclass(frozen=True, eq=False)
class Method:
    """One or more runs on the same facts, with the same settings apart from the seeds."""

    views: list[RunView]

    @property
    def name(self) -> str:
        first, *others = self.views
        return first.name + (f" and {len(others)} more" if others else "")

    def summarize_metric(self, name: str) -> tuple[float, float | None]:
        """Return the mean and sample standard deviation of an entity metric, or of `"map"`."""
        values = [
            metrics["map"]["entity"]
            if name == "map"
            else metrics["entity"]["filtered"]["micro"][name]
            for metrics in (view.metrics for view in self.views)
        ]
        return statistics.fmean(values), statistics.stdev(values) if values[1:] else None


class Comparison(NamedTuple):
    """The entity MRR of `first` minus that of `second`, on `triple_count` distinct triples."""

    first: Method
    second: Method
    triple_count: int
    interval: Interval


def group_by_seed(views: Sequence[RunView]) -> list[Method]:
    """Partition `views` into methods, in order of first appearance."""
    groups = defaultdict(list)
    for view in views:
        groups[_build_method_key(view)].append(view)
    return list(map(Method, groups.values()))


def compare_methods(methods: Sequence[Method]) -> Iterator[Comparison]:
    """Compare the pairs of `methods` that have runs on the same splits."""
    for first, second in combinations(methods, 2):
        if len(methods) <= _MAX_PAIRWISE_METHODS or first is methods[0]:
            differences = _compute_differences(first, second)
            if len(differences) > 1:
                interval = compute_bootstrap_interval(np.array(differences))
                yield Comparison(first, second, len(differences), interval)


def _build_method_key(view: RunView) -> Hashable:
    settings, graph = view.run.settings, view.run.graph
    values: dict[str, Any] = settings.model_dump(exclude=SEED_SETTINGS)
    # The defaults of these two follow the size of train, which depends on the seed of the split.
    for name in ("text_batch_size", "path_batch_size"):
        if values[name] == settings.count_triples_per_batch(len(graph.train)):
            del values[name]
    facts = frozenset(graph.entities), frozenset(graph.relations), len(graph.concatenate_splits())
    return repr(values), facts, view.stored_metrics is None


def _compute_differences(first: Method, second: Method) -> list[float]:
    """Return each triple's difference in reciprocal rank, averaged over seeds and shared splits."""
    differences: dict[Fact, list[float]] = defaultdict(list)
    for fingerprint in dict.fromkeys(view.graph_fingerprint for view in first.views):
        sides = [
            [x for x in y.views if x.graph_fingerprint == fingerprint] for y in (first, second)
        ]
        if all(sides):
            means = [np.mean([view.reciprocal_ranks for view in side], axis=0) for side in sides]
            run, split = sides[0][0].run, sides[0][0].split
            triples = run.graph.get_split(split).tolist()
            for (head, relation, tail), value in zip(triples, means[0] - means[1], strict=True):
                fact = run.entities[head], run.relations[relation], run.entities[tail]
                differences[fact].append(value)
    return list(map(statistics.fmean, differences.values()))
