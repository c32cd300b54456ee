"""Formats review decisions as a table of facts and known negatives, which `read_triples` reads."""

import csv
import io
from collections.abc import Iterable

from kbtext.data.graph import COLUMN, Graph
from kbtext.server.decisions import Decision
from kbtext.utils.formatting import escape_formula


def format_decision_table(decisions: Iterable[Decision], graph: Graph) -> bytes:
    """Return TSV with the `label` 1 for an accepted fact, and -1 for a rejected one."""
    named_fields = [field for field in COLUMN if graph.get_names(field)]
    table = io.StringIO()
    # Quotes around every field keep a label that has a tab, or that starts like a comment.
    writer = csv.writer(table, delimiter="\t", lineterminator="\n", quoting=csv.QUOTE_ALL)
    # The heading `score` also tells the reader to undo `escape_formula`.
    name_headings = (f"{field}_name" for field in named_fields)
    writer.writerow([*COLUMN, "label", *name_headings, "score", "probability", "decided_at"])
    for triple, status, score, probability, decided_at in decisions:
        names = (graph.get_names(x).get(triple[COLUMN[x]], "") for x in named_fields)
        label = "1" if status == "accepted" else "-1"
        texts = map(escape_formula, (*triple, label, *names))
        writer.writerow([*texts, score, probability, decided_at])
    return table.getvalue().encode("utf-8-sig")  # Excel needs the byte-order mark to detect UTF-8.
