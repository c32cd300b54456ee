"""A file past a limit is rejected quickly, in a process with 2 GB of address space."""

import gzip
import lzma
import os
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.data.tables.ods import format_row, write_ods

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_AS is enforced on Linux")

CODE = """
import pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
from kbtext.data.facts import read_triples
from kbtext.errors import InvalidDataError
try:
    print(len(read_triples(pathlib.Path(sys.argv[1]))), "rows")
except InvalidDataError as error:
    print(error)
"""
# Each thread and each allocator arena reserves address space that is never used.
ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def read_with_limits(path):
    command = [sys.executable, "-c", CODE, path]
    return subprocess.check_output(command, text=True, env=os.environ | ENVIRONMENT)


@pytest.mark.parametrize(
    ("name", "line", "module"),
    [
        ("facts.tsv.gz", b"\n", gzip),
        ("facts.csv.gz", b",,\n", gzip),
        ("facts.tsv.xz", b"a\tr\tb\n", lzma),
        ("facts.jsonl.gz", b"\n", gzip),
        ("facts.jsonl.gz", b'{"head": "a", "relation": "r", "tail": "b"}\n', gzip),
        ("facts.jsonl.gz", b"[1,2,3]\n", gzip),
        ("facts.nt.gz", b"# comment\n", gzip),
    ],
)
def test_inflation_is_limited(tmp_path, name, line, module):
    (tmp_path / name).write_bytes(module.compress(line * (2**22 // len(line))) * 1000)
    assert "exceeds the inflation limit" in read_with_limits(tmp_path / name)


@pytest.mark.parametrize("name", ["facts.zip", "facts.xlsx"])
def test_archive_inflation_is_limited(tmp_path, name):
    with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("facts.tsv", b"\n" * 2**26)
    assert "exceeds the inflation limit" in read_with_limits(tmp_path / name)


@pytest.mark.parametrize(("label_length", "row_count"), [(1, 10**7), (2**20, 10**4)])
def test_parquet_inflation_is_limited(tmp_path, label_length, row_count):
    labels = pa.DictionaryArray.from_arrays(np.zeros(row_count, np.int8), ["a" * label_length])
    parquet.write_table(pa.table([labels] * 3, list("spo")), tmp_path / "facts.parquet")
    assert "exceeds the inflation limit" in read_with_limits(tmp_path / "facts.parquet")


def test_sheet_extent_is_limited(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1000000"] = "a"
    workbook.save(tmp_path / "facts.xlsx")
    assert "exceeds the limit of 20,000,000 cells" in read_with_limits(tmp_path / "facts.xlsx")


def test_ods_sheet_extent_is_limited(tmp_path):
    rows = [format_row(["a"]), format_row([], repeat_count=50_000)]
    path = write_ods(tmp_path / "facts.ods", [*rows, format_row(["a"], first_column=999)])
    assert "a sheet spans 50,002 rows and 1,000 columns" in read_with_limits(path)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([(b"a\tr\tb\n", 1), (b"a", 2**25)], "line 2: exceeds the row limit of 16 MB"),
        ([(b'a,r,b\nc,r,"', 1), (b"a\n", 2**24)], "line 2: a field starts with a quote"),
        ([(b"a\t", 20_000)], "exceeds the limit of 16,384 columns"),
        ([(b"a\tr\tb\n", 2), (b"\n", 2 * 10**8), (b"c\tr\td\n", 1)], "3 rows"),
    ],
)
def test_rows_are_limited_and_blank_lines_take_no_memory(tmp_path, parts, expected):
    (path := tmp_path / "facts.txt").write_bytes(b"".join(text * count for text, count in parts))
    assert expected in read_with_limits(path)
    path.unlink()


def test_file_size_is_limited(tmp_path):
    (path := tmp_path / "facts.tsv").touch()
    os.truncate(path, 2**34 + 1)  # A sparse file takes no space.
    assert "exceeds the size limit of 16 GB" in read_with_limits(path)
    path.unlink()
