import gzip
import hashlib
import subprocess
import sys

import numpy as np
import pytest

from kbtext.data.datasets import MANIFESTS_PATH, SAMPLE_TEXT, find_dataset_directory, load_dataset
from kbtext.data.download import read_manifests
from kbtext.data.textual import read_textual_triples
from kbtext.errors import InvalidDataError

TRAIN = 'NA\tr\tnull\nnan\tr\t007\n7\ts\t1e3\n"Weird Al\ts\tZürich\n'


@pytest.fixture
def directory(tmp_path):
    directory = tmp_path / "Tiny"
    directory.mkdir()
    (directory / "train.txt.gz").write_bytes(gzip.compress(TRAIN.encode()))
    (directory / "valid.csv").write_text("new,unseen,7\n")
    (directory / "test").write_text("007\tr\tNA\n")
    return directory


def decode_triples(graph, split):
    return [(graph.entities[h], graph.relations[r], graph.entities[t]) for h, r, t in split]


def test_load_dataset_preserves_labels(directory, caplog):
    graph = load_dataset(str(directory))
    assert decode_triples(graph, graph.train) == [
        tuple(row.split("\t")) for row in TRAIN.splitlines()
    ]
    assert decode_triples(graph, graph.valid) == [("new", "unseen", "7")]
    assert decode_triples(graph, graph.test) == [("007", "r", "NA")]
    assert graph.train.dtype == np.int32
    assert "WARNING" not in caplog.text


def test_held_out_labels_get_highest_ids_without_changing_others(directory):
    graph = load_dataset(str(directory))
    assert (graph.trained_entity_count, graph.entities[8:]) == (8, ["new"])
    assert (graph.trained_relation_count, graph.relations[2:]) == (2, ["unseen"])
    (directory / "valid.csv").write_text("1e3,a,0\n")
    assert load_dataset(str(directory)).entities[:8] == graph.entities[:8]


def test_load_dataset_reads_names_from_side_files(directory):
    (directory / "names.tsv").write_text("007\tBond\n007\tJames\nunknown\tNobody\n")
    (directory / "relation_names.tsv").write_text("r\tknows\tis acquainted with\n")
    graph = load_dataset(str(directory))
    assert (graph.entity_names, graph.relation_names) == ({"007": "Bond"}, {"r": "knows"})


def test_load_dataset_reads_types_from_side_file(directory):
    assert load_dataset(str(directory)).entity_types == {}
    (directory / "types.csv").write_text("entity,type\n007,spy\n7,number\n007,5\n007,spy\nx,y\n")
    assert load_dataset(str(directory)).entity_types == {"007": ["spy", "5"], "7": ["number"]}


def test_load_dataset_keeps_duplicates_and_warns_once(directory, caplog):
    (directory / "test").write_text("NA\tr\tnull\nNA\tr\tnull\nnew\tunseen\t7\n")
    assert len(load_dataset(str(directory)).test) == 3
    (warning,) = (record.message for record in caplog.records if record.levelname == "WARNING")
    assert "1 repeated within test; 2 of test also in train; 1 of test also in valid" in warning


def test_load_dataset_warns_about_unrecognized_header(tmp_path, caplog):
    for name in ("train", "valid", "test"):
        (tmp_path / name).write_text(f"Person,Link,Place\n{name},r,b\n")
    load_dataset(str(tmp_path))
    assert "(Person, Link, Place) was read as a triple" in caplog.text


@pytest.mark.parametrize(
    ("modify_directory", "message"),
    [
        (lambda directory: (directory / "test").unlink(), "no test file"),
        (lambda directory: (directory / "test").write_text("\n"), "test: expected at least one"),
        (lambda directory: (directory / "test.tsv").touch(), "got test and test.tsv"),
    ],
)
def test_load_dataset_requires_one_non_empty_file_per_split(directory, modify_directory, message):
    modify_directory(directory)
    with pytest.raises(InvalidDataError, match=message):
        load_dataset(str(directory))


def test_find_dataset_directory_ignores_case(directory, monkeypatch):
    monkeypatch.setenv("KBTEXT_DATA", str(directory.parent))
    assert find_dataset_directory("tINY") == directory


def test_load_dataset_suggests_close_names():
    with pytest.raises(InvalidDataError, match="Did you mean FB15k-237"):
        load_dataset("fb15k237")


def test_fb15k_401_rejects_mismatched_sources(directory, monkeypatch):
    monkeypatch.setenv("KBTEXT_DATA", str(directory.parent))
    for name in ("FB15k", "FB15k-237"):
        (directory.parent / name).symlink_to(directory)
    with pytest.raises(InvalidDataError, match="has 401 relations"):
        load_dataset("FB15k-401")


def test_sample_dataset_and_text_load():
    assert len(read_textual_triples(SAMPLE_TEXT, load_dataset(None)))


def test_import_does_not_load_slow_dependencies():
    code = (
        "import sys, kbtext.data.datasets, kbtext.data.textual;"
        "assert not {'tensorflow', 'spacy', 'pooch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("name", "expected_sizes"),
    [
        ("FB15k", (14_951, 1_345, 483_142, 50_000, 59_071)),
        ("FB15k-237", (14_541, 237, 272_115, 17_535, 20_466)),
        ("WN18", (40_943, 18, 141_442, 5_000, 5_000)),
        ("WN18RR", (40_943, 11, 86_835, 3_034, 3_134)),
        ("CoDEx-S", (2_034, 42, 32_888, 1_827, 1_828)),
        ("UMLS", (135, 46, 5_216, 652, 661)),
    ],
)
def test_benchmark_has_published_size(data_directory, name, expected_sizes):
    graph = load_dataset(str(data_directory / name))
    parts = graph.entities, graph.relations, graph.train, graph.valid, graph.test
    assert tuple(map(len, parts)) == expected_sizes


def test_fb15k_401_has_published_size(data_directory):
    if not all((data_directory / name).is_dir() for name in ("FB15k", "FB15k-237")):
        pytest.skip("FB15k or FB15k-237 is not in KBTEXT_DATA")
    graph = load_dataset("fb15k-401")
    assert len(graph.relations) == 401
    assert len(graph.train) + len(graph.valid) + len(graph.test) == 560_209


@pytest.mark.parametrize(
    "manifest", read_manifests(MANIFESTS_PATH), ids=lambda manifest: manifest.name
)
def test_manifest_checksums_match_benchmark_files(data_directory, manifest):
    for name, checksum in manifest.sha256.items():
        content = gzip.decompress((data_directory / manifest.name / f"{name}.gz").read_bytes())
        variants = content, content.replace(b"\n", b"\r\n")
        assert checksum in {hashlib.sha256(variant).hexdigest() for variant in variants}
