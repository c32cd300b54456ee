import csv
import io

from kbtext.cli import output


def test_write_columns_tsv_round_trips_special_characters(capsys):
    labels = ["plain", 'a "quote"', "a\ttab", "two\nlines", "a\rreturn", "", None] * 300
    output.write_columns({"label": labels, "score": [0.5] * len(labels)}, "tsv")
    rows = csv.reader(io.StringIO(capsys.readouterr().out, newline=""), delimiter="\t")
    assert list(rows) == [["label", "score"], *([label or "", "0.5"] for label in labels)]
