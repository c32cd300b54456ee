import subprocess
import sys

import pytest

from kbtext.align import align_text
from kbtext.errors import InvalidArgumentError, InvalidDataError


@pytest.fixture
def dataset(tmp_path):
    directory = tmp_path / "dataset"
    directory.mkdir()
    (directory / "train.tsv").write_text("Peru\tborders\tChile\nChile\tborders\tBolivia\n")
    (directory / "valid.tsv").write_text("Chile\tborders\tPeru\n")
    (directory / "test.tsv").write_text("Peru\tborders\tBolivia\n")
    return directory


def test_align_text_returns_summary_and_prints_nothing(nlp, dataset, tmp_path, output_path, capsys):
    (tmp_path / "documents").mkdir()
    (tmp_path / "documents/a.txt").write_text("Peru is near Chile. Bolivia is high.")
    (tmp_path / "documents/b.txt").write_text("Peru is near Chile.")
    reports = []
    summary = align_text(
        dataset=dataset,
        documents=str(tmp_path / "documents"),
        out=output_path,
        progress=lambda *report: reports.append(report),
    )
    assert output_path.read_text() == "Peru\t[XXX]:<-nsubj>:is:<prep>:near:<pobj>:[YYY]\tChile\t2\n"
    assert summary.text_path == output_path
    assert summary.sentences_path == tmp_path / "text.sentences.tsv"
    nonzero_counters = {name: count for name, count in summary.counters.items() if count}
    assert nonzero_counters == {"documents": 2, "mentions": 5, "sentences": 2, "textual_triples": 1}
    assert summary.coverage == {"train": 0.5, "valid": 1, "test": 0}
    assert reports == [(0, "aligning"), (0.5, "aligning"), (1, "aligning")]
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one of documents, extracts, spans, warc; got none"),
        ({"documents": "a", "spans": "b"}, "got documents and spans"),
        ({"documents": ["a"]}, r"documents: expected a path; got \['a'\]"),
        ({"spans": "a", "max_arcs": 0}, "max_arcs: .* at least 1; got 0"),
        ({"spans": "a", "max_arcs": 2.5}, "max_arcs: expected an integer"),
        ({"spans": "a", "seed": -1}, "seed: .* at least 0; got -1"),
        ({"spans": "a", "shards": "b"}, "shards: applies only with warc"),
        ({"spans": "a", "out": "."}, "out: expected a file"),
        ({"warc": [], "facc1": "b"}, "warc: expected a path or a non-empty list"),
        ({"warc": "a", "facc1": "b", "min_confidence": float("nan")}, "from 0 to 1; got nan"),
        ({"warc": "a", "facc1": "b", "min_confidence": "0.5"}, "from 0 to 1; got '0.5'"),
    ],
)
def test_align_text_raises_on_invalid_argument(output_path, arguments, message):
    with pytest.raises(InvalidArgumentError, match=message):
        align_text(**{"out": output_path} | arguments)


def test_align_text_raises_on_missing_input(dataset, tmp_path, output_path):
    with pytest.raises(InvalidDataError, match="absent: no such file or directory"):
        align_text(dataset=dataset, documents=tmp_path / "absent", out=output_path)


@pytest.mark.parametrize(
    ("statement", "forbidden_modules"),
    [
        ("from kbtext.align import align_text", {"kbtext.cli", "rich", "spacy", "tensorflow"}),
        ("import kbtext.align.__main__", {"numpy", "pyarrow", "spacy", "tensorflow"}),
    ],
)
def test_import_loads_no_unused_library(statement, forbidden_modules):
    command = [sys.executable, "-c", f"{statement}; import sys; print(*sys.modules)"]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert forbidden_modules.isdisjoint(modules)
