"""Rows of a batch that cannot be scored. Each keeps its position, and names its problem."""

import logging
from collections.abc import Sequence

import numpy as np

from kbtext.data.graph import COLUMN
from kbtext.data.label_index import UNKNOWN_ID, LabelIndex, Query
from kbtext.prediction.results import Prediction
from kbtext.utils.arrays import Int32Array

log = logging.getLogger(__name__)


def create_unscored_prediction(query: Query, problem: str) -> Prediction:
    """Return a placeholder for `query`, with `problem` and no score."""
    head, relation, tail = ("?" if label is None else label for label in query)
    return Prediction(head, relation, tail, None, None, None, (), problem)


def report_unknown_labels(
    rows: Sequence[Query], ids: Int32Array, label_index: LabelIndex
) -> dict[int, Prediction]:
    """Log one warning, and return a placeholder by index for `rows` with unknown `ids`."""
    predictions, fields = {}, list(COLUMN)
    # In reverse, so that the first unknown label of a row, and of the batch, is the one reported.
    for index, column in reversed(np.argwhere(ids == UNKNOWN_ID).tolist()):
        field, label = fields[column], str(rows[index][column])
        problem = label_index.describe_problem(field, label)
        predictions[index] = create_unscored_prediction(rows[index], problem)
    if predictions:
        log.warning(
            "%d of %d rows have no score. In row %d: %s",
            *(len(predictions), len(rows), index + 1),
            label_index.format_unknown_label(field, label),
        )
    return predictions
