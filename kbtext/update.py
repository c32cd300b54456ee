"""Add entities, facts, known negatives and descriptions to a run, without retraining."""

import argparse

import kbtext
from kbtext.cli.console import console, create_parser, report_errors, show_progress
from kbtext.cli.read_flags import add_read_flags


def main(argv: list[str] | None = None) -> None:
    """Run `kbtext update` on `argv`, which defaults to the process's arguments."""
    parser = _create_parser()
    flags = vars(parser.parse_args(argv))
    if not (flags["facts"] or flags["descriptions"]):
        parser.error("pass --facts, --descriptions or both")
    with report_errors():
        with show_progress() as progress:
            kbtext.load(flags.pop("run")).update(progress=progress, **flags)
        console.print(f"Run directory: {flags['out']}", soft_wrap=True)


def _create_parser() -> argparse.ArgumentParser:
    parser = create_parser("update", __doc__)
    add = parser.add_argument
    add("run", metavar="RUN", help="A run directory. It is not changed.")
    add("--facts", metavar="FILE", help="Triples to add. Rows marked false are known negatives.")
    add("--descriptions", metavar="FILE", help="A table of new or known entities, and their text.")
    add("--out", metavar="RUN", required=True, help="The new run directory.")
    add_read_flags(parser, "--facts", "descriptions=id,abstract")
    return parser


if __name__ == "__main__":
    main()
