"""The names and contents here are stored formats, so a shard of SHARD_VERSION must stay usable."""

import gzip
import json
import os

from kbtext.align import align_text

PATH = "[XXX]:<conj>:[YYY]"
STORED_COUNTERS = {
    "annotations": ("annotations", 48),
    "  left out: malformed line": ("malformed_lines", 1),
    "  left out: entity not in the dataset": ("unknown_entity", 2),
    "  left out: below --min_confidence": ("low_confidence", 3),
    "  left out: page missing or damaged": ("page_not_found", 4),
    "  left out: unknown encoding": ("unknown_encoding", 5),
    "  left out: offset misses": ("offset_mismatch", 6),
    "  left out: not in the page's text": ("not_in_text", 0),
    "documents": ("documents", 8),
    "mentions": ("mentions", 27),
    "sentences with two entities": ("sentences", 10),
    "  left out: too long": ("long_sentences", 7),
}


def write_placeholder(path):
    """Write an undecodable file. A shard's name depends only on its size and modification time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"x")
    os.utime(path, (1, 1))
    return path


def test_existing_shard_directory_is_resumed(tmp_path, output_path):
    for split in ("train", "valid", "test"):
        (tmp_path / f"{split}.tsv").write_text(f"a\t{split}\tb\n")
    shards = tmp_path / "shards"
    write_placeholder(shards / "a.tgz.41fbebb992bbb2c6/0000wb-00.anns.tsv.gz")
    (shards / "a.tgz.41fbebb992bbb2c6/complete").touch()
    header = {key: count for key, (_, count) in STORED_COUNTERS.items()}
    lines = [header, ["a", PATH, "b", 3, 0, 1, 6, 7, "a and b"]]
    with gzip.open(shards / "0000wb-00.a7fadefc792a8d3f.gz", "wt") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)

    summary = align_text(
        dataset=tmp_path,
        warc=write_placeholder(tmp_path / "0000wb-00.warc"),
        facc1=write_placeholder(tmp_path / "a.tgz"),
        shards=shards,
        out=output_path,
    )
    assert output_path.read_text() == f"a\t{PATH}\tb\t3\n"
    assert summary.counters.items() >= set(STORED_COUNTERS.values())
    assert (shards / "entities.f3775b65697e9111.json").exists()
