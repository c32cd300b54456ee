"""The mapping from labels and display names to ids."""

import difflib
import logging
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence, Sized

import numpy as np

from kbtext.data.graph import COLUMN, Field, Graph
from kbtext.errors import InvalidArgumentError, UnknownLabelError
from kbtext.utils.arrays import Int32Array
from kbtext.utils.formatting import format_label

log = logging.getLogger(__name__)

UNKNOWN_ID = -1

OneOrMany = str | Sequence[str]
Query = Sequence[str | None]  # Head, relation and tail labels, with None for the target.


class LabelIndex:
    """Looks up an id of `graph` by its label, or by a display name that only one label has.

    The index is read-only after construction, so threads can share it.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        entity_ids = _build_id_map(graph.entities, graph.entity_names)
        relation_ids = _build_id_map(graph.relations, graph.relation_names)
        self._ids = {"head": entity_ids, "relation": relation_ids, "tail": entity_ids}

    def has_label(self, field: Field, label: str) -> bool:
        """Test whether `get_id` accepts `label` for `field`."""
        return label in self._ids[field]

    def get_id(self, field: Field, label: str) -> int:
        """Return the id of `label` in `field`.

        Raises:
            InvalidArgumentError: If `label` is not a string.
            UnknownLabelError: If the graph does not have `label`.
        """
        if not isinstance(label, str):
            raise InvalidArgumentError(
                f"{field}: expected each label to be one string; got {label!r}"
            )
        if (label_id := self._ids[field].get(label)) is None:
            raise UnknownLabelError(self.format_unknown_label(field, label))
        return label_id

    def encode_queries(self, labels_by_field: Mapping[Field, OneOrMany]) -> Int32Array:
        """Convert columns of labels to ids, and warn about a label that is not in train.

        Args:
            labels_by_field: A list of labels for each field, or one label for all queries.

        Returns:
            Ids of shape `(query_count, 3)`, with 0 in the column of an omitted field.

        Raises:
            InvalidArgumentError: If a label is not a string, or the lists differ in length.
            UnknownLabelError: If the graph does not have a label.
        """
        columns = labels_by_field.values()
        if not all(isinstance(labels, Sized) for labels in columns):
            raise InvalidArgumentError(
                f"expected labels, which are strings, or lists of them; got {labels_by_field}"
            )
        lengths = {len(labels) for labels in columns if not isinstance(labels, str)}
        if len(lengths) > 1:
            raise InvalidArgumentError(f"expected lists of the same length; got {sorted(lengths)}")
        queries = np.zeros((lengths.pop() if lengths else 1, 3), np.int32)
        for field, labels in labels_by_field.items():
            label_list = [labels] if isinstance(labels, str) else labels
            ids = queries[:, COLUMN[field]]
            ids[:] = [self.get_id(field, label) for label in label_list]
            if len(untrained_ids := ids[~self._graph.is_embedded(field, ids)]):
                label = self._graph.get_labels(field)[untrained_ids.max()]
                log.warning("The %s %r is not in train, so its scores are arbitrary", field, label)
        return queries

    def encode_rows(self, rows: Sequence[Query]) -> Int32Array:
        """Convert `rows` of head, relation and tail labels to ids.

        Returns:
            Ids of shape `(row_count, 3)`, with `UNKNOWN_ID` for a label that is not in train, and
            0 for None.

        Raises:
            InvalidArgumentError: If a row does not hold three values that are strings or None.
        """
        for row in rows:
            if (
                isinstance(row, str)
                or len(row) != 3
                or not all(isinstance(label, str | None) for label in row)
            ):
                raise InvalidArgumentError(
                    f"expected a head, a relation and a tail, as strings in a tuple; got {row!r}"
                )
        triples = np.empty((len(rows), 3), np.int32)
        for field, column in COLUMN.items():
            id_map, ids = self._ids[field], triples[:, column]
            ids[:] = [
                0 if (label := row[column]) is None else id_map.get(label, UNKNOWN_ID)
                for row in rows
            ]
            ids[~self._graph.is_embedded(field, ids)] = UNKNOWN_ID
        return triples

    def describe_problem(self, field: Field, label: str) -> str:
        """Say why `label` is unusable: `untrained <field>` if held out, else `unknown <field>`."""
        return f"untrained {field}" if label in self._ids[field] else f"unknown {field}"

    def format_unknown_label(self, field: Field, label: str) -> str:
        """Format the error message for `label`. Its search for close matches scans every label."""
        message = f"{self.describe_problem(field, label)} {label!r}"
        if label in self._ids[field] or not (matches := self._find_close_matches(field, label)):
            return message
        names = self._graph.get_names(field)
        suggestions = ", ".join(format_label(repr(match), names.get(match)) for match in matches)
        return f"{message}; close matches: {suggestions}"

    def _find_close_matches(self, field: Field, text: str) -> list[str]:
        names = self._graph.get_names(field)
        label_by_spelling = {label.lower(): label for label in self._graph.get_labels(field)}
        label_by_spelling |= {name.lower(): label for label, name in names.items()}
        spellings = difflib.get_close_matches(text.lower(), label_by_spelling)
        matches = [label for label, name in names.items() if name == text]
        matches += [label_by_spelling[spelling] for spelling in spellings]
        return list(dict.fromkeys(matches))


def _build_id_map(labels: list[str], names: dict[str, str]) -> dict[str, int]:
    """Map labels and unambiguous names to ids. A label takes precedence over an equal name."""
    ids = {label: index for index, label in enumerate(labels)}
    name_counts = Counter(names.values())
    ids = {name: ids[label] for label, name in names.items() if name_counts[name] == 1} | ids
    other_forms = {
        unicodedata.normalize(form, label): label_id
        for label, label_id in ids.items()
        if not label.isascii()
        for form in ("NFC", "NFD")
    }
    return other_forms | ids
