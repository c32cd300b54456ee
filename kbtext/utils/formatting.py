"""How labels are displayed."""

import re

# Cells that a spreadsheet evaluates as formulas unless an apostrophe precedes them. Signed numbers
# are safe. A cell that looks escaped is escaped again, so that every label reads back unchanged.
_FORMULA_PATTERN = re.compile(r"'*(?![-+]?[\d.]+$)[-=+@\t\r]")


def format_label(label: str, name: str | None) -> str:
    """Return `name (label)`, or `label` alone if `name` is empty."""
    return f"{name} ({label})" if name else label


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it."""
    return f"'{text}" if _FORMULA_PATTERN.match(text) else text


def unescape_formula(text: str) -> str:
    """Invert `escape_formula`."""
    return text[1:] if text.startswith("'") and _FORMULA_PATTERN.match(text) else text
