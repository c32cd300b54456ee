"""Files that describe a dataset's labels: names, types, aliases and extracts."""

import logging
import re
from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa

from kbtext.data.dataset_directory import find_file
from kbtext.data.graph import Graph
from kbtext.data.normal_forms import find_labels
from kbtext.data.tables.column_selection import format_column_flag
from kbtext.data.tables.header import Column
from kbtext.data.tables.options import DEFAULT_OPTIONS, ReadOptions
from kbtext.data.tables.readers import read_grid
from kbtext.data.tables.streams import Source, get_format_suffix, read_blocks
from kbtext.errors import InvalidDataError

log = logging.getLogger(__name__)

type _Pairs = list[tuple[str, str]]

_ID_HEADINGS = ("id", "mid", "qid")
_ENTITY_COLUMN = Column("entity", _ID_HEADINGS, ("relation", "node", "iri", "uri"))
_RELATION_COLUMN = Column("relation", _ID_HEADINGS, ("entity", "predicate", "property"))
_ANY_TEXT = ("text", "name", "label", "alias", "description", "extract", "type")
_SYNONYMS = {
    "name": ("label", "title", "displayname", "entityname", "entitylabel", "relationname"),
    "type": ("kind", "category", "class", "entitytype", "nodetype"),
    "alias": ("aliases", "synonym"),
    "text": ("description", "extract", "abstract"),
}
_HEADING_BY_STEM = {"names": "name", "relation_names": "name", "aliases": "alias", "types": "type"}
_OTHER_HEADING = {"names": "type", "types": "name"}  # A table of nodes has both.


def add_side_files(
    graph: Graph,
    directory: Source,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    facts_path: Source | None,
) -> Graph:
    """Return `graph` with the names and types in `directory`. `facts_path` is never a side file."""

    def read_texts(stem: str, labels: list[str]) -> dict[str, dict[str, list[str]]]:
        if (path := find_file(directory, stem)) is None or str(path) == str(facts_path):
            return {}
        texts_by_heading = {
            heading: _group_by_label(pairs, labels)
            for heading, pairs in _read_related_file(path, stem, labels, options).items()
        }
        if texts_by_heading:
            count = len(texts_by_heading[_HEADING_BY_STEM[stem]])
            level = logging.INFO if count else logging.WARNING
            log.log(level, "%s describes %s of %s labels", path, f"{count:,}", f"{len(labels):,}")
        return texts_by_heading

    def select_first(texts: dict[str, list[str]]) -> dict[str, str]:
        return {label: names[0] for label, names in texts.items()}

    names, types = read_texts("names", graph.entities), read_texts("types", graph.entities)
    relation_names = read_texts("relation_names", graph.relations).get("name", {})
    entity_names = types.get("name", {}) | names.get("name", {})
    return replace(
        graph,
        entity_names=graph.entity_names | select_first(entity_names),
        relation_names=graph.relation_names | select_first(relation_names),
        entity_types=graph.entity_types | (types or names).get("type", {}),
    )


def read_side_file(directory: Source, stem: str, options: ReadOptions = DEFAULT_OPTIONS) -> _Pairs:
    """Read the `(label, text)` rows of the side file `stem`, such as `aliases`, if it exists."""
    if (path := find_file(directory, stem)) is None:
        return []
    return _read_pairs(path, stem, options)[_HEADING_BY_STEM.get(stem, "text")]


def read_entity_texts(
    path: Source, options: ReadOptions = DEFAULT_OPTIONS, table_name: str = "extracts"
) -> _Pairs:
    """Read the `(entity, text)` rows of `path`, which `--columns` calls `table_name`.

    Raises:
        InvalidDataError: If the file is malformed, or no row has a text.
    """
    if not (texts := _read_pairs(path, table_name, options)["text"]):
        raise InvalidDataError(f"{path}: expected at least one entity with text; got none")
    return texts


def _read_related_file(
    path: Source, stem: str, labels: Collection[str], options: ReadOptions
) -> dict[str, _Pairs]:
    """A malformed file that names none of `labels` merely has a side file's name."""
    try:
        return _read_pairs(path, stem, options)
    except InvalidDataError as error:
        if get_format_suffix(path) not in ("", ".txt", ".tsv", ".csv", ".json"):
            raise
        sample = next(read_blocks(path), b"").replace(b"\0", b"").decode(errors="ignore")
        fields = {x.strip() for x in re.findall(r'[^\t\r\n,;|"]+', sample)}
        if not (fields | set(re.findall(r"(?m)^\S+", sample))).isdisjoint(labels):
            raise
        log.warning("Skipped %s, which names no label of the dataset: %s", path, error)
        return {}


def _read_pairs(path: Source, stem: str, options: ReadOptions) -> dict[str, _Pairs]:
    """Read the `(label, text)` rows by heading. `stem` is the table's name in `--columns`."""
    heading = _HEADING_BY_STEM.get(stem, "text")
    label_column = _RELATION_COLUMN if stem == "relation_names" else _ENTITY_COLUMN
    columns = [label_column, Column(heading, _SYNONYMS[heading], _ANY_TEXT, is_free_text=True)]
    options = options.select_table(stem)
    grid = read_grid(path, columns, options)
    indices = grid.find_columns(
        columns,
        options.column_names,
        allow_extra_columns=stem in _HEADING_BY_STEM,
        flag=format_column_flag(stem),
    )
    if (other := _OTHER_HEADING.get(stem)) and grid.header:
        # Beside a type, `label` is the name of that type.
        synonyms = tuple(name for name in _SYNONYMS[other] if name != "label")
        column = Column(other, synonyms, is_free_text=True)
        headings = ["" if index in indices else x for index, x in enumerate(grid.header)]
        if matches := column.find_matches(headings):
            best = min(matches, key=lambda match: (match.tier, match.suffix))
            columns, indices = [*columns, column], [*indices, best.field_index]
    grid.report_unused(indices)
    labels, *texts = (
        values.to_pylist() for values in grid.select_columns(columns, indices).columns
    )
    pairs = {
        column.name: [pair for pair in zip(labels, values, strict=True) if pair[1]]
        for column, values in zip(columns[1:], texts, strict=True)
    }
    if empty_count := len(labels) - len(pairs[heading]):
        log.warning("%s: skipped %s of %s rows with empty text", path, empty_count, len(labels))
    return pairs


def _group_by_label(pairs: _Pairs, labels: list[str]) -> dict[str, list[str]]:
    """Return the distinct texts of each of `labels` that has any."""
    ids = find_labels(pa.chunked_array([[label for label, _ in pairs]], pa.string()), labels)
    texts: dict[int, dict[str, None]] = {}
    for label_id, (_, text) in zip(ids.to_pylist(), pairs, strict=True):
        if label_id is not None:
            texts.setdefault(label_id, {})[text] = None
    return {labels[label_id]: list(texts[label_id]) for label_id in sorted(texts)}
