import gzip
import re

import numpy as np
import pytest

from kbtext.data.vectors import read_mean_word_vectors, read_vectors
from kbtext.errors import InvalidDataError

GLOVE = "oslo 1 2\nOslo 3 4\nnew_york 5 6\n. . . 0 0\nold%20town -1 1e1\n"
SPELLINGS = [["q1", "Oslo"], ["q2", "nowhere"], ["q3", "New York"], ["old town"]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE.encode()),
        ("word2vec.vec", f"5 2\n{GLOVE}".replace("\n", " \n").encode()),
        ("windows.txt", f"\ufeff{GLOVE}\n".replace("\n", "\r\n").encode()),
        ("tabs.txt.gz", gzip.compress(re.sub(r" (?=[-\d])", "\t", GLOVE).encode(), mtime=0)),
    ],
)
def test_read_vectors_reads_text_formats(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    ids, values = read_vectors(tmp_path / name, SPELLINGS, "entities")
    assert (ids.tolist(), values.tolist()) == ([0, 2, 3], [[3, 4], [5, 6], [-1, 10]])


@pytest.mark.parametrize("content", ["Apollo 11\t1\t2\n\xa0\t3\t4", "2 2\nApollo 11 1 2\n\xa0 3 4"])
def test_tab_or_header_disambiguates_label_with_spaces(tmp_path, content):
    (tmp_path / "v.txt").write_text(content)
    assert read_vectors(tmp_path / "v.txt", [["Apollo 11"]], "entities").values.tolist() == [[1, 2]]


def test_read_mean_word_vectors_averages_npz_rows(tmp_path):
    np.savez(tmp_path / "v.npz", labels=["new", "york"], vectors=[[1, 2], [3, 6]])
    ids, values = read_mean_word_vectors(tmp_path / "v.npz", ["x", "New_York City"], "entities")
    assert (ids.tolist(), values.tolist()) == ([1], [[2, 4]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a 1 2\noslo 1\n", "line 2: expected a word and 2 numbers"),
        (b"a 1 2\noslo 1 2 3\n", "line 2: expected a word and 2 numbers"),
        (b"a 1 2\noslo 1 nan\n", "line 2: expected finite numbers"),
        (b"a 1 2\noslo 1,5 2\n", "line 2: expected finite numbers"),
        (b"3 2\noslo 1 2\n", "declares 3 vectors; got 1"),
        (b"1 2\noslo \x00\x00\x80\xbf\n", "line 2: expected UTF-8 text"),
        (b"a 1 2\n", "a vector for none of the 4 entities"),
    ],
)
def test_read_vectors_rejects_invalid_file(tmp_path, content, message):
    (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(InvalidDataError, match=message):
        read_vectors(tmp_path / "v.txt", SPELLINGS, "entities")


def test_read_vectors_rejects_pickled_array(tmp_path):
    np.savez(tmp_path / "v.npz", labels=np.array(["Oslo"], object), vectors=[[1.0]])
    with pytest.raises(InvalidDataError, match=r"expected an \.npz file"):
        read_vectors(tmp_path / "v.npz", SPELLINGS, "entities")
