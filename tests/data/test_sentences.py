import csv
from pathlib import Path

import numpy as np
import pytest

from kbtext.data.graph import Graph
from kbtext.data.sentences import (
    AlignedTriple,
    get_sentences_path,
    read_sentences,
    write_with_sentences,
)
from kbtext.data.textual import read_textual_triples
from kbtext.errors import InvalidDataError

GRAPH = Graph(["Zürich", "=1+1", "007", "'t Hooft"], ["r"], *[np.array([[0, 0, 1]], np.int32)] * 3)
POSSESSIVE_PATH, VERB_PATH = "[XXX]:<poss>:[YYY]", "[XXX]:<-nsubj>:met:<dobj>:[YYY]"
TRIPLES = [
    AlignedTriple("'t Hooft", VERB_PATH, "007", 1, 0, 8, 13, 16, "'t Hooft met 007"),
    AlignedTriple("007", POSSESSIVE_PATH, "Zürich", 2, 1, 4, 9, 15, '"007""s" Zürich"'),
    AlignedTriple("=1+1", VERB_PATH, "Zürich", 3, 0, 4, 9, 15, "=1+1 met Zürich"),
]


def read_by_head(path):
    """Map each triple's head to its offsets and sentence."""
    text = read_textual_triples(path, GRAPH)
    sentences = read_sentences(path, GRAPH, text)
    assert sentences.spans.dtype == np.int32
    rows = zip(text.heads, sentences.spans.tolist(), sentences.texts.to_pylist(), strict=True)
    return {GRAPH.entities[head]: (*spans, sentence) for head, spans, sentence in rows}


@pytest.fixture
def text_path(tmp_path):
    write_with_sentences(tmp_path / "text.tsv", TRIPLES)
    return tmp_path / "text.tsv"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("a/text.tsv", "a/text.sentences.tsv"),
        ("v1.2.tsv.gz", "v1.2.sentences.tsv.gz"),
        ("text", "text.sentences"),
    ],
)
def test_get_sentences_path_inserts_suffix_before_extension(path, expected):
    assert get_sentences_path(Path(path)) == Path(expected)


@pytest.mark.parametrize("name", ["text.tsv", "text.tsv.gz"])
def test_sentences_round_trip(tmp_path, name):
    write_with_sentences(tmp_path / name, TRIPLES)
    assert read_by_head(tmp_path / name) == {triple.head: triple[4:] for triple in TRIPLES}


def test_write_with_sentences_escapes_spreadsheet_formulas(text_path):
    with get_sentences_path(text_path).open(encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter="\t"))
    assert [len(row) for row in rows] == [8] * 4
    assert not any(field.startswith("=") for row in rows for field in row)


@pytest.mark.parametrize("line_count", [1, 3])
def test_triple_without_sentence_gets_empty_text(text_path, line_count):
    sentences_path = get_sentences_path(text_path)
    sentences_path.write_bytes(
        b"".join(sentences_path.read_bytes().splitlines(keepends=True)[:line_count])
    )
    assert read_by_head(text_path)["=1+1"] == (0, 0, 0, 0, "")


def test_read_sentences_ignores_unknown_triples(text_path):
    text_path.write_text(f"007\t{POSSESSIVE_PATH}\tZürich\t1\n", encoding="utf-8")
    assert read_by_head(text_path) == {"007": TRIPLES[1][4:]}


def test_read_sentences_returns_none_without_file(text_path):
    get_sentences_path(text_path).unlink()
    assert read_sentences(text_path, GRAPH, read_textual_triples(text_path, GRAPH)) is None


@pytest.mark.parametrize("end", ["x", "-1", "9", "16"])
def test_invalid_span_error_reports_line(text_path, end):
    write_with_sentences(text_path, [TRIPLES[0], TRIPLES[2]._replace(tail_end=end)])
    with pytest.raises(InvalidDataError, match=r"text\.sentences\.tsv, line 3: expected"):
        read_by_head(text_path)
