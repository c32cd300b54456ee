"""Complete a triple or a relation path, score triples, discover new facts, or list neighbors."""

import argparse
import csv
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import kbtext
from kbtext.cli.console import create_parser, report_errors
from kbtext.cli.output import add_format_flags, write_columns
from kbtext.cli.read_flags import add_read_flags
from kbtext.utils.process import prepare_process

log = logging.getLogger("kbtext")

_FIELDS = "head", "relation", "tail"


def main(argv: list[str] | None = None) -> None:
    """Run `kbtext predict` on `argv`, which defaults to the process's arguments."""
    parser = _create_parser()
    flags = parser.parse_args(argv)
    _check_flags(parser, flags)
    with report_errors():
        prepare_process()
        _print_results(kbtext.load(flags.run), flags)


def _check_flags(parser: argparse.ArgumentParser, flags: argparse.Namespace) -> None:
    query_fields = [field for field in _FIELDS if getattr(flags, field) is not None]
    if (flags.queries or flags.triples or flags.nearest is not None) and query_fields:
        parser.error(
            f"--{query_fields[0]} cannot be combined with --queries, --triples or --nearest"
        )
    if flags.discover and query_fields not in ([], ["relation"]):
        parser.error("--discover cannot be combined with --head or --tail")
    if flags.path is not None and (query_fields != ["head"] or flags.explain):
        parser.error(
            "--path requires --head, and cannot be combined with --relation, --tail or --explain"
        )
    ranks_candidates = flags.queries or flags.discover or flags.path or len(query_fields) == 2
    if flags.new_only and not ranks_candidates:
        parser.error("--new_only requires --queries, or two of --head, --relation and --tail")
    if flags.explain and flags.nearest is not None:
        parser.error("--explain cannot be combined with --nearest")
    for name in ("type", "candidates", "min_probability"):
        if getattr(flags, name) is not None and (flags.path or not ranks_candidates):
            parser.error(f"--{name} requires --discover, --queries, or two fields of a triple")


def _print_results(run: kbtext.Run, flags: argparse.Namespace) -> None:
    from kbtext.cli.columns import build_neighbor_columns, build_prediction_columns
    from kbtext.cli.explanations import print_explanations

    if flags.nearest is not None:
        neighbors = run.nearest(flags.nearest, **_select_flags(flags, "top_k"))
        write_columns(build_neighbor_columns(neighbors, run.graph), flags.format)
        return
    predictions, line_numbers = _compute_predictions(run, flags)
    if flags.explain and predictions and not flags.format:
        print_explanations(predictions, run.graph, line_numbers)
        return
    options = {"explain": flags.explain, "as_json": flags.format == "json"}
    columns = build_prediction_columns(predictions, run.graph, line_numbers, **options)
    write_columns(columns, flags.format)


def _compute_predictions(
    run: kbtext.Run, flags: argparse.Namespace
) -> tuple[Sequence[kbtext.Prediction], Sequence[int] | None]:
    """Return the predictions and, if the input is a file, the line number of each."""
    from kbtext.cli.answers import flatten_answers, score_triple
    from kbtext.data.candidates import read_candidates
    from kbtext.data.queries import read_queries, read_triples_to_score
    from kbtext.data.tables.options import ReadOptions

    read_options = ReadOptions(flags.columns, flags.delimiter, flags.encoding)
    head, relation, tail = flags.head, flags.relation, flags.tail
    limit = _select_flags(flags, "top_k")
    scoring = _select_flags(flags, "explain", "missing_fraction")
    ranking = limit | scoring | _select_flags(flags, "type", "min_probability")
    if flags.candidates:
        field: Any = "tail" if tail is None else "head" if head is None else "relation"
        ranking["candidates"] = read_candidates(
            flags.candidates, run.label_index, field, read_options
        )
    line_numbers = None
    if flags.queries:
        queries = read_queries(flags.queries, read_options)
        answer_lists = run.predict_many(queries.triples, new_only=flags.new_only, **ranking)
        predictions, line_numbers = flatten_answers(answer_lists, queries.lines)
    elif flags.triples:
        triples = read_triples_to_score(flags.triples, read_options)
        predictions = run.score_triples(triples.triples, **scoring)
        line_numbers = triples.lines
    elif flags.discover:
        predictions = run.discover(relation, **ranking)
        expected_count = sum(prediction.probability or 0 for prediction in predictions)
        log.info("Expected to be true: %.1f of %s facts", expected_count, f"{len(predictions):,}")
    elif flags.path is not None:
        path = _parse_relation_path(flags.path)
        predictions = run.follow(head, path, new_only=flags.new_only, **limit)
    elif None not in (head, relation, tail):
        predictions = score_triple(run, (head, relation, tail), **scoring)
    else:
        predictions = run.predict(
            head=head, relation=relation, tail=tail, new_only=flags.new_only, **ranking
        )
    return predictions, line_numbers


def _select_flags(flags: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Return those of the flags `names` that are set, so that the others keep their defaults."""
    return {name: value for name in names if (value := getattr(flags, name)) is not None}


def _parse_relation_path(text: str) -> list[str]:
    """Split `text` as CSV, so that a quoted relation label may contain a comma."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [hop.strip() for row in rows for hop in row if hop.strip()]


def _create_parser() -> argparse.ArgumentParser:
    parser = create_parser("predict", __doc__)
    parser.add_argument("run", metavar="RUN", help="A run directory.")
    triple = parser.add_argument_group(
        "one triple", "Pass two fields to predict the third, or all three to score the triple."
    )
    for field in _FIELDS:
        triple.add_argument(f"--{field}", help="A label, or an unambiguous display name.")
    modes = parser.add_argument_group("other queries").add_mutually_exclusive_group()
    modes.add_argument(
        "--queries", type=Path, metavar="FILE", help="Triples with ? as the field to predict."
    )
    modes.add_argument("--triples", type=Path, metavar="FILE", help="Triples to score.")
    modes.add_argument(
        "--discover",
        action="store_true",
        help="List the most probable new facts of --relation, or of all relations.",
    )
    modes.add_argument(
        "--path", metavar="R1,R2", help="Relations to follow from --head. ^R is the inverse of R."
    )
    modes.add_argument(
        "--nearest", metavar="ENTITY", help="List the entities with the most similar embeddings."
    )
    parser.add_argument(
        "--top_k",
        type=int,
        metavar="K",
        help="Answers per query. Default: 10, but no limit for --discover with --min_probability.",
    )
    parser.add_argument("--type", metavar="NAME", help="Keep only the entities of this type.")
    parser.add_argument(
        "--candidates", type=Path, metavar="FILE", help="Keep only these answers, one on each line."
    )
    parser.add_argument(
        "--min_probability", type=float, metavar="P", help="Drop the less probable answers."
    )
    parser.add_argument(
        "--missing_fraction",
        type=float,
        metavar="X",
        help="The fraction of all true facts that the graph is assumed to lack. Default: 0.1.",
    )
    parser.add_argument("--new_only", action="store_true", help="Exclude known facts.")
    parser.add_argument(
        "--explain", action="store_true", help="Show the rules and text that support each answer."
    )
    add_format_flags(parser)
    add_read_flags(parser, "--queries or --triples", "candidates=id")
    return parser


if __name__ == "__main__":
    main()
