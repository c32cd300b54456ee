"""Converts predictions, neighbors and rules to output columns."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from kbtext.cli.output import Columns
from kbtext.data.graph import COLUMN, Graph
from kbtext.prediction.readable import format_reason
from kbtext.prediction.results import Firing, Neighbor, Prediction, Reason, Rule


def build_prediction_columns(
    predictions: Sequence[Prediction],
    graph: Graph,
    line_numbers: Sequence[int] | None,
    *,
    explain: bool,
    as_json: bool,
) -> Columns:
    """Build the output of `kbtext predict`.

    Args:
        predictions: One for each output row.
        graph: Provides the display names.
        line_numbers: The input line of each prediction, or None if the input is not a file.
        explain: Whether to add the column `reasons`.
        as_json: Whether a reason is a dictionary instead of a string.
    """
    values: dict[str, list[Any]] = {
        name: [row[index] for row in predictions] for index, name in enumerate(Prediction._fields)
    }
    columns: dict[str, Sequence[Any]] = {} if line_numbers is None else {"line": line_numbers}
    for field in COLUMN:
        columns |= build_label_columns(field, values[field], graph.get_names(field))
    columns |= {name: values[name] for name in ("score", "probability", "known")}
    if explain:
        convert_reason: Any = _serialize_reason if as_json else partial(format_reason, graph=graph)
        columns["reasons"] = [list(map(convert_reason, reasons)) for reasons in values["reasons"]]
    if line_numbers is not None or any(values["problem"]):
        columns["problem"] = values["problem"]
    return columns


def build_neighbor_columns(neighbors: Sequence[Neighbor], graph: Graph) -> Columns:
    """Build one row for each of `neighbors`, with the display names in `graph`."""
    columns = build_label_columns("entity", [row.entity for row in neighbors], graph.entity_names)
    return columns | {"similarity": [row.similarity for row in neighbors]}


def build_rule_columns(rules: Sequence[Rule], *, as_json: bool) -> Columns:
    """Build one row for each of `rules`. `as_json` adds the body and the head as columns."""
    fields = Rule._fields if as_json else ("formula", "support", "confidence")
    return {name: [getattr(rule, name) for rule in rules] for name in fields}


def build_label_columns(
    title: str, labels: Sequence[Any], names: Mapping[str, str]
) -> dict[str, Sequence[Any]]:
    """Build the column `title` of `labels` and, unless `names` is empty, `TITLE_name`."""
    return {title: labels} | ({f"{title}_name": list(map(names.get, labels))} if names else {})


def _serialize_reason(reason: Reason | Firing) -> dict[str, Any]:
    if isinstance(reason, Firing):
        return reason.rule._asdict() | {"facts": reason.facts}
    return reason._asdict()
