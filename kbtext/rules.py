"""Mine Horn rules of length 2 and 3 from a run's graph, with their support and confidence."""

import argparse
import logging

import kbtext
from kbtext.cli.console import create_parser, report_errors
from kbtext.cli.output import add_format_flags, write_columns
from kbtext.utils.process import prepare_process

log = logging.getLogger("kbtext")

_DEFAULT_TABLE_ROWS = 30


def main(argv: list[str] | None = None) -> None:
    """Run `kbtext rules` on `argv`, which defaults to the process's arguments."""
    parser = _create_parser()
    search_options = vars(parser.parse_args(argv))
    run_directory, top_k, output_format = map(search_options.pop, ("run", "top_k", "format"))
    if top_k is not None and top_k < 1:
        parser.error(f"--top_k: expected at least 1; got {top_k}")
    with report_errors():
        prepare_process()
        from kbtext.cli.columns import build_rule_columns

        rules = kbtext.load(run_directory).rules(**search_options)
        top_rules = rules[: top_k or (None if output_format else _DEFAULT_TABLE_ROWS)]
        log.info("Printing %d of %d rules", len(top_rules), len(rules))
        write_columns(build_rule_columns(top_rules, as_json=output_format == "json"), output_format)


def _create_parser() -> argparse.ArgumentParser:
    parser = create_parser("rules", __doc__)
    parser.add_argument("run", metavar="RUN", help="A run directory.")
    parser.add_argument("--relation", help="Mine only the rules whose head is this relation.")
    parser.add_argument(
        "--top_k",
        type=int,
        metavar="K",
        help=f"Rules to print. Default: {_DEFAULT_TABLE_ROWS} in a table, and all in JSON or TSV.",
    )
    search = parser.add_argument_group("rule search", argument_default=argparse.SUPPRESS)
    search.add_argument(
        "--lengths", type=int, nargs="+", choices=[2, 3], help="Rule body lengths. Default: both."
    )
    search.add_argument(
        "--method",
        choices=["embeddings", "counting"],
        help="How candidate rule bodies are generated. Default: embeddings.",
    )
    search.add_argument(
        "--nearest",
        type=int,
        metavar="N",
        help="Candidate bodies per relation and length, for --method embeddings. Default: 100.",
    )
    search.add_argument("--min_support", type=int, metavar="N", help="At least 2. Default: 5.")
    search.add_argument("--min_confidence", type=float, metavar="X", help="Default: 0.1.")
    add_format_flags(parser)
    return parser


if __name__ == "__main__":
    main()
