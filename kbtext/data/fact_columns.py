"""Finding the columns of a table of facts: the three labels, and the annotations beside them."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtext.data.tables.column_selection import FACTS, format_column_flag
from kbtext.data.tables.grid import Grid
from kbtext.data.tables.header import Column, match_header, normalize_heading
from kbtext.data.tables.options import ReadOptions
from kbtext.errors import InvalidDataError

log = logging.getLogger(__name__)

# h, r, t, e1 and e2 are not synonyms: a toy graph with those labels would lose its first row.
HEAD_COLUMN = Column(
    "head", ("subject", "subj", "entity1", "node1", "s"), ("source", "src", "from", "start", "x")
)
TAIL_COLUMN = Column(
    "tail", ("object", "obj", "entity2", "node2", "o"), ("target", "dst", "to", "end", "y")
)
RELATION_COLUMN = Column(
    "relation",
    ("predicate", "pred", "property", "relationship", "rel", "edge", "metaedge", "p"),
    ("type", "label", "interaction"),
)
TRIPLE_COLUMNS = (HEAD_COLUMN, RELATION_COLUMN, TAIL_COLUMN)
FACT_COLUMNS = (HEAD_COLUMN, replace(RELATION_COLUMN, may_be_absent=True), TAIL_COLUMN)
TRIPLE_COLUMN_FLAG = format_column_flag(FACTS)

TRUE_VALUES = ("1", "+1", "1.0", "true", "yes")
FALSE_VALUES = ("-1", "\N{MINUS SIGN}1", "-1.0", "0", "0.0", "false", "no")
SPLIT_VALUES = {
    **dict.fromkeys(("train", "training"), 0),
    **dict.fromkeys(("valid", "validation", "val", "dev"), 1),
    **dict.fromkeys(("test", "testing"), 2),
}

_ANNOTATION_HEADINGS = {
    "weight": ("weight", "weights", "edgeweight"),
    "negated": ("negated", "isnegated"),
    "label": ("label", "truth", "istrue"),
    "split": ("split",),
}
_ATTRIBUTE_SUFFIXES = {"type": ("type", "category", "kind"), "name": ("name", "label")}
_SAMPLE_ROW_COUNT = 50_000
_MIN_RELATION_COUNT = 8  # A middle column with fewer distinct values is always plausible.


def find_fact_columns(grid: Grid, options: ReadOptions) -> dict[str, int]:
    """Return the index of the column that fills each role, such as `head` or `weight`.

    Only `head` and `tail` are always present.

    Raises:
        InvalidDataError: If a column is missing or ambiguous, or the order is implausible.
    """
    roles = _find_label_columns(grid, options)
    if options.annotations:
        roles |= _find_annotation_columns(grid, roles)
    return roles


def _find_label_columns(grid: Grid, options: ReadOptions) -> dict[str, int]:
    names, header, endpoints = options.column_names, grid.header, (HEAD_COLUMN, TAIL_COLUMN)
    match_columns = partial(
        match_header, header or (), location=grid.table.source, flag=TRIPLE_COLUMN_FLAG
    )
    has_two_columns = not (names or header or grid.list_unused([0, 1]))
    if len(names) == 2 or has_two_columns:
        head, tail = grid.find_columns(endpoints, names, allow_extra_columns=False)
        return {"head": head, "tail": tail}
    if header and not names:
        indices = match_columns(TRIPLE_COLUMNS)
        # `label` names a relation or a truth value, so the values decide.
        has_relation = indices and not (
            normalize_heading(header[indices[1]]) == "label" and _is_truth_column(grid, indices[1])
        )
        if not has_relation and (pair := match_columns(endpoints)):
            roles = {"head": pair[0], "tail": pair[1]}
            others = grid.list_unused([*pair, *_find_annotation_columns(grid, roles).values()])
            if not (others := [index for index in others if header[index]]):
                return roles
            if others == [pair[0] + 1] == [pair[1] - 1]:
                return {"head": pair[0], "relation": others[0], "tail": pair[1]}
            raise grid.create_column_error(
                "expected a column named relation",
                ". Pass --columns HEAD,RELATION,TAIL, or HEAD,TAIL if there is only one relation.",
            )
    indices = grid.find_columns(
        TRIPLE_COLUMNS, names, allow_extra_columns=not header, flag=TRIPLE_COLUMN_FLAG
    )
    if not (names or match_columns(TRIPLE_COLUMNS)):
        _check_positions(grid)
    return dict(zip(("head", "relation", "tail"), indices, strict=True))


def _find_annotation_columns(grid: Grid, roles: dict[str, int]) -> dict[str, int]:
    unused_indices = grid.list_unused(roles.values())
    if grid.header is None:
        is_labeled = len(unused_indices) == 1 and _is_truth_column(grid, unused_indices[0])
        return {"label": unused_indices[0]} if is_labeled else {}

    headings_by_role = dict(_ANNOTATION_HEADINGS)
    for side in ("head", "tail"):
        stem = normalize_heading(grid.header[roles[side]])
        for suffix in ("id", "entity", "node", "name", "label", "index"):
            stem = stem.removesuffix(suffix) or stem
        for attribute, suffixes in _ATTRIBUTE_SUFFIXES.items():
            headings_by_role[f"{side}_{attribute}"] = tuple(stem + x for x in suffixes)
    annotations = {}
    for role, headings in headings_by_role.items():
        indices = [i for i in unused_indices if normalize_heading(grid.header[i]) in headings]
        if role == "label":  # Other labels, such as a fact's description, are unused.
            indices = [
                index for index in indices if _is_truth_column(grid, index, min_fraction=0.5)
            ]
        if role == "split":
            indices = [i for i in indices if _list_distinct(grid, i) & {"train", "training"}]
        if len(indices) > 1 and role in _ANNOTATION_HEADINGS:
            raise InvalidDataError(
                f"{grid.table.source}: the columns {grid.format_columns(indices)} could each be "
                f"the {role}. Rename all but one, or pass --annotations false."
            )
        if indices:
            annotations[role] = indices[0]
    return annotations


def _list_distinct(grid: Grid, index: int) -> set[str]:
    return set(pc.unique(grid.format_values(index)).to_pylist())


def _is_truth_column(grid: Grid, index: int, *, min_fraction: float = 1) -> bool:
    is_truth = pc.is_in(grid.format_values(index), pa.array(TRUE_VALUES + FALSE_VALUES))
    return (pc.sum(is_truth).as_py() or 0) >= min_fraction * len(is_truth)


def _check_positions(grid: Grid) -> None:
    """Without known headings, only the values can show that columns 1 to 3 are not the triple."""
    row_count, source = len(grid.table), grid.table.source
    rows = np.arange(1, row_count, max(1, row_count // _SAMPLE_ROW_COUNT))
    if len(rows) < _MIN_RELATION_COUNT:
        return
    indices = [0, 1, 2, *grid.list_unused([0, 1, 2])]
    first_row, value_sets = [], []
    for values in (grid.table.columns[index] for index in indices):
        sample = (
            [values[i] for i in rows] if isinstance(values, list) else values.take(rows).to_pylist()
        )
        first_row.append(str(values[0]))
        value_sets.append(set(map(str, sample)))
    heads, middles, tails = value_sets[:3]
    if len(indices) > 3:
        has_header = not any(x in values for x, values in zip(first_row, value_sets, strict=True))
        has_row_ids = len(heads) == len(rows) and not heads & tails
        if (has_header and min(map(len, value_sets)) < len(rows) / 4) or has_row_ids:
            raise grid.create_column_error(
                "expected the head, relation and tail in the first three columns",
                ". Pass --columns HEAD,RELATION,TAIL, by name or by position from 1.",
            )
    for relations, entities, order, flag in (
        (tails, heads, "head, tail, relation", "1,3,2"),
        (heads, tails, "relation, head, tail", "2,1,3"),
    ):
        if len(middles) >= max(_MIN_RELATION_COUNT, 3 * len(relations)):
            message = (
                f"{source}: the order of the columns looks like {order}, since the second has "
                f"{len(middles):,} distinct values against {len(relations):,}. Pass --columns "
                f"{flag} for that order, or --columns 1,2,3 for head, relation, tail."
            )
            if middles & entities and not relations & (middles | entities):
                raise InvalidDataError(message)
            log.warning("%s", message)
