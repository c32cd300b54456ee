from dataclasses import replace

import pandas as pd
import pytest

from kbtext.data.candidates import read_candidates
from kbtext.data.label_index import LabelIndex
from kbtext.data.tables.options import ReadOptions
from kbtext.errors import InvalidDataError, UnknownLabelError
from tests.reference import create_random_graph

LABELS = ["Peru", "Chile", "Paris", "Paris, Texas", '"Weird Al', "=1+1", "0", "name"]
GRAPH = replace(create_random_graph(8, 4, 64), entities=LABELS, entity_names={"Peru": "Perú"})


@pytest.fixture
def read_text(tmp_path):
    def read_text(content, field="tail", **options):
        (path := tmp_path / "candidates.csv").write_text(content, options.get("encoding", "utf-8"))
        return read_candidates(path, LabelIndex(GRAPH), field, ReadOptions(**options))

    return read_text


@pytest.mark.parametrize(
    "content",
    [
        "Peru\nChile",
        "# Neighbors\ncandidates\nPeru\nChile\n",
        '\ufeffEntity;note\r\n"Peru";x\r\n;\r\n Chile ;y\r\n',
        "Shortlist\n\nentity,rank\nPeru,1\nChile,2\n",
        "Peru\t1\n\nChile\t2\n",
        "Peru,Perú\nChile,Chile\n",
        ",name,id\n0,Perú,Peru\n1,Chile,Chile\n",
    ],
)
def test_read_candidates_accepts_saved_tables(read_text, content):
    assert read_text(content) == ["Peru", "Chile"]


def test_lines_that_are_labels_are_not_split(read_text):
    assert read_text("\n".join(LABELS[::-1])) == LABELS[::-1]


def test_quoted_and_escaped_labels_are_read_back(read_text):
    assert read_text('id\n"Paris, Texas"\n"""Weird Al"\n\'=1+1\n') == LABELS[3:6]


@pytest.mark.parametrize(("field", "expected"), [("head", "Peru"), ("tail", "Chile")])
def test_predicted_field_selects_column(read_text, field, expected):
    assert read_text("head\trelation\ttail\nPeru\tr0\tChile\n", field) == [expected]


def test_read_flags_apply(read_text):
    options = {"columns": "candidates=país", "delimiter": ":", "encoding": "cp1252"}
    assert read_text("n:país\n0:Perú\n", **options) == ["Perú"]


@pytest.mark.parametrize("name", ["list.xlsx", "list.parquet", "list.jsonl", "list.csv.zip"])
def test_read_candidates_reads_other_formats(name, tmp_path):
    frame, path = pd.DataFrame({"entity": LABELS[:5]}), tmp_path / name
    writers = {".xlsx": frame.to_excel, ".parquet": frame.to_parquet, ".zip": frame.to_csv}
    if path.suffix in writers:
        writers[path.suffix](path, index=False)
    else:
        frame.to_json(path, orient="records", lines=True)
    assert read_candidates(path, LabelIndex(GRAPH), "tail") == LABELS[:5]


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        ("Peru\nChille\n", UnknownLabelError, "line 2: unknown tail 'Chille'.*Chile"),
        ("Peru\nParis, Idaho\n", UnknownLabelError, "line 2: unknown tail 'Paris, Idaho'"),
        ("Peru,Chile\n", InvalidDataError, "one candidate in each row.*--columns candidates="),
        ("0,Peru\n0,Chile\n", InvalidDataError, "one candidate in each row"),
        ("id,entity\n0,Peru\n", InvalidDataError, "'id' and 'entity' could both be the candidate"),
        ("entity\n", InvalidDataError, "got none"),
        ("", InvalidDataError, "got none"),
    ],
)
def test_read_candidates_names_cause_of_error(read_text, content, error, message):
    with pytest.raises(error, match=message):
        read_text(content)
