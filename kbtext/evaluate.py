"""Compute head, tail and relation ranking metrics on a run's valid or test triples."""

import argparse
import json
from pathlib import Path

import kbtext
from kbtext.cli.console import console, create_parser, report_errors
from kbtext.utils.process import prepare_process


def main(argv: list[str] | None = None) -> None:
    """Run `kbtext evaluate` on `argv`, which defaults to the process's arguments."""
    parser = _create_parser()
    flags = parser.parse_args(argv)
    for name in ("types", "triples", "ranks"):
        if flags.paths and getattr(flags, name):
            parser.error(f"--{name} cannot be combined with --paths")
    if flags.ranks and flags.ranks.is_file() and not flags.overwrite:
        parser.error(f"--ranks: {flags.ranks} exists; pass --overwrite to replace it")
    with report_errors():
        prepare_process()
        run = kbtext.load(flags.run)
        if flags.paths:
            metrics = run.evaluate_paths(flags.split)
        else:
            metrics = run.evaluate(
                flags.split,
                only=flags.only,
                types=flags.types,
                triples=flags.triples,
                ranks=flags.ranks,
            )
        if flags.json:
            print(json.dumps(metrics, indent=2))
            return
        from kbtext.cli import tables

        split_title = (flags.triples or flags.split) + (
            f" (types from {flags.types})" if flags.types else ""
        )
        build_table = tables.build_path_table if flags.paths else tables.build_metrics_table
        console.print(build_table(metrics, split_title))
        if flags.by_relation:
            console.print(tables.build_relation_table(metrics, run.graph))


def _create_parser() -> argparse.ArgumentParser:
    parser = create_parser("evaluate", __doc__)
    parser.add_argument("run", metavar="RUN", help="A run directory.")
    inputs = parser.add_mutually_exclusive_group()
    inputs.add_argument("--split", choices=["valid", "test"], default="test", help="Default: test.")
    inputs.add_argument(
        "--triples",
        metavar="FILE",
        help="Rank these triples, filtered by them and all known facts.",
    )
    parser.add_argument(
        "--types",
        choices=["train", "file"],
        help="Rank the entities that satisfy a relation's type constraints first. The constraints "
        "come from train or from the dataset's types file.",
    )
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument(
        "--only", choices=["entities", "tails"], help="Skip the other tasks and the breakdowns."
    )
    modes.add_argument("--by_relation", action="store_true", help="Add a row for each relation.")
    modes.add_argument("--paths", action="store_true", help="Evaluate path queries instead.")
    parser.add_argument(
        "--ranks",
        type=Path,
        metavar="FILE",
        help="Also write the ranks of each triple, as TSV, or as CSV if FILE ends in .csv.",
    )
    parser.add_argument("--overwrite", action="store_true", help="Replace the file of --ranks.")
    parser.add_argument("--json", action="store_true", help="Print all metrics as JSON.")
    return parser


if __name__ == "__main__":
    main()
