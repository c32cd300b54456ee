"""The directories of OpenKE and LibKGE, whose splits hold ids that other files map to labels."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kbtext.data.facts import LABEL_COLUMNS, log_columns
from kbtext.data.tables.content import read_lines
from kbtext.data.tables.streams import Source
from kbtext.errors import InvalidDataError


class IdLayout(NamedTuple):
    """A library's file names and columns.

    Attributes:
        split_file: The name of a split's file, with `{}` for the split.
        map_file: The name of a file of ids and labels, with `{}` for `entity` or `relation`.
        fields: The order of a split's columns.
        is_openke: Whether a file starts with its row count, and has each label before its id.
    """

    split_file: str
    map_file: str
    fields: tuple[str, str, str]
    is_openke: bool


ID_LAYOUTS = (
    IdLayout("{}2id.txt", "{}2id.txt", ("head", "tail", "relation"), is_openke=True),
    IdLayout("{}.del", "{}_ids.del", ("head", "relation", "tail"), is_openke=False),
)


def read_id_map(path: Source, layout: IdLayout, encoding: str | None) -> dict[str, str]:
    """Read the label of each id. Raise `InvalidDataError` if either is repeated."""
    labels: dict[str, str] = {}
    seen_labels = set()
    for line_number, line in _read_rows(path, layout, encoding):
        fields = line.rsplit(maxsplit=1)[::-1] if layout.is_openke else line.split(maxsplit=1)
        if (
            len(fields) < 2
            or not fields[0].isdecimal()
            or fields[0] in labels
            or fields[1] in seen_labels
        ):
            raise InvalidDataError(
                f"{path}, line {line_number}: expected a unique id and a unique label; got "
                f"{line[:100]!r}"
            )
        labels[fields[0]] = fields[1]
        seen_labels.add(fields[1])
    return labels


def read_id_triples(
    path: Source,
    layout: IdLayout,
    entities: dict[str, str],
    relations: dict[str, str],
    encoding: str | None,
) -> pa.Table:
    """Read a split as a table of labels. `entities` and `relations` map ids to labels."""
    id_maps = [relations if field == "relation" else entities for field in layout.fields]
    rows = []
    for line_number, line in _read_rows(path, layout, encoding):
        try:
            rows.append([x[field] for x, field in zip(id_maps, line.split(), strict=True)])
        except KeyError, ValueError:
            raise InvalidDataError(
                f"{path}, line {line_number}: expected the ids of a {', '.join(layout.fields)} "
                f"that {layout.map_file.format('*')} list; got {line[:100]!r}"
            ) from None
    if not rows:
        raise InvalidDataError(f"{path}: expected at least one triple; got none")
    columns = [pa.array(labels, pa.string()) for labels in np.array(rows, object).T]
    facts = pa.table(columns, names=layout.fields).select(LABEL_COLUMNS)
    if path.name == layout.split_file.format("train"):
        log_columns(path, ", ".join(f"{x}={i}" for i, x in enumerate(layout.fields, 1)), facts)
    return facts


def _read_rows(path: Source, layout: IdLayout, encoding: str | None) -> list[tuple[int, str]]:
    rows = [(line_number, line.strip()) for line_number, line in read_lines(path, encoding)]
    if layout.is_openke and rows and rows[0][1].isdecimal():
        (line_number, count), *rows = rows
        if count != str(len(rows)):
            raise InvalidDataError(
                f"{path}, line {line_number}: declares {count} rows; got {len(rows)}"
            )
    return rows
