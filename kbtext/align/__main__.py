"""Align text with a knowledge base: write the dependency paths between its entities."""

import argparse
from typing import TYPE_CHECKING

from kbtext import align
from kbtext.align.counters import COUNTER_TITLES
from kbtext.align.defaults import DEFAULT_MAX_ARCS, DEFAULT_MIN_CONFIDENCE, DEFAULT_SPACY_MODEL
from kbtext.cli.console import console, create_parser, report_errors, show_progress
from kbtext.cli.read_flags import add_read_flags

if TYPE_CHECKING:
    from kbtext.align.summary import AlignmentSummary


def main(argv: list[str] | None = None) -> None:
    flags = _build_parser().parse_args(argv)
    with report_errors():
        with show_progress() as progress:
            summary = align.align_text(**vars(flags), progress=progress)
        _print_summary(summary)


def _build_parser() -> argparse.ArgumentParser:
    parser = create_parser("align", __doc__)
    add = parser.add_argument
    add("--dataset", metavar="NAME|DIRECTORY|FILE", help="the knowledge base (default: the sample)")
    add(
        "--seed",
        metavar="N",
        type=int,
        default=0,
        help="the seed that splits a single-file dataset: train's --split_seed, or else its "
        "--seed (default: %(default)s)",
    )
    add("--out", metavar="FILE", required=True, help="the output file of textual triples")
    add("--overwrite", action="store_true", help="replace --out if it exists")
    add(
        "--spacy_model",
        metavar="NAME",
        default=DEFAULT_SPACY_MODEL,
        help="the name or directory of a spaCy pipeline with a parser (default: %(default)s)",
    )
    add(
        "--max_arcs",
        metavar="N",
        type=int,
        default=DEFAULT_MAX_ARCS,
        help="skip paths with more than N arcs (default: %(default)s)",
    )

    inputs = parser.add_argument_group("input text (exactly one)")
    add = inputs.add_mutually_exclusive_group(required=True).add_argument
    add("--documents", metavar="DIRECTORY|FILE", help="plain text, in .txt or .md files")
    add("--extracts", metavar="FILE", help="lines of an entity label, a tab and a text about it")
    add("--spans", metavar="FILE", help="JSON Lines of text with entity spans")
    add("--warc", metavar="PATH", nargs="+", help="ClueWeb WARC files, or directories of them")

    add = parser.add_argument_group("with --warc").add_argument
    add("--facc1", metavar="PATH", nargs="+", help=".anns.tsv files, .tgz archives or directories")
    add(
        "--min_confidence",
        metavar="P",
        type=float,
        help=f"skip annotations with a posterior below P (default: {DEFAULT_MIN_CONFIDENCE})",
    )
    add("--shards", metavar="DIRECTORY", help="stores completed shards (default: OUT.shards)")
    add("--workers", metavar="N", type=int, help="local process count (default: one per core)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers instead")
    add_read_flags(parser, "--dataset", "extracts=id,abstract")
    return parser


def _print_summary(summary: AlignmentSummary) -> None:
    for name, title in COUNTER_TITLES.items():
        if count := summary.counters[name]:
            console.print(f"{title:<40}{count:>14,}")
    for split, fraction in summary.coverage.items():
        console.print(f"{f'{split} triples with a mention':<40}{fraction:>14.1%}")
    console.print(f"wrote {summary.text_path} and {summary.sentences_path}", soft_wrap=True)


if __name__ == "__main__":
    main()
