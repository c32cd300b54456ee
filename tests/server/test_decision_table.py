import csv

import numpy as np
import pytest

from kbtext.data.facts import read_triples
from kbtext.data.graph import Graph
from kbtext.server.decision_table import format_decision_table
from kbtext.server.decisions import Decision

LABELS = [
    "=1+1",
    "'=1",
    "@A1",
    "-a",
    "-1",
    '"Heroes"',
    'a"b',
    "# a",
    "a\tb",
    "a,b;=1",
    "007",
    "é😀",
]


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("statuses", [["accepted", "rejected"], ["rejected"]])
def test_table_reads_back_exactly_and_has_no_formula(label, statuses, tmp_path):
    ids = np.zeros((1, 3), np.int32)
    graph = Graph([label], [label], ids, ids, ids, entity_names={label: "=name"})
    triples = [(label, label, f"{label}{index}") for index in range(len(statuses))]
    decisions = [Decision(*x, -1.5, None, "2027") for x in zip(triples, statuses, strict=True)]
    path = tmp_path / "decisions.tsv"
    path.write_bytes(format_decision_table(decisions, graph))

    rows = read_triples(path).to_pylist()
    assert [(x["head"], x["relation"], x["tail"]) for x in rows] == triples
    assert [x["is_true"] for x in rows] == [status == "accepted" for status in statuses]
    assert rows[0]["head_name"] == "=name"
    with path.open(encoding="utf-8-sig") as file:
        cells = {cell for row in csv.reader(file, delimiter="\t") for cell in row}
    assert {x for x in cells if x.startswith(tuple("=+-@"))} <= {"-1", "-1.5", "-10", "-11"}
