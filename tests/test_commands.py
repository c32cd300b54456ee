import csv
import inspect
import json
import re
import subprocess
import sys
import typing
from dataclasses import replace

import pytest

import kbtext
from kbtext import evaluate, predict, train, tune
from kbtext.config import SETTING_GROUPS
from kbtext.exports.formats import export
from kbtext.reports.page import write_report
from kbtext.tuning import search
from tests.reference import create_random_graph, write_graph


def run_python(code, cwd=None):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=cwd)


def test_train_learns_sample_without_spacy_and_prints_summary(tmp_path):
    code = "import sys; sys.modules['spacy'] = None; from kbtext.train import main; "
    result = run_python(code + "main(['--text_weight', '0.3'])", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    for part in ("predictions", "model-written demonstration"):
        assert part in result.stdout
    metrics = json.loads((tmp_path / "runs/sample-complex-1/metrics.json").read_text())
    assert metrics["valid"]["entity"]["filtered"]["micro"]["mrr"] > 0.5
    entity_metrics = metrics["test"]["entity"]["filtered"]["micro"]
    metrics_line, epoch_line, directory_line, command_line = result.stdout.splitlines()[-4:]
    template = "MRR {mrr:.4f}, Hits@1 {hits@1:.3f}, Hits@10 {hits@10:.3f}"
    assert metrics_line.endswith(template.format_map(entity_metrics))
    history = kbtext.load(tmp_path / "runs/sample-complex-1").history
    best_epoch = max((x for x in history if x.valid), key=lambda epoch: epoch.valid["mrr"])
    assert epoch_line == f"Selected epoch: {best_epoch.number} of {len(history)}"
    assert directory_line == "Run directory: runs/sample-complex-1"
    assert command_line.endswith("kbtext evaluate runs/sample-complex-1")


def test_evaluate_prints_stored_metrics(sample_run, capsys):
    stored = json.loads((sample_run / "metrics.json").read_text())["valid"]
    evaluate.main([str(sample_run), "--split", "valid", "--json"])
    assert json.loads(capsys.readouterr().out) == stored
    evaluate.main([str(sample_run), "--split", "valid", "--by_relation"])
    table = capsys.readouterr().out
    assert f"{stored['relation']['raw']['macro']['mrr']:.4f}" in table
    assert "born_in" in table
    assert "no mention" in table


def test_predict_prints_top_k_heads_as_json(sample_run, capsys):
    predict.main(
        [str(sample_run), "--relation", "borders", "--tail", "Peru", "--top_k", "3", "--json"]
    )
    rows = json.loads(capsys.readouterr().out)
    assert [(row["relation"], row["tail"]) for row in rows] == [("borders", "Peru")] * 3


def test_predict_triples_prints_row_per_triple_and_escapes_formulas(sample_run, tmp_path, capsys):
    rows = "Peru;borders;Chile\n=1+1;borders;Chile\n\nPeru;borders;Chile\n"
    (tmp_path / "triples.csv").write_text(rows)
    predict.main([str(sample_run), "--triples", str(tmp_path / "triples.csv"), "--tsv"])
    printed = list(csv.DictReader(capsys.readouterr().out.splitlines(), delimiter="\t"))
    assert [(row["line"], row["head"]) for row in printed] == [
        ("1", "Peru"),
        ("2", "'=1+1"),
        ("4", "Peru"),
    ]
    assert [bool(row["score"]) for row in printed] == [True, False, True]
    assert printed[1]["problem"] == "unknown head"


def test_labels_are_not_parsed_as_markup(tmp_path, capsys):
    graph = replace(create_random_graph(), relations=["[/red]", "[bold]x", ":smile:", "r"])
    dataset, out = write_graph(graph, tmp_path / "data"), str(tmp_path / "run")
    flags = ["--scorer", "modele-x", "--epochs", "1", "--reciprocal", "false"]
    train.main(["--dataset", str(dataset), "--out", out, *flags])
    predict.main([out, "--head", "e1", "--tail", "e2"])
    printed = capsys.readouterr().out
    assert all(label in printed for label in graph.relations[:3])


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--help", 0, "predict"),
        ("train --help", 0, "--text_mix"),
        ("train --dim 0", 1, "error: dim: expected greater"),
        ("train --dims 3", 2, "unrecognized arguments"),
        ("extract --help", 0, "--sentence"),
        ("train --resume", 1, "needs --out"),
        ("train --dataset data", 1, "line 2"),
        ("evaluate nowhere", 1, "not a run directory"),
        ("predict {run} --head Frannce --relation borders", 1, "close matches"),
    ],
)
def test_help_and_errors_come_before_tensorflow(arguments, status, message, sample_run, tmp_path):
    (write_graph(create_random_graph(), tmp_path / "data") / "valid.tsv").write_text(
        "a\tb\tc\na\tb\n"
    )
    argv = ["kbtext", *arguments.format(run=sample_run).split()]
    code = f"import sys; sys.modules['tensorflow'] = None; sys.argv = {argv}; "
    result = run_python(code + "from kbtext.__main__ import main; main()", cwd=tmp_path)
    assert result.returncode == status
    assert message in result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("train --help", 0),
        ("train --dim 0", 1),
        ("train --dim 0 --out run", 1),
        ("tune --help", 0),
        ("serve --help", 0),
        ("tune --dim 0", 1),
        *((f"{name} --help", 0) for name in ("evaluate", "predict", "rules", "report", "export")),
    ],
)
def test_help_and_invalid_settings_do_not_import_numpy(arguments, status, tmp_path):
    code = f"import sys; sys.modules['numpy'] = None; sys.argv = {['kbtext', *arguments.split()]}; "
    result = run_python(code + "from kbtext.__main__ import main; main()", cwd=tmp_path)
    assert result.returncode == status
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("command", "command_flags"),
    [(train, "config out resume overwrite documents"), (tune, "config out minutes trials resume")],
)
def test_help_groups_flags_by_topic(command, command_flags, capsys, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    with pytest.raises(SystemExit):
        command.main(["--help"])
    _, *parts = re.split(r"^(\S.*):$", capsys.readouterr().out, flags=re.MULTILINE)
    flags_by_title = {
        title: re.findall(r"^  --(\w+)", text, re.MULTILINE)
        for title, text in zip(parts[::2], parts[1::2], strict=True)
    }
    (first_title, first_names), *other_groups = SETTING_GROUPS.items()
    expected = [("options", []), (first_title, command_flags.split() + first_names), *other_groups]
    assert list(flags_by_title.items()) == expected


@pytest.mark.parametrize("function", [export, write_report, search.tune])
def test_documented_functions_have_resolvable_annotations(function):
    parameter_names = inspect.signature(function).parameters.keys()
    assert "out" in parameter_names
    assert typing.get_type_hints(function).keys() == {*parameter_names, "return"}


def test_import_has_no_side_effects():
    code = (
        "import logging, os, sys; before = dict(os.environ); from kbtext import fit, load; "
        "print(before == os.environ, logging.root.handlers, 'tensorflow' in sys.modules)"
    )
    assert run_python(code).stdout == "True [] False\n"
