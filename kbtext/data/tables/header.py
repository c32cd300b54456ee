"""Recognizing a table's header, and assigning its headings to the columns to read."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

from kbtext.errors import InvalidDataError

_SUFFIX_RANKS = {"": 0, "id": 1, "entity": 1, "node": 1, "name": 2, "label": 2, "type": 3}
_WEAK_TIER = 2
_MAX_CANDIDATE_COUNT = 8
# Headings that belong together: those of the head and the tail, and that of the relation.
_FAMILIES: dict[tuple[str, ...], str] = {
    ("head", "tail"): "relation",
    ("subject", "object"): "predicate",
    ("subj", "obj"): "pred",
    ("s", "o"): "p",
    ("node1", "node2"): "label",
    ("start", "end"): "type",
    **dict.fromkeys([("source", "target"), ("src", "dst"), ("from", "to"), ("x", "y")], ""),
    ("entity1", "entity2"): "",
}
_STEMS_NEEDING_SUFFIX = ("x", "y", "start", "end")  # Alone, these are labels, dates or offsets.
_NUMBERED_LABEL = re.compile(r"(node|entity)\d+")


class Match(NamedTuple):
    """How a heading names a column. A lower `tier` is more specific."""

    field_index: int
    stem: str
    suffix: str
    tier: int


@dataclass(frozen=True)
class Column:
    """The specification of a column to read.

    Attributes:
        name: The preferred heading, which error messages also use.
        synonyms: Other accepted headings.
        weak_synonyms: Headings that often mean something else, and therefore yield to the others.
        is_free_text: Whether a value may be empty or span lines. A label may do neither.
        is_optional: Whether a label may be empty nevertheless.
        may_be_absent: Whether a table may lack the column.
    """

    name: str
    synonyms: tuple[str, ...] = ()
    weak_synonyms: tuple[str, ...] = ()
    is_free_text: bool = False
    is_optional: bool = False
    may_be_absent: bool = False

    def find_matches(self, headings: Sequence[str]) -> list[Match]:
        """Find the `headings` that name this column, ignoring case, punctuation and suffixes."""
        names = enumerate(map(normalize_heading, headings))
        return [Match(index, *self._spellings[x]) for index, x in names if x in self._spellings]

    @cached_property
    def _spellings(self) -> dict[str, tuple[str, str, int]]:
        spellings: dict[str, tuple[str, str, int]] = {}
        for tier, stems in enumerate([(self.name,), self.synonyms, self.weak_synonyms]):
            for stem, suffix in product(stems, _SUFFIX_RANKS):
                if suffix or stem not in _STEMS_NEEDING_SUFFIX:
                    is_row_id = stem + suffix == "edgeid"
                    spellings.setdefault(stem + suffix, (stem, suffix, tier + 2 * is_row_id))
        return spellings


def normalize_heading(heading: str) -> str:
    """Remove case, punctuation, and the ID space of Neo4j's `:START_ID(Person)`."""
    return re.sub(r"(?<=_id)\(\w+\)$|[\W_]", "", heading.lower())


def match_header(
    headings: Sequence[str], columns: Sequence[Column], location: object, flag: str | None
) -> list[int] | None:
    """Return the index in `headings` of each of `columns`, or None if one has no heading there.

    The most specific consistent set of headings wins.

    Raises:
        InvalidDataError: If two headings could fill one column. The message starts with `location`,
            and advises `flag`, if one selects the columns.
    """
    assignments = sorted(_list_assignments(headings, columns), key=_rank_assignment)
    if not assignments:
        return None
    best, *others = assignments
    if others and _rank_assignment(others[0]) == _rank_assignment(best):
        column, first, second = next(
            x for x in zip(columns, best, others[0], strict=True) if x[1] != x[2]
        )
        advice = f"Pass {flag} to choose." if flag else "Rename one of them."
        raise InvalidDataError(
            f"{location}: the columns {headings[first.field_index]!r} and "
            f"{headings[second.field_index]!r} could both be the {column.name}. {advice}"
        )
    return [match.field_index for match in best]


def find_named_columns(headings: Sequence[str], names: Sequence[str]) -> list[int] | None:
    """Return the index of each of `names`, a position from 1 or a unique heading, or else None."""
    indices = []
    for name in names:
        if name.isdecimal():
            matches = [int(name) - 1] if 1 <= int(name) <= len(headings) else []
        else:
            matches = [i for i, heading in enumerate(headings) if heading == name] or [
                i for i, heading in enumerate(headings) if heading.lower() == name.lower()
            ]
        if len(matches) != 1 or matches[0] in indices:
            return None
        indices += matches
    return indices


def find_header_row(
    rows: Sequence[Sequence[str]], columns: Sequence[Column], names: Sequence[str] = ()
) -> int | None:
    """Return the index of the header among the first `rows` of a table, if it has one.

    `names` are the entries of `--columns`.
    """
    if not all(name.isdecimal() for name in names):
        return next((i for i, row in enumerate(rows) if find_named_columns(row, names)), None)
    # In a graph with the label node3, node1 and node2 are labels too.
    numbered_labels = {field for row in rows for field in row if _NUMBERED_LABEL.fullmatch(field)}
    for index, row in enumerate(rows):
        is_data = len(numbered_labels) > 2 and len(numbered_labels.intersection(row)) > 1
        if not is_data and any(_list_assignments(row, columns)):
            return index

    # The first full row is also a header if it names two columns, with words that are not labels.
    counts = [sum(map(bool, row)) for row in rows]
    if len(rows) < 3:
        return None
    index = next(i for i, count in enumerate(counts) if count >= min(max(counts), len(columns)))
    values = {field for row in rows[index + 1 :] for field in row} | numbered_labels
    headings = [field for field in rows[index] if len(field) > 1 and field not in values]
    matches = [{match.field_index for match in x.find_matches(headings)} for x in columns]
    return index if min(sum(map(bool, matches)), len(set().union(*matches))) > 1 else None


def _list_assignments(
    headings: Sequence[str], columns: Sequence[Column]
) -> Iterator[tuple[Match, ...]]:
    candidates = [
        sorted(column.find_matches(headings), key=lambda x: x.tier)[:_MAX_CANDIDATE_COUNT]
        for column in columns
    ]
    return (x for x in product(*candidates) if len({match.field_index for match in x}) == len(x))


def _rank_assignment(matches: Sequence[Match]) -> tuple[int, ...]:
    """Lower is better. The criteria are in falling order of importance."""
    endpoints = [x for x in matches if any(x.stem in pair for pair in _FAMILIES)]
    pair = tuple(match.stem for match in endpoints)
    return (
        sum(match.suffix == "type" for match in endpoints),
        pair not in _FAMILIES,
        sum(match.tier // _WEAK_TIER for match in endpoints),
        sum(match.tier // _WEAK_TIER for match in matches),
        _FAMILIES.get(pair, "") not in [match.stem for match in matches],
        len({match.suffix for match in endpoints}),
        sum(match.tier for match in matches),
        sum(_SUFFIX_RANKS[match.suffix] for match in matches),
    )
