"""Documented commands and flags."""

import json
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import kbtext
from tests.released.scenarios import (
    FIXTURES,
    HEAD,
    RELATION,
    SENTENCE,
    TAIL,
    assert_close,
    omit_classification,
    read_json,
)

_ROOT = Path(kbtext.__file__).parents[1]
_SETTINGS = " ".join(read_json(FIXTURES / "0.1.0/full/run.json")["settings"])
FLAGS = {
    "train": f"config out resume overwrite {_SETTINGS}",
    "tune": f"config out resume minutes trials {_SETTINGS}",
    "evaluate": "split types only by_relation paths json",
    "predict": "head relation tail queries triples discover path nearest top_k new_only explain "
    "tsv json",
    "rules": "relation lengths method nearest min_support min_confidence top_k json",
    "report": "out split overwrite",
    "export": "out format overwrite",
    "align": "dataset seed out overwrite spacy_model max_arcs documents extracts spans warc facc1 "
    "min_confidence shards workers scheduler",
    "extract": "sentence head tail with_kb curve tsv json",
}


def list_flags(*arguments):
    """Return the flags that `python ARGUMENTS --help` prints in a subprocess."""
    environment = os.environ | {"PYTHONPATH": str(_ROOT), "NO_COLOR": "1"}
    command = [sys.executable, "-P", *arguments, "--help"]
    output = subprocess.check_output(command, env=environment, text=True, timeout=120)
    return set(re.findall(r"^  (?:-\w, )?--(\w+)", output, re.MULTILINE))


@pytest.mark.parametrize("command", FLAGS)
def test_module_lists_documented_flags(command):
    assert list_flags("-m", f"kbtext.{command}") >= set(FLAGS[command].split())


def test_align_clueweb_script_lists_documented_flags():
    assert list_flags(_ROOT / "tools/align_clueweb.py") >= set(FLAGS["align"].split())


@pytest.fixture
def run_command(release_directory, monkeypatch, capsys):
    """Run `kbtext ARGUMENTS` and return its stdout, in this process to import TensorFlow once."""

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["kbtext", *shlex.split(arguments)])
        try:
            runpy.run_path(str(_ROOT / "kbtext/__main__.py"), run_name="__main__")
        except SystemExit as system_exit:
            assert not system_exit.code, capsys.readouterr().err
        return capsys.readouterr().out

    return run


def test_train_and_tune_resume(run_command):
    assert "MRR" in run_command("train --out none --resume --evidence nodes")
    assert kbtext.load("none").settings.evidence == "nodes"
    assert "search/recipe.yaml" in run_command("tune --out search --resume --minutes 1 --trials 2")


def test_evaluate_prints_stored_metrics(run_command, expected):
    metrics = expected["thesis"]["collect_metrics"]
    for flags, key in [("--split valid", "valid"), ("--only tails --types train", "tails")]:
        actual = json.loads(run_command(f"evaluate thesis {flags} --json"))
        assert_close(omit_classification(actual), metrics[key])
    assert RELATION in run_command("evaluate thesis --by_relation")


@pytest.mark.usefixtures("probability_models")
def test_predict_prints_stored_answers(run_command, expected):
    Path("queries.csv").write_text(f"{HEAD},{RELATION},?\n")
    Path("triples.csv").write_text(f"{HEAD},{RELATION},{TAIL}\n")
    results = expected["thesis"]
    predictions = results["collect_predictions"]
    for flags, expected_rows in [
        (f"--head {HEAD} --relation {RELATION}", predictions["tails"]),
        (f"--head {HEAD} --relation {RELATION} --tail {TAIL}", predictions["triples"][:1]),
        ("--triples triples.csv", predictions["triples"][:1]),
        ("--queries queries.csv --new_only", predictions["query_0"]),
        (f"--head {HEAD} --path born_in,city_in", results["collect_path_queries"][0]),
    ]:
        actual_rows = json.loads(run_command(f"predict thesis {flags} --top_k 3 --json"))
        fields = ("head", "relation", "tail", "score", "known")
        assert_close(
            [[row[field] for field in fields] for row in actual_rows],
            [[row[field] for field in fields] for row in expected_rows],
        )
    rows = json.loads(run_command(f"predict thesis --nearest {HEAD} --top_k 3 --json"))
    assert_close([[row["entity"], row["similarity"]] for row in rows], results["collect_nearest"])


@pytest.mark.usefixtures("probability_models")
def test_predict_prints_released_columns(run_command):
    columns = {"head", "head_name", "relation", "relation_name", "tail", "tail_name"}
    columns |= {"score", "probability", "known", "reasons"}
    output = run_command("predict full --discover --explain --tsv")
    assert set(output.splitlines()[0].split("\t")) >= columns

    Path("triples.csv").write_text(f"{HEAD},{RELATION},{TAIL}\n")
    [row] = json.loads(run_command("predict full --triples triples.csv --explain --json"))
    assert row.keys() >= columns | {"line", "problem"}
    assert {frozenset(reason) for reason in row["reasons"]} == {
        frozenset({"formula", "body", "head", "support", "confidence", "facts"}),
        frozenset({"path", "sentence", "states_it"}),
    }


def test_rules_prints_stored_rules(run_command, expected):
    flags = "--lengths 2 --method embeddings --nearest 10 --min_support 2 --min_confidence 0.2"
    actual = json.loads(run_command(f"rules thesis --relation {RELATION} {flags} --json"))
    assert_close(actual, expected["thesis"]["collect_embedding_rules"])


@pytest.mark.usefixtures("probability_models")
def test_export_and_report_write_default_paths(run_command):
    run_command("export thesis --format numpy --overwrite")
    run_command("report thesis none --split valid --overwrite")
    assert Path("thesis/export/embeddings.npz").is_file()
    assert Path("comparison.html").is_file()


def test_extract_prints_curves(run_command):
    assert run_command("extract full --curve test --tsv").startswith("by\trecall\tprecision\n")


def test_extract_with_kb_adds_one_to_three_relations(run_command, expected):
    pytest.importorskip("en_core_web_sm")
    flags = f"--sentence '{SENTENCE}' --head {HEAD} --tail London --with_kb --json"
    text_scores = dict(expected["full"]["collect_extraction"])
    rows = json.loads(run_command(f"extract full {flags}"))
    increments = sorted(row["score"] - text_scores[row["relation"]] for row in rows)
    assert_close(increments, [0.0, 0.0, 0.0, 1.0, 1.0, 1.0])


def test_align_writes_textual_triples_and_sentences(run_command):
    pytest.importorskip("en_core_web_sm")
    Path("document.txt").write_text(SENTENCE)
    run_command("align --dataset data --documents document.txt --out text.tsv")
    path = "[XXX]:<-nsubjpass>:born:<prep>:in:<pobj>:[YYY]"
    assert Path("text.tsv").read_text() == f"{HEAD}\t{path}\tLondon\t1\n"
    assert Path("text.sentences.tsv").read_text().splitlines() == [
        "head\tpath\ttail\thead_start\thead_end\ttail_start\ttail_end\tsentence",
        f"{HEAD}\t{path}\tLondon\t0\t11\t24\t30\t{SENTENCE}",
    ]
