"""The steps between a run's methods and its output that `predict` and `serve` share."""

from collections.abc import Iterable, Sequence
from typing import Any

from kbtext.data.graph import COLUMN
from kbtext.prediction.results import Fact, Prediction
from kbtext.runs.run import Run


def score_triple(run: Run, triple: Fact, **options: Any) -> list[Prediction]:
    """Call `run.score_triples` on one `triple`, but raise `UnknownLabelError` for a bad label."""
    run.label_index.encode_queries(dict(zip(COLUMN, triple, strict=True)))
    return run.score_triples([triple], **options)


def flatten_answers(
    answer_lists: Sequence[Sequence[Prediction]], query_lines: Iterable[int]
) -> tuple[list[Prediction], list[int]]:
    """Return all the predictions of `answer_lists`, and the line of each one's query."""
    lines = [line for line, answers in zip(query_lines, answer_lists, strict=True) for _ in answers]
    return [prediction for answers in answer_lists for prediction in answers], lines
