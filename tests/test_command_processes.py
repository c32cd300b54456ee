"""Each command in a process of its own, where no other test has imported or configured anything.

`tests/align/` does the same for `align`. Importing TensorFlow is slow, so each test starts it once.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

import kbtext
from tests.reference import enumerate_walks

COMMAND = [sys.executable, "-m", "kbtext"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(kbtext.__file__).parents[1]), prepend=os.pathsep)
    monkeypatch.setenv("COLUMNS", "200")


def run_command(*arguments, status=0):
    command = [*COMMAND, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result.stderr if status else result.stdout


def test_train_warm_starts_from_one_new_fact_under_home(sample_run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("new.csv").write_text("Atlantis,borders,Peru\n")
    flags = ["--scorer", "modele-x", "--epochs", 1, "--learning_rate", 1e-9, "--out", "run"]
    run_command("train", "--dataset", "~/new.csv", "--start_from", sample_run, *flags)
    source, run = kbtext.load(sample_run), kbtext.load("run")
    assert sorted(run.entities) == sorted([*source.entities, "Atlantis"])
    assert len(run.graph.train) == len(source.graph.train) + 1
    for split in ("valid", "test"):
        assert len(run.graph.get_split(split)) == len(source.graph.get_split(split))
    columns = [run.entities.index(label) for label in source.entities]
    actual, expected = (x.score_tails("Peru", "borders") for x in (run, source))
    np.testing.assert_allclose(actual[:, columns], expected, atol=1e-5)


@pytest.mark.slow
def test_tune_resumes_despite_stale_lock_and_inherits_scorer():
    source = shutil.copytree(Path(__file__).parent / "released/fixtures/0.1.0", "release")
    flags = ["--dataset", f"{source}/data", "--start_from", f"{source}/interrupted", "--epochs", 1]
    assert "no trial" in run_command("tune", *flags, "--minutes", 1e-12, status=1)
    Path("search/trials.jsonl.lock").symlink_to("search/trials.jsonl")
    assert "search/recipe.yaml" in run_command("tune", "--resume", "--trials", 1)
    recipe = yaml.safe_load(Path("search/recipe.yaml").read_bytes())
    assert (recipe["scorer"], recipe["dim"]) == ("distmult", 8)
    assert {path.name for path in Path("search").iterdir()} == {"recipe.yaml", "trials.jsonl"}


def test_evaluate_prints_stored_mrr_and_overlap(sample_run):
    output = run_command("evaluate", sample_run)
    metrics = json.loads((sample_run / "metrics.json").read_text())["test"]
    assert f"{metrics['entity']['filtered']['micro']['mrr']:.4f}" in output
    template = "Overlap with train: {repeated} repeated, {mirrored} mirrored, {linked} linked"
    assert template.format_map(metrics["overlap"]["train"]) in output
    assert "MRR {mrr:.4f} on {triples} triples".format_map(metrics["without_mirrors"]) in output


def test_predict_exits_silently_when_reader_closes_the_pipe(sample_run):
    Path("queries.csv").write_text("Peru,borders,?\n" * 1000)
    command = [*COMMAND, "predict", sample_run, "--queries", "queries.csv", "--tsv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        lines = [process.stdout.readline().decode().split("\t") for _ in range(2)]
        process.stdout.close()
        errors = process.stderr.read().decode()
    run = kbtext.load(sample_run)
    expected = run.entities[run.score_tails("Peru", "borders").argmax()]
    assert dict(zip(*lines, strict=True))["tail"] == expected
    assert process.returncode == 128 + signal.SIGPIPE
    assert not re.search("error|Broken pipe", errors)


def test_rules_prints_support_that_enumeration_confirms(sample_run):
    flags = ["--method", "counting", "--lengths", 2, "--top_k", 1, "--json"]
    [rule] = json.loads(run_command("rules", sample_run, *flags))
    graph = kbtext.load(sample_run).graph
    path = [2 * graph.relations.index(label) + (a > b) for a, label, b in rule["body"]]
    pairs = {(walk[0], walk[-1]) for walk in enumerate_walks(graph.train, path)}
    facts = {(h, t) for h, r, t in graph.train.tolist() if graph.relations[r] == rule["head"][1]}
    assert rule["support"] == len(pairs & facts)


@pytest.mark.slow
def test_report_writes_page(sample_run):
    run_command("report", sample_run, "--out", "page.html")
    assert "born_in" in Path("page.html").read_text(encoding="utf-8")


def test_export_deletes_temporary_directory_of_killed_export(sample_run):
    arguments = [str(sample_run), "--out", "export", "--format", "numpy"]
    code = "import os, numpy, kbtext.export; numpy.savez = lambda *_, **__: os.kill(os.getpid(), 9)"
    result = subprocess.run([sys.executable, "-c", f"{code}; kbtext.export.main({arguments})"])
    assert (result.returncode, len(list(Path("export").iterdir()))) == (-9, 1)
    run_command("export", *arguments, "--format", "saved_model")
    assert {path.name for path in Path("export").iterdir()} == {"embeddings.npz", "saved_model"}
    with np.load("export/embeddings.npz") as arrays:
        assert arrays["entities"].tolist() == kbtext.load(sample_run).entities


@pytest.mark.slow
def test_extract_succeeds_after_the_resume_that_it_advises(sample_run):
    shutil.copytree(sample_run, "RUN")
    error = run_command("extract", "RUN", "--curve", "test", status=1)
    advice = error.partition("kbtext ")[2].split()
    assert "--resume" in advice
    run_command(*advice)
    rows = json.loads(run_command("extract", "RUN", "--curve", "test", "--json"))
    assert {row["by"] for row in rows} == {"text", "text and KB"}


def test_extract_advises_new_run_if_there_is_no_text():
    run = Path(__file__).parent / "released/fixtures/0.1.0/thesis"
    error = run_command("extract", run, "--curve", "test", status=1)
    assert "train a new run" in error
    assert "resume" not in error
