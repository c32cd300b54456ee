"""The flags that say how to read a file, for the commands that do not take the settings."""

import argparse


def add_read_flags(parser: argparse.ArgumentParser, table_flags: str, entry: str) -> None:
    """Add `--columns`, for the files of `table_flags`, `--delimiter` and `--encoding`.

    `entry` is the help's example of selecting the columns of another table.
    """
    add = parser.add_argument_group("reading files").add_argument
    add(
        "--columns",
        metavar="HEAD,RELATION,TAIL",
        help=f"The columns of {table_flags}, by name or by position from 1. For another table, "
        f"pass an entry such as {entry}. Semicolons separate entries.",
    )
    add("--delimiter", metavar="C", help="One character, tab or space. By default, it is detected.")
    add("--encoding", metavar="NAME", help="Such as utf-16 or cp1252. Default: utf-8.")
