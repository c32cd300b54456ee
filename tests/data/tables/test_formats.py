"""Parquet, JSON, workbooks, RDF, DataFrames and lists yield the same labels as a TSV file."""

import gzip
import io
import json
import select
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from kbtext.data.datasets import load_dataset
from kbtext.data.facts import read_triples
from kbtext.errors import InvalidArgumentError, InvalidDataError
from tests.data.tables.ods import format_row, write_ods

ROWS = [("NA", "r", "null"), ("nan", "r", "007"), ("7", "s", "1e3"), ('"Weird Al', "s", "Zürich")]
FRAME = pd.DataFrame(ROWS, columns=["head", "relation", "tail"])
FRAMES = {
    "named": FRAME,
    "unnamed": pd.DataFrame(ROWS, index=list("wxyz")),
    "reordered": FRAME.assign(year=0.5)[["tail", "year", "head", "relation"]],
    "categories": FRAME.astype("category"),
    "spaces": FRAME.map(" {} ".format),
}


def read_rows(source):
    return [tuple(row.values()) for row in read_triples(source).to_pylist()]


@pytest.mark.parametrize("variant", FRAMES)
def test_read_triples_reads_data_frame_and_parquet(variant, tmp_path):
    FRAMES[variant].rename(columns=str).to_parquet(tmp_path / "facts.parquet")
    assert read_rows(FRAMES[variant]) == read_rows(tmp_path / "facts.parquet") == ROWS


@pytest.mark.parametrize("convert", [list, iter, np.array])
def test_read_triples_reads_iterables(convert):
    assert read_rows(convert(ROWS)) == ROWS


def test_integer_labels_become_decimal_strings(tmp_path):
    rows, labels = [(1, "r", 2**60 + 1)], [("1", "r", "1152921504606846977")]
    pd.DataFrame(rows, columns=list("spo")).to_parquet(tmp_path / "facts.parquet")
    assert read_rows(rows) == read_rows(pd.DataFrame(rows)) == labels
    assert read_rows(tmp_path / "facts.parquet") == labels


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([ROWS[0], ("a", "r")], r"list, row 2: expected \(head, relation, tail\)"),
        (["abc"], "row 1: expected"),
        ([ROWS[0], ("a", "r", 1e3)], "row 2: the tail 1000.0 is a float"),
        ([(True, "r", "b")], "row 1: the head True is a bool"),
        ([("a", " ", "b")], "row 1: the relation is empty"),
        ([("a", "r", "b\nc")], "row 1: the tail contains a line break"),
        ([], "got none"),
        (pd.read_csv(io.StringIO("s,p,o\na,r,b\nNA,r,b")), "row 2: .* keep_default_na=False"),
        (FRAME.set_axis(["relation", "left", "right"], axis=1), "expected columns named"),
        (pd.DataFrame([list("abcd")], columns=list("klmn")), "expected columns named"),
    ],
)
def test_in_memory_error_reports_row(source, message):
    with pytest.raises(InvalidDataError, match=message):
        read_triples(source)


def test_read_triples_rejects_unsupported_source_type():
    with pytest.raises(InvalidArgumentError, match="expected a path"):
        read_triples(7)


def test_parquet_error_reports_file_and_row(tmp_path):
    path = tmp_path / "facts.parquet"
    parquet.write_table(pa.table({"s": ["a", "b"], "p": ["r", None], "o": ["c", "d"]}), path)
    with pytest.raises(InvalidDataError, match=r"facts\.parquet, row 2: a label is missing"):
        read_triples(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InvalidDataError, match="cannot be read as Parquet"):
        read_triples(path)


NTRIPLES = r"""# People
<x:Z\u00FCrich> <x:p#q> <x:Zürich> .

  _:b.1	<x:p>	_:c.  # Dots may occur in a blank node's name.
<x:a><x:p>"007"^^<x:int>.
<x:a> <x:p> "say \"hi\" . #\n\\u0041 \U0001F600\u000A"@en-GB .
<x:a> <x:p> "" .
"""


@pytest.mark.parametrize("content", [NTRIPLES, "\ufeff" + NTRIPLES.replace("\n", "\r\n")])
def test_read_triples_reads_ntriples(content, tmp_path):
    (tmp_path / "facts.nt.gz").write_bytes(gzip.compress(content.encode()))
    assert read_rows(tmp_path / "facts.nt.gz") == [
        ("x:Zürich", "x:p#q", "x:Zürich"),
        ("_:b.1", "x:p", "_:c"),
        ("x:a", "x:p", '"007"^^<x:int>'),
        ("x:a", "x:p", r'"say \"hi\" . #\n\\u0041 😀\n"@en-gb'),
        ("x:a", "x:p", '""'),
    ]


@pytest.mark.parametrize("line", ["<a> <p> .", "<a> <p> <b> <g> .", "<a> <p> <b>", '"a" <p> <b> .'])
def test_ntriples_error_reports_file_and_line(line, tmp_path):
    (tmp_path / "facts.nt").write_text(f"# Title\n<a> <p> <b> .\n\n{line}\n")
    with pytest.raises(InvalidDataError, match=r"facts\.nt, line [45]: expected N-Triples"):
        read_triples(tmp_path / "facts.nt")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.xlsx", "as a workbook"),
        ("a.zip", "cannot be read"),
        ("a.ttl", "got none"),
        ("a.nt", "got none"),
        ("a.jsonl", "got none"),
    ],
)
def test_read_triples_rejects_empty_file(name, message, tmp_path):
    (tmp_path / name).touch()
    with pytest.raises(InvalidDataError, match=message):
        read_triples(tmp_path / name)


def test_dataset_directory_may_mix_formats(tmp_path):
    FRAME.to_parquet(tmp_path / "train.parquet")
    (tmp_path / "valid.nt").write_text("<NA> <s> <007> .")
    (tmp_path / "test.csv").write_text("7,r,Zürich")
    pd.DataFrame({"id": [7], "name": ["seven"]}).to_parquet(tmp_path / "names.parquet")
    graph = load_dataset(tmp_path)
    assert (len(graph.entities), len(graph.relations)) == (8, 2)
    assert graph.entity_names == {"7": "seven"}


@pytest.mark.parametrize("orient", ["records", "values"])
def test_read_triples_reads_json(orient, tmp_path):
    rows = json.loads(FRAME.to_json(orient=orient))
    (tmp_path / "facts.jsonl").write_text("\n\n".join(map(json.dumps, rows)))
    (tmp_path / "facts.json").write_text(json.dumps(rows, indent=2))
    assert read_rows(tmp_path / "facts.jsonl") == read_rows(tmp_path / "facts.json") == ROWS


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"s": "a", "p": "r"}', "a label is missing in column 'o'"),
        ('{"s": "a", "p": "r", "o": ["b"]}', "the tail .* is a list"),
        ('{"s": "a", "s": "b"}', "an object repeats"),
        ('{"s": "a",', "expected JSON"),
    ],
)
def test_json_error_reports_line(line, message, tmp_path):
    (tmp_path / "facts.jsonl").write_text(f'{{"s": "a", "p": "r", "o": 7}}\n\n{line}\n')
    with pytest.raises(InvalidDataError, match=f"line 3: {message}"):
        read_triples(tmp_path / "facts.jsonl")


def test_read_triples_reads_the_sheet_with_a_header(tmp_path, caplog):
    frame = pd.concat([FRAME, pd.DataFrame([(1, "r", 20)], columns=FRAME.columns)])
    with pd.ExcelWriter(tmp_path / "facts.xlsx") as writer:
        pd.DataFrame([["Checked", "by Ann"]]).to_excel(writer, sheet_name="Notes")
        frame.to_excel(writer, sheet_name="Facts", startrow=2, startcol=1, index=False)
    assert read_rows(tmp_path / "facts.xlsx") == [*ROWS, ("1", "r", "20")]
    assert "unused sheets: ['Notes']" in caplog.text


def test_read_triples_reads_xls():
    """xlwt wrote a header and `ROWS` to the file, with 7 as a number."""
    assert read_rows(Path(__file__).with_name("facts.xls")) == ROWS


def test_read_triples_reads_ods_with_repeated_rows_and_trailing_empty_cells(tmp_path):
    rows = [format_row(row) for row in [FRAME.columns, *ROWS]]
    rows += [format_row([1, "r", 20], repeat_count=2), format_row([], repeat_count=10**6)]
    assert read_rows(write_ods(tmp_path / "facts.ods", rows)) == [*ROWS, *[("1", "r", "20")] * 2]


def test_read_triples_rejects_ods_with_invalid_xml(tmp_path):
    with pytest.raises(InvalidDataError, match="cannot be read as a workbook"):
        read_triples(write_ods(tmp_path / "facts.ods", ["<table:table-row>"]))


RDF_DOCUMENTS = {
    "ttl": """@prefix x: <x:> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
        x:a x:p x:b ; rdfs:label "Pomme"@fr, "An \\"apple\\""@en .""",
    "nq": """<x:a> <x:p> <x:b> <x:graph> .
        <x:a> <http://www.w3.org/2000/01/rdf-schema#label> "An \\"apple\\"" .""",
    "owl": """<!DOCTYPE RDF [<!ENTITY x "x:">]>
        <r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:x="x:"
            xmlns:s="http://www.w3.org/2000/01/rdf-schema#"><r:Description r:about="&x;a">
        <x:p r:resource="x:b"/><s:label>An "apple"</s:label></r:Description></r:RDF>""",
    "jsonld": """{"@id": "x:a", "x:p": {"@id": "x:b"},
        "http://www.w3.org/2000/01/rdf-schema#label": "An \\"apple\\""}""",
}


@pytest.mark.parametrize("extension", RDF_DOCUMENTS)
def test_rdf_formats_yield_iris_and_names(extension, tmp_path):
    (path := tmp_path / f"facts.{extension}").write_text(RDF_DOCUMENTS[extension])
    assert read_rows(path) == [("x:a", "x:p", "x:b", 'An "apple"', "", "")]


def test_rdf_labels_are_canonical_and_reproducible(tmp_path):
    statements = r'<x:a> <x:p> "a\u000Ab", "a\nb"' + ", [ <x:q> _:n ]" * 200
    (path := tmp_path / "facts.ttl").write_text(statements + " .")
    rows = read_rows(path)
    assert rows == read_rows(path)
    assert rows[0] == rows[1]
    assert len({tail for _, _, tail in rows}) == 202


def test_rdf_reader_resolves_no_external_reference(tmp_path):
    (tmp_path / "entity.txt").write_text("x:")
    entity = f'SYSTEM "{(tmp_path / "entity.txt").as_uri()}">'
    (tmp_path / "facts.rdf").write_text(RDF_DOCUMENTS["owl"].replace('"x:">', entity, 1))
    with pytest.raises(InvalidDataError, match="line 1: an XML entity must be plain text"):
        read_triples(tmp_path / "facts.rdf")
    with socket.create_server(("127.0.0.1", 0)) as server:
        context = f"http://127.0.0.1:{server.getsockname()[1]}/context"
        (tmp_path / "facts.jsonld").write_text(json.dumps({"@context": context, "@id": "x:a"}))
        with pytest.raises(InvalidDataError, match="expected JSON-LD"):
            read_triples(tmp_path / "facts.jsonld")
        assert not select.select([server], [], [], 0)[0]
