"""Rank the relations that a sentence states between its entities, or evaluate such rankings."""

import argparse
from typing import TYPE_CHECKING, Any

import kbtext
from kbtext import extract
from kbtext.align.defaults import DEFAULT_SPACY_MODEL
from kbtext.cli import output
from kbtext.cli.console import console, create_parser, report_errors
from kbtext.utils.process import prepare_process

if TYPE_CHECKING:
    from kbtext.runs.run import Run

_TABLE_POINTS_PER_CURVE = 10  # Approximate. JSON and TSV output has every point.


def main(argv: list[str] | None = None) -> None:
    parser = _build_parser()
    flags = parser.parse_args(argv)
    if not flags.curve and bool(flags.head) != bool(flags.tail):
        parser.error("--sentence needs both --head and --tail, or neither")
    if flags.top_k < 1:
        parser.error(f"--top_k: expected at least 1; got {flags.top_k}")
    with report_errors():
        prepare_process()
        print_sentence = _print_relations if flags.head else _print_facts
        print_result = _print_curves if flags.curve else print_sentence
        print_result(kbtext.load(flags.run), flags)


def _build_parser() -> argparse.ArgumentParser:
    parser = create_parser("extract", __doc__)
    add = parser.add_argument
    add("run", metavar="RUN", help="A run directory that was trained with --evidence text.")
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument(
        "--sentence",
        help="The sentence to classify. Without --head and --tail, its entities are found by name.",
    )
    task.add_argument(
        "--curve", choices=["valid", "test"], help="Print precision-recall curves for this split."
    )
    for field in ("head", "tail"):
        add(f"--{field}", help=f"The {field} entity: a label, or a phrase of the sentence.")
    add(
        "--with_kb",
        action="store_true",
        help="Add 1 for the three relations that the embeddings rank highest.",
    )
    add("--top_k", type=int, default=10, metavar="K", help="Relations to print. Default: 10.")
    add(
        "--spacy_model",
        default=DEFAULT_SPACY_MODEL,
        metavar="NAME",
        help="The spaCy pipeline that parses the sentence. Default: %(default)s.",
    )
    output.add_format_flags(parser)
    return parser


def _print_relations(run: Run, flags: argparse.Namespace) -> None:
    from kbtext.cli.columns import build_label_columns

    options = {"with_kb": flags.with_kb, "spacy_model": flags.spacy_model}
    ranking = extract.extract(run, flags.sentence, flags.head, flags.tail, **options)
    relations, scores = zip(*ranking[: flags.top_k], strict=True)
    columns = build_label_columns("relation", relations, run.graph.relation_names)
    output.write_columns(columns | {"score": scores}, flags.format)


def _print_facts(run: Run, flags: argparse.Namespace) -> None:
    from kbtext.cli.columns import build_label_columns
    from kbtext.data.graph import COLUMN

    options = {"with_kb": flags.with_kb, "spacy_model": flags.spacy_model}
    facts = extract.extract_facts(run, flags.sentence, **options)[: flags.top_k]
    *label_columns, scores = zip(*facts, strict=True)
    columns: dict[str, Any] = {}
    for field, labels in zip(COLUMN, label_columns, strict=True):
        columns |= build_label_columns(field, labels, run.graph.get_names(field))
    output.write_columns(columns | {"score": scores}, flags.format)


def _print_curves(run: Run, flags: argparse.Namespace) -> None:
    curves = extract.precision_recall(run, flags.curve)
    is_table = not flags.format
    stride = max(len(curves["text"].recall) // _TABLE_POINTS_PER_CURVE, 1) if is_table else 1
    points = slice(stride - 1, None, stride)
    columns: dict[str, list[Any]] = {"by": [], "recall": [], "precision": []}
    for name, curve in curves.items():
        columns["by"] += [name] * len(curve.recall[points])
        columns["recall"] += curve.recall[points]
        columns["precision"] += curve.precision[points]
    output.write_columns(columns, flags.format)
    if is_table:
        for name, curve in curves.items():
            console.print(f"Average precision by {name}: {curve.average_precision:.4f}")


if __name__ == "__main__":
    main()
