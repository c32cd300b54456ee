"""Scorers and losses that users define outside kbtext."""

import importlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import kbtext
from kbtext.data.datasets import SAMPLE
from kbtext.exports.formats import export
from kbtext.registry import ENCODERS, LOSSES, SCORERS, SOURCES

PLUGIN = """
import tensorflow as tf
from kbtext.scorers import Scorer

class Gated(Scorer):
    def shapes(self):
        return {"gate": tf.TensorShape([self.dim])}

    def score(self, head, parameters, tail):
        return tf.reduce_sum(tf.tanh(head * parameters["gate"]) * tail, axis=-1)

def compute_loss(positive_scores, negative_scores, log_weights, settings):
    negative_term = tf.reduce_logsumexp(negative_scores + log_weights, axis=1)
    return tf.nn.softplus(settings.margin + negative_term - positive_scores)
"""
ENTRY_POINTS = """
[kbtext.scorers]
gated = my_plugin:Gated
broken = no_such_module:Gated
[kbtext.losses]
soft-margin = my_plugin:compute_loss
"""


def run_command(*arguments, python_path=""):
    environment = os.environ | {"PYTHONPATH": str(python_path), "COLUMNS": "400"}
    command = [sys.executable, "-m", "kbtext", *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def plugin_directory(tmp_path_factory):
    """A directory that is an installed package when it is on the module search path."""
    directory = tmp_path_factory.mktemp("plugin")
    (directory / "my_plugin.py").write_text(PLUGIN)
    (metadata := directory / "my_plugin-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: my-plugin\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    return directory


@pytest.fixture(scope="module")
def plugin_run(plugin_directory, tmp_path_factory):
    out = tmp_path_factory.mktemp("plugin-run") / "run"
    flags = "--scorer", "gated", "--loss", "soft-margin", "--dim", 8, "--epochs", 2, "--out", out
    result = run_command("train", "--dataset", SAMPLE, *flags, python_path=plugin_directory)
    assert result.returncode == 0, result.stderr
    return out


@pytest.fixture
def plugin(plugin_directory, monkeypatch):
    """The plug-in's module, without its entry points, and with registries that are restored."""
    for registry in (SCORERS, LOSSES):
        monkeypatch.setattr(registry, "_specs", dict(registry.built_in))
    with monkeypatch.context() as context:
        context.syspath_prepend(plugin_directory)
        return importlib.import_module("my_plugin")


@pytest.mark.parametrize("registry", [SCORERS, LOSSES, ENCODERS, SOURCES], ids=lambda x: x.kind)
def test_built_in_specs_load(registry):
    assert all(callable(spec.load()) for spec in registry.built_in.values())


@pytest.mark.slow
def test_registered_components_train_with_text_rank_and_export(plugin, tmp_path):
    kbtext.register_scorer("Gated", plugin.Gated, defaults={"dim": 12, "init_scale": 0.3})
    kbtext.register_loss("soft-margin", plugin.compute_loss)
    run = kbtext.fit(scorer="gated", loss="soft-margin", epochs=15, reciprocal=False)
    assert run.history[-1].losses["text_relation"] < run.history[0].losses["text_relation"]
    assert run.evaluate("valid")["entity"]["filtered"]["micro"]["mrr"] > 0.2

    entities, relations = (run.artifacts.weights[key] for key in ("entities", "relations"))
    assert entities.shape[1] == 12
    query = entities[run.entities.index("Peru")] * relations[run.relations.index("borders")]
    expected = np.sort(entities @ np.tanh(query))[::-1][:3]
    predictions = run.predict(head="Peru", relation="borders", top_k=3)
    np.testing.assert_allclose([x.score for x in predictions], expected, rtol=1e-4)
    [path] = export(run, tmp_path, formats=["saved_model"])
    model = tf.saved_model.load(path)
    scores = model.top_tails(["Peru"], ["borders"], 3)["scores"]
    np.testing.assert_allclose(scores[0], expected, rtol=1e-4)


def test_commands_find_entry_points(plugin_run, plugin_directory):
    query = "--head", "Peru", "--relation", "borders", "--json"
    result = run_command("predict", plugin_run, *query, python_path=plugin_directory)
    assert len(json.loads(result.stdout)) == 10
    assert "gated" in run_command("train", "--help", python_path=plugin_directory).stdout


def test_command_reports_missing_scorer(plugin_run):
    result = run_command("evaluate", plugin_run)
    assert result.returncode == 1
    assert "the scorer 'gated' is not available" in result.stderr
    assert "Traceback" not in result.stderr


def test_command_reports_broken_entry_point(plugin_directory, tmp_path):
    flags = "--scorer", "broken", "--out", tmp_path / "run"
    result = run_command("train", *flags, python_path=plugin_directory)
    assert "error: the scorer 'broken' cannot be imported from no_such_module" in result.stderr


def test_run_opens_without_its_loss_but_does_not_resume(plugin_run, plugin):
    kbtext.register_scorer("gated", plugin.Gated)
    assert kbtext.load(plugin_run).predict(head="Peru", relation="borders")
    with pytest.raises(kbtext.InvalidArgumentError, match=r"loss: .*got 'soft-margin'"):
        kbtext.fit(out=plugin_run, resume=True, epochs=3)


@pytest.mark.parametrize("scorer", ["side_effect", "side_effect:x", "side_effect.x"])
def test_load_imports_no_module_that_run_names(sample_run, tmp_path, monkeypatch, scorer):
    (tmp_path / "side_effect.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    description = json.loads((sample_run / "run.json").read_text())
    description["settings"]["scorer"] = scorer
    (tmp_path / "run.json").write_text(json.dumps(description))
    with pytest.raises(kbtext.MissingComponentError, match="register_scorer"):
        kbtext.load(tmp_path)


@pytest.mark.parametrize(
    ("name", "message"), [("ComplEx", "built-in"), ("a+b", "expected letters")]
)
def test_register_scorer_rejects_invalid_name(plugin, name, message):
    with pytest.raises(kbtext.InvalidArgumentError, match=message):
        kbtext.register_scorer(name, plugin.Gated)


def test_register_scorer_rejects_other_class():
    with pytest.raises(kbtext.InvalidArgumentError, match="subclass"):
        kbtext.register_scorer("text", str)
