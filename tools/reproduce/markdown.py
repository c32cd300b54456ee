"""Formats numbers and tables for the results page."""

from collections.abc import Iterable

NOT_RUN = "not run"


def format_metric(value: float | None, digits: int = 3) -> str:
    """Return `value` without a leading zero, or an empty string for None."""
    return "" if value is None else f"{value:.{digits}f}".removeprefix("0")


def format_minutes(seconds: float) -> str:
    return f"{seconds / 60:.1f}"


def format_table(headers: list[str], rows: Iterable[list[str]]) -> str:
    """Return a Markdown table. Rows that are shorter than `headers` are padded with empty cells."""
    alignments = ["---", *["--:"] * (len(headers) - 1)]
    padded_rows = (row + [""] * (len(headers) - len(row)) for row in (headers, alignments, *rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in padded_rows)
