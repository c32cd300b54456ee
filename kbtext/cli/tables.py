"""Formats metrics and sample predictions for a terminal."""

import shlex
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from rich.table import Table

from kbtext.cli.output import create_table
from kbtext.data.graph import RELATION, Graph
from kbtext.runs.run import Run
from kbtext.storage.checkpoint import History, find_best_epoch
from kbtext.utils.formatting import format_label

# The column title and format specification of each metric.
_METRIC_COLUMNS = {
    "mrr": ("MRR", ".4f"),
    "hits@1": ("H@1", ".3f"),
    "hits@3": ("H@3", ".3f"),
    "hits@10": ("H@10", ".3f"),
    "mean_rank": ("mean", ".1f"),
    "median_rank": ("median", ".1f"),
}
_METRIC_TITLES = [title for title, _ in _METRIC_COLUMNS.values()]
_GROUP_TITLES = {"with": "mention", "without": "no mention"}


def format_training_summary(
    test_metrics: Mapping[str, Any], history: History, run_directory: str | Path
) -> str:
    """Summarize a run's `test_metrics` and `history`, and say how to evaluate `run_directory`."""
    entity_metrics = test_metrics["entity"]["filtered"]["micro"]
    return (
        f"Filtered entity ranking on test: MRR {entity_metrics['mrr']:.4f}, "
        f"Hits@1 {entity_metrics['hits@1']:.3f}, Hits@10 {entity_metrics['hits@10']:.3f}\n"
        f"Selected epoch: {find_best_epoch(history)} of {len(history)}\n"
        f"Run directory: {run_directory}\n"
        f"To print all metrics: kbtext evaluate {shlex.quote(str(run_directory))}"
    )


def build_metrics_table(metrics: Mapping[str, Any], split_title: str) -> Table:
    """Tabulate the `metrics` that `Run.evaluate` returns, under `split_title`."""
    table = create_table(["ranking", "protocol", "over"], _METRIC_TITLES)
    table.title = (
        f"{split_title}: {metrics['triples']:,} triples, "
        f"{metrics['triples_with_unseen_entity']:,} with an entity that is not in train"
    )
    if count := metrics["triples_with_unseen_relation"]:
        table.title += f", {count:,} with a relation that is not in train"
    table.caption = _format_metrics_caption(metrics)
    for task in metrics["map"]:
        variants = product(("filtered", "raw"), ("micro", "macro"))
        for row_index, (protocol, average) in enumerate(variants):
            cells = _format_metric_cells(metrics[task][protocol][average])
            table.add_row("" if row_index else task, protocol, average, *cells)
        table.add_section()
    task = next(iter(metrics["map"]))
    for row_index, (policy, tasks) in enumerate(metrics["tie_policies"].items()):
        table.add_row(
            "" if row_index else task, "filtered", policy, *_format_metric_cells(tasks[task])
        )
    table.add_section()
    for breakdown in ("by_category", "by_mention"):
        for row_index, (name, group) in enumerate(metrics.get(breakdown, {}).items()):
            fraction = group["triples"] / metrics["triples"]
            group_title = f"{_GROUP_TITLES.get(name, name)} {fraction:.0%}"
            cells = _format_metric_cells(group["entity"]["filtered"])
            table.add_row("" if row_index else "entity", "filtered", group_title, *cells)
        table.add_section()
    return table


def build_path_table(metrics: Mapping[str, Any], split_title: str) -> Table:
    """Tabulate the `metrics` that `Run.evaluate_paths` returns, under `split_title`."""
    table = create_table([], ["hops", "queries", "mean quantile", "Hits@10"])
    table.title = f"{split_title}: path queries"
    for length, group in metrics.items():
        cells = (f"{group[name]:.4f}" for name in ("mean_quantile", "hits@10"))
        table.add_row(length, f"{group['queries']:,}", *cells)
    return table


def build_relation_table(metrics: Mapping[str, Any], graph: Graph) -> Table:
    """Tabulate the `metrics` of each relation of `graph`, most frequent first."""
    table = create_table(["relation"], ["triples", *_METRIC_TITLES])
    table.title = "entity ranking, filtered"
    for label, group in sorted(metrics["by_relation"].items(), key=lambda row: -row[1]["triples"]):
        relation = format_label(label, graph.relation_names.get(label))
        cells = _format_metric_cells(group["entity"]["filtered"])
        table.add_row(relation, f"{group['triples']:,}", *cells)
    return table


def build_demonstration_table(run: Run) -> Table:
    """For each relation's first test triple in `run`, list the top tails that are not in train."""
    table = create_table(["query", "best new answers", "held out"])
    table.title = "predictions"
    table.caption = "The sample is a model-written demonstration, not a benchmark."
    _, first_indices = np.unique(run.graph.test[:, RELATION], return_index=True)
    for head_id, relation_id, tail_id in run.graph.test[first_indices]:
        head, relation = run.entities[head_id], run.relations[relation_id]
        predictions = run.before_refit.predict(
            head=head, relation=relation, top_k=len(run.entities)
        )
        answers = [row.tail for row in predictions if row.known != "train"][:3]
        table.add_row(f"{head} {relation} ?", ", ".join(answers), run.entities[tail_id])
    return table


def _format_metrics_caption(metrics: Mapping[str, Any]) -> str:
    lines = ["MAP: " + ", ".join(f"{task} {value:.4f}" for task, value in metrics["map"].items())]
    for split, counts in metrics.get("overlap", {}).items():
        cells = (f"{count:,} {key}" for key, count in counts.items())
        lines.append(f"Overlap with {split}: {', '.join(cells)}")
    if (subset := metrics.get("without_mirrors")) and subset["triples"]:
        template = "Without mirrored or repeated facts: MRR {mrr:.4f} on {triples:,} triples"
        lines.append(template.format_map(subset))
    if classification := metrics.get("classification"):
        template = (
            "Against {negatives:,} known negatives: accuracy {accuracy:.3f}, "
            "precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}, Brier score {brier:.3f}"
        )
        lines.append(template.format_map(classification))
    if alone := metrics.get("embeddings_alone"):
        lines.append(f"Embeddings alone: MRR {alone['mrr']:.4f}, Hits@10 {alone['hits@10']:.3f}")
    if mrr := metrics.get("cross_validated_mrr"):
        lines.append(f"The run was fitted on this split. The cross-validated MRR is {mrr:.4f}")
    return "\n".join(lines)


def _format_metric_cells(metrics: Mapping[str, float]) -> list[str]:
    return [format(metrics[name], spec) for name, (_, spec) in _METRIC_COLUMNS.items()]
