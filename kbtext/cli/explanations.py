"""Prints predictions with their reasons, as paragraphs that fit the terminal's width."""

import textwrap
from collections.abc import Iterator, Sequence

from kbtext.cli.console import console
from kbtext.data.graph import COLUMN, Graph
from kbtext.prediction.readable import describe_reason
from kbtext.prediction.results import Prediction
from kbtext.utils.formatting import format_label

_INDENT = "  "


def print_explanations(
    predictions: Sequence[Prediction], graph: Graph, line_numbers: Sequence[int] | None
) -> None:
    """Print one paragraph for each of `predictions`, whose input lines are `line_numbers`."""
    for index, prediction in enumerate(predictions):
        prefix = f"line {line_numbers[index]}: " if line_numbers else ""
        if index:
            console.print()
        title = _wrap_line(prefix + _format_triple(prediction, graph), depth=0)
        console.print(title, style="bold", soft_wrap=True)
        console.print("\n".join(_format_details(prediction, graph)), soft_wrap=True)


def _format_triple(prediction: Prediction, graph: Graph) -> str:
    labels = zip(COLUMN, prediction[:3], strict=True)
    return " → ".join(format_label(x or "?", graph.get_names(field).get(x)) for field, x in labels)


def _format_details(prediction: Prediction, graph: Graph) -> Iterator[str]:
    if prediction.problem:
        yield _wrap_line(prediction.problem, depth=1)
        return
    status = f"known from {prediction.known}" if prediction.known else "new"
    summary = f"{status}, probability {prediction.probability:.4f}, score {prediction.score:.4f}"
    yield _wrap_line(summary, depth=1)
    for reason in prediction.reasons:
        title, lines = describe_reason(reason, graph)
        if len(lines) == 1:
            yield _wrap_line(f"{title}: {lines[0]}", depth=1)
        else:
            yield _wrap_line(f"{title}:", depth=1)
            yield from (_wrap_line(line, depth=2) for line in lines)


def _wrap_line(text: str, *, depth: int) -> str:
    return textwrap.fill(
        text,
        console.width,
        initial_indent=_INDENT * depth,
        subsequent_indent=_INDENT * (depth + 2),
        break_on_hyphens=False,
    )
