import pandas as pd
import pytest

from kbtext.cli.output import write_columns
from kbtext.data.facts import read_triples
from kbtext.data.queries import convert_data_frame, read_queries, read_triples_to_score
from kbtext.data.tables.options import ReadOptions
from kbtext.errors import InvalidDataError


@pytest.fixture
def path(tmp_path):
    return tmp_path / "queries.txt"


@pytest.mark.parametrize("delimiter", "\t,;")
def test_read_queries_preserves_order_duplicates_and_line_numbers(path, delimiter):
    path.write_text("NA|r|\n\n?|r|007\nNA|r| ? \n7||1e3\n|r|007".replace("|", delimiter))
    rows = read_queries(path)
    tail_query, head_query = ("NA", "r", None), (None, "r", "007")
    assert rows.triples == [tail_query, head_query, tail_query, ("7", None, "1e3"), head_query]
    assert rows.lines == [1, 3, 4, 5, 6]


def test_read_queries_allows_empty_first_column_with_header(path):
    path.write_text("Queries\ntail,head,relation\n,a,r\n,b,r\n")
    assert read_queries(path).triples == [("a", "r", None), ("b", "r", None)]


@pytest.mark.parametrize(("row", "target_count"), [("a,r,b", 0), ("a,?,", 2), ("?,?,?", 3)])
def test_read_queries_requires_exactly_one_target(path, row, target_count):
    path.write_text(f"a,r,?\n{row}\n")
    with pytest.raises(InvalidDataError, match=rf"queries\.txt, line 2: .* got {target_count}"):
        read_queries(path)


def test_read_triples_to_score_preserves_duplicates(path):
    path.write_text("head,relation,tail\nb,r,a\nnull,r,nan\n,,\nb,r,a\n")
    rows = read_triples_to_score(path)
    assert rows.triples == [("b", "r", "a"), ("null", "r", "nan"), ("b", "r", "a")]
    assert rows.lines == [2, 3, 5]


@pytest.mark.parametrize("label", ["=1+1", "-ism", "@home", "+a", "-5", "'=a", "''-b", "'t", '"a"'])
def test_tsv_output_reads_back(path, label, capsys):
    write_columns({"head": [label], "relation": [label], "tail": ["?"], "score": [0.5]}, "tsv")
    path.write_text(capsys.readouterr().out)
    assert read_queries(path).triples == [(label, label, None)]
    assert read_triples_to_score(path).triples == [(label, label, "?")]
    assert read_triples(path)["head"].to_pylist() == [label]


def test_read_queries_applies_options(path):
    path.write_text("b:a:c\né::r\n", "cp1252")
    assert read_queries(path, ReadOptions("a,c,b", ":", "cp1252")).triples == [(None, "r", "é")]


def test_convert_data_frame_finds_columns_and_targets():
    frame = pd.DataFrame({"tail": [None, "b"], "head": [7, "?"], "relation": ["r", "r"]})
    assert convert_data_frame(frame, is_query=True) == [("7", "r", None), (None, "r", "b")]
    assert convert_data_frame(frame[1:], is_query=False) == [("?", "r", "b")]
