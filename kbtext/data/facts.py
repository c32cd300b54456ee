"""Reading facts, from a file or from memory, into a table of labels and annotations."""

import json
import logging
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtext.data.fact_columns import (
    FACT_COLUMNS,
    FALSE_VALUES,
    SPLIT_VALUES,
    TRIPLE_COLUMNS,
    TRUE_VALUES,
    find_fact_columns,
)
from kbtext.data.tables.grid import Grid
from kbtext.data.tables.header import Column
from kbtext.data.tables.options import DEFAULT_OPTIONS, ReadOptions
from kbtext.data.tables.readers import read_grid
from kbtext.data.tables.records import is_data_frame, read_data_frame, read_list
from kbtext.data.tables.streams import Source
from kbtext.errors import InvalidArgumentError, InvalidDataError
from kbtext.utils.formatting import unescape_formula

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)

type Triples = DataFrame | Iterable[Sequence[str | int]]

DEFAULT_RELATION = "related_to"
"""The relation of a table that has only heads and tails."""
LABEL_COLUMNS = ["head", "relation", "tail"]

_RDFS_LABEL = "http://www.w3.org/2000/01/rdf-schema#label"
_NUMBER_PATTERN = r"^\+?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$"
_OUTPUT_HEADINGS = {*LABEL_COLUMNS, "score"}  # Those of `predict --tsv`.


def read_triples(source: Source | Triples, options: ReadOptions = DEFAULT_OPTIONS) -> pa.Table:
    """Read `source` into a table whose first columns are the labels head, relation and tail.

    The table also has those of these columns that `source` provides: `weight`, `is_true`, `split`
    (an index into `SPLITS`), `head_type`, `tail_type`, `head_name` and `tail_name`.

    Raises:
        InvalidArgumentError: If `source` is not a path, a DataFrame or an iterable.
        InvalidDataError: If `source` is malformed or empty.
    """
    return _read_and_log(source, options, set())


def read_triples_by_key[Key](
    sources: Mapping[Key, Source | Triples], options: ReadOptions
) -> dict[Key, pa.Table]:
    """Apply `read_triples` to each of `sources`, but log each distinct choice of columns once."""
    logged_columns: set[str] = set()
    tables = {}
    for key, source in sources.items():
        try:
            tables[key] = _read_and_log(source, options, logged_columns)
        except InvalidDataError as error:
            if isinstance(source, Path | zipfile.Path):
                raise
            raise InvalidDataError(f"{key}: {error}") from None
    return tables


def _read_and_log(
    source: Source | Triples, options: ReadOptions, logged_columns: set[str]
) -> pa.Table:
    if isinstance(source, Path | zipfile.Path):
        grid = read_grid(source, FACT_COLUMNS, options)
    elif is_data_frame(source):
        grid = read_data_frame(source)
    elif isinstance(source, Iterable) and not isinstance(source, str):
        grid = read_list(source, TRIPLE_COLUMNS)
    else:
        raise InvalidArgumentError(
            f"dataset: expected a path, a DataFrame or a list of triples; got {source!r}"
        )
    grid.table.check_not_empty("triple")
    roles = find_fact_columns(grid, options)
    grid.report_unused(roles.values(), logging.INFO if grid.header else logging.WARNING)
    facts = _build_table(grid, roles)
    if grid.table.unit == "statement" and options.annotations:
        facts = _move_rdf_labels_to_names(facts)
        replace(grid.table, line_numbers=np.arange(len(facts))).check_not_empty("triple")
    if "relation" not in roles:
        log.warning("%s has no relation column: using %r", grid.table.source, DEFAULT_RELATION)
    columns = ", ".join(f"{role}={grid.format_columns([index])}" for role, index in roles.items())
    if columns not in logged_columns:
        logged_columns.add(columns)
        log_columns(grid.table.source, columns, facts)
    return facts


def log_columns(source: object, columns: str, facts: pa.Table) -> None:
    """Log the `columns` that were chosen in `source`, and the first of `facts`."""
    first_row = tuple(facts[name][0].as_py() for name in LABEL_COLUMNS)
    log.info("%s has the columns %s; its first row is %s", source, columns, first_row)


def _build_table(grid: Grid, roles: dict[str, int]) -> pa.Table:
    def read_strings(role: str, *, is_free_text: bool = False) -> pa.ChunkedArray:
        column = Column(role, is_free_text=is_free_text)
        return grid.select_columns([column], [roles[role]]).columns[0]

    columns = {
        role: read_strings(role) if role in roles else pa.repeat(DEFAULT_RELATION, len(grid.table))
        for role in LABEL_COLUMNS
    }
    for role in roles:
        if role.endswith(("_type", "_name")):
            columns[role] = read_strings(role, is_free_text=True)
    if _OUTPUT_HEADINGS.issubset(grid.header or ()):
        for role, labels in columns.items():
            if pc.any(pc.starts_with(labels, "'")).as_py():
                columns[role] = pa.array(map(unescape_formula, labels.to_pylist()), pa.string())

    truth_values = dict.fromkeys(TRUE_VALUES, True) | dict.fromkeys(FALSE_VALUES, False)
    is_true = np.ones(len(grid.table), bool)
    if "label" in roles:
        is_true &= _parse_choices(grid, roles["label"], truth_values, "1 or -1")
    if "negated" in roles:
        choices = truth_values | {"": False}
        is_true &= ~_parse_choices(grid, roles["negated"], choices, "true or false")
    if not is_true.all():
        columns["is_true"] = is_true
    if "weight" in roles:
        columns["weight"] = _parse_weights(grid, roles["weight"], is_true)
    if "split" in roles:
        columns["split"] = _parse_choices(
            grid, roles["split"], SPLIT_VALUES, "train, valid or test"
        )
    return pa.table(columns)


def _parse_choices[T](grid: Grid, index: int, choices: dict[str, T], expected: str) -> np.ndarray:
    texts = grid.format_values(index)
    positions = pc.index_in(texts, pa.array(list(choices)))
    grid.table.reject_rows(
        positions.is_null(),
        lambda row: (
            f"expected {expected} in column {grid.format_columns([index])}; got "
            f"{texts[row].as_py()!r}. To leave that column unused, pass --annotations false"
        ),
    )
    return np.array(list(choices.values()))[positions.to_numpy()]


def _parse_weights(grid: Grid, index: int, is_true: np.ndarray) -> np.ndarray:
    texts = grid.format_values(index)
    # A comma is a decimal separator, except that 1,234 is ambiguous.
    is_ambiguous = pc.match_substring_regex(texts, r"^[1-9]\d{0,2},\d{3}$")
    numbers = pc.if_else(is_ambiguous, texts, pc.replace_substring(texts, ",", "."))
    numbers = pc.if_else(pc.match_substring_regex(numbers, _NUMBER_PATTERN), numbers, "nan")
    weights = np.where(is_true, numbers.cast(pa.float32()).to_numpy(), np.float32(1))
    grid.table.reject_rows(
        pa.chunked_array([~np.isfinite(weights) | (not weights[is_true].any() and is_true)]),
        lambda row: (
            f"expected a weight such as 0.5, not negative and not 0 in every row; got "
            f"{texts[row].as_py()!r}. To leave the weights unused, pass --annotations false"
        ),
    )
    return weights


def _move_rdf_labels_to_names(facts: pa.Table) -> pa.Table:
    """Turn `rdfs:label` statements into name columns. English and untagged literals come first."""
    is_name = pc.and_(pc.equal(facts["relation"], _RDFS_LABEL), pc.starts_with(facts["tail"], '"'))
    if not pc.any(is_name).as_py():
        return facts
    statements, facts = facts.filter(is_name), facts.filter(pc.invert(is_name))
    is_foreign = pc.invert(
        pc.match_substring_regex(statements["tail"], r'"(@en(-[\w-]+)?|\^\^.*)?$')
    )
    statements = statements.take(pc.sort_indices(is_foreign))
    decoder = json.JSONDecoder(strict=False)  # Canonical N-Triples has JSON's escapes.
    names = pa.array(decoder.raw_decode(x)[0].strip() for x in statements["tail"].to_pylist())
    log.info("Read %s rdfs:label statements as names", f"{len(names):,}")
    for role in LABEL_COLUMNS:
        rows = pc.index_in(facts[role], statements["head"].combine_chunks())
        facts = facts.append_column(f"{role}_name", names.take(rows).fill_null(""))
    return facts
