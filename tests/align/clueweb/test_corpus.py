import gzip
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster

from kbtext.align.__main__ import main
from kbtext.align.clueweb import corpus
from kbtext.data.datasets import SAMPLE, load_dataset
from kbtext.data.sentences import get_sentences_path
from kbtext.data.side_files import read_entity_texts
from tools.benchmark.synthetic_corpus import build_sentence_pool, write_synthetic_corpus

FILE_COUNT = 3


def run_align(warc, output_path, *flags, facc1=None):
    inputs = ["--warc", warc, "--facc1", facc1 or warc]
    main(list(map(str, [*inputs, "--out", output_path, *flags])))
    return output_path.read_bytes(), get_sentences_path(output_path).read_bytes()


def parse_counts(text):
    rows = (line.rsplit(b"\t", 1) for line in text.splitlines())
    return Counter({triple: int(count) for triple, count in rows})


def list_shards(output_path):
    return sorted(output_path.with_name(f"{output_path.name}.shards").glob("0000*.gz"))


@pytest.fixture(scope="module")
def corpus_directory(nlp, tmp_path_factory):
    directory = tmp_path_factory.mktemp("corpus")
    pool = build_sentence_pool(load_dataset(None), read_entity_texts(SAMPLE / "extracts.tsv"))
    write_synthetic_corpus(pool, directory, file_count=FILE_COUNT, pages_per_file=15)
    return directory


@pytest.fixture(scope="module")
def first_run(corpus_directory, tmp_path_factory):
    output_path = tmp_path_factory.mktemp("first") / "text.tsv"
    return output_path, run_align(corpus_directory, output_path, "--workers", 1)


@pytest.fixture
def resumable_output(first_run, output_path):
    """An output path whose shard directory is complete."""
    shutil.copytree(f"{first_run[0]}.shards", f"{output_path}.shards")
    return output_path


def test_counts_are_sums_over_warc_files(corpus_directory, first_run, resumable_output):
    parts = [
        run_align(warc, resumable_output, "--overwrite", facc1=corpus_directory)[0]
        for warc in corpus_directory.glob("*.warc.gz")
    ]
    total_counts = parse_counts(first_run[1][0])
    assert total_counts == sum(map(parse_counts, parts), Counter())
    assert len(total_counts) < sum(len(parse_counts(part)) for part in parts)


def test_rerun_creates_only_missing_shards(corpus_directory, first_run, resumable_output):
    deleted_shard, *other_shards = list_shards(resumable_output)
    deleted_shard.unlink()
    inodes = [shard.stat().st_ino for shard in other_shards]
    assert run_align(corpus_directory, resumable_output) == first_run[1]
    assert [shard.stat().st_ino for shard in other_shards] == inodes


@pytest.mark.parametrize("fraction", [0, 0.02, 0.9])
def test_truncated_shard_error_names_file(corpus_directory, resumable_output, capsys, fraction):
    shard = list_shards(resumable_output)[0]
    os.truncate(shard, int(fraction * shard.stat().st_size))
    with pytest.raises(SystemExit, match="1"):
        run_align(corpus_directory, resumable_output)
    assert f"error: {shard} is corrupt or truncated" in capsys.readouterr().err
    assert not resumable_output.exists()


def test_truncated_warc_error_from_worker_names_file(
    corpus_directory, output_path, tmp_path, capsys
):
    truncated_warc = tmp_path / "0000wb-00.warc.gz"
    truncated_warc.write_bytes((corpus_directory / truncated_warc.name).read_bytes()[:-100])
    shutil.copy(corpus_directory / "0000wb-01.warc.gz", tmp_path)
    with pytest.raises(SystemExit, match="1"):
        run_align(tmp_path, output_path, "--workers", 2, facc1=corpus_directory)
    assert f"error: {truncated_warc} is corrupt or truncated" in capsys.readouterr().err
    assert not output_path.exists()


def test_missing_pages_are_reported_on_every_run(corpus_directory, output_path, tmp_path, capsys):
    warc = tmp_path / "0000wb-00.warc.gz"
    content = gzip.decompress((corpus_directory / warc.name).read_bytes())
    warc.write_bytes(gzip.compress(content.replace(b"WARC-TREC-ID: ", b"WARC-TREC-ID: x", 2)))
    for _ in range(2):
        run_align(warc, output_path, "--overwrite", facc1=corpus_directory)
        assert f"warning: {warc}: skipped" in capsys.readouterr().err


def test_changed_options_reuse_no_shard(corpus_directory, resumable_output):
    warc = corpus_directory / "0000wb-00.warc.gz"
    text, _ = run_align(warc, resumable_output, "--max_arcs", 2, facc1=corpus_directory)
    assert max(line.count(b":<") for line in text.splitlines()) == 2


def test_output_is_independent_of_workers_archives_and_merge_passes(
    corpus_directory, first_run, output_path, tmp_path, monkeypatch
):
    with tarfile.open(tmp_path / "ClueWeb12_00.tgz", "w:gz") as archive:
        for file in corpus_directory.glob("*.tsv"):
            archive.add(file, f"ClueWeb12_00/0000wb/{file.name}")
    monkeypatch.setattr(corpus, "MERGE_FAN_IN", 2)
    assert run_align(corpus_directory, output_path, "--workers", 2, facc1=tmp_path) == first_run[1]
    assert (
        run_align(corpus_directory, output_path, "--workers", 1, "--overwrite", facc1=tmp_path)
        == first_run[1]
    )


@pytest.mark.slow
def test_cluster_recovers_from_killed_worker(corpus_directory, first_run, output_path, tmp_path):
    loopback = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        scheduler_kwargs={"dashboard": False},
        local_directory=tmp_path,
        **loopback,
    )
    with cluster, Client(cluster) as client, ThreadPoolExecutor() as executor:
        process_ids = client.run(os.getpid)
        # In this process, the command could rely on `client` as Dask's default client.
        command = [sys.executable, "-m", "kbtext.align", "--scheduler", cluster.scheduler_address]
        command += ["--warc", corpus_directory, "--facc1", corpus_directory, "--out", output_path]
        future = executor.submit(subprocess.run, command, check=True, timeout=180)
        while not (busy_workers := [name for name, tasks in client.processing().items() if tasks]):
            assert not future.done()
            time.sleep(0.05)
        os.kill(process_ids[busy_workers[0]], signal.SIGKILL)
        assert len(list_shards(output_path)) < FILE_COUNT
        future.result()
    assert (output_path.read_bytes(), get_sentences_path(output_path).read_bytes()) == first_run[1]


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        (0, "elsewhere", "not in the WARC files"),
        (3, "0", "not at their offsets"),
        (4, "x", "eight tab-separated columns"),
        (5, "0.1", "reaches --min_confidence"),
        (7, "/m/0", "no annotation names an entity of the dataset"),
    ],
)
def test_mismatched_annotations_report_cause(
    corpus_directory, output_path, tmp_path, capsys, column, value, cause
):
    rows = [
        line.split("\t")
        for line in (corpus_directory / "0000wb-00.anns.tsv").read_text().splitlines()
    ]
    lines = ("\t".join([*row[:column], value, *row[column + 1 :]]) for row in rows)
    (tmp_path / "0000wb-00.anns.tsv").write_text("\n".join(lines))
    with pytest.raises(SystemExit, match="1"):
        run_align(corpus_directory, output_path, facc1=tmp_path)
    assert cause in capsys.readouterr().err
    assert not output_path.exists()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("en0000/00.anns.tsv", "first annotations are en0000-00"),
        ("truncated.tgz", "truncated.tgz is corrupt"),
        ("notes.txt", "found none"),
    ],
)
def test_unpaired_annotations_report_cause(
    corpus_directory, output_path, tmp_path, capsys, name, cause
):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("x")
    with pytest.raises(SystemExit, match="1"):
        run_align(corpus_directory, output_path, facc1=tmp_path)
    assert cause in capsys.readouterr().err
