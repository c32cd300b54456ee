"""The syntax of `--columns`: the columns of the facts, and those of other tables by name."""

import csv
import re

from kbtext.errors import InvalidArgumentError

FACTS = "facts"
"""The name of the table that an entry without a name applies to."""

_PAIR_TABLES = "names", "relation_names", "types", "aliases", "descriptions", "extracts"
_COUNTS_AND_SYNTAX = {
    FACTS: ((2, 3), "HEAD,RELATION,TAIL or HEAD,TAIL"),
    "candidates": ((1,), "candidates=LABEL"),
    **{name: ((2,), f"{name}=LABEL,TEXT") for name in _PAIR_TABLES},
}
_TABLE_PREFIX = re.compile(rf"(?:^|;)\s*({'|'.join(_COUNTS_AND_SYNTAX)})\s*=")


def parse_column_selection(text: str | None) -> dict[str, list[str]]:
    """Return the headings or positions that `text`, such as `1,3,2;names=id,title`, gives by table.

    Raises:
        InvalidArgumentError: If a table is repeated, or has the wrong number of distinct columns.
    """
    if text is None:
        return {}
    unnamed_entry, *parts = _TABLE_PREFIX.split(text)
    if unnamed_entry or not parts:
        parts = [FACTS, unnamed_entry, *parts]
    selection: dict[str, list[str]] = {}
    for table_name, entry in zip(parts[::2], parts[1::2], strict=True):
        rows = csv.reader(entry.splitlines(), skipinitialspace=True)
        names = [name.strip() for row in rows for name in row]
        counts, syntax = _COUNTS_AND_SYNTAX[table_name]
        if table_name in selection or len(names) not in counts or len({*names} - {""}) < len(names):
            raise InvalidArgumentError(
                f"columns: expected {syntax} once, as distinct names or as positions from 1; got "
                f"{text!r}"
            )
        selection[table_name] = names
    return selection


def format_column_flag(table_name: str) -> str:
    """Format the flag that selects the columns of `table_name`, for the advice in a message."""
    return f"--columns {_COUNTS_AND_SYNTAX[table_name][1].partition(' or ')[0]}"
