"""What an interactive user sees: progress, reprs, names and DataFrames."""

import logging
import pickle
import re
import sys
from dataclasses import replace

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

import kbtext
from kbtext.data.training_data import TrainingData
from kbtext.runs.interactive_progress import resolve_progress


@pytest.fixture(scope="module")
def run(sample_run):
    run = kbtext.load(sample_run)
    graph = replace(run.graph, entity_names={"Peru": "Perú"}, relation_names={"borders": "abuts"})
    artifacts = replace(run.artifacts, held_out_model=run.held_out_model)
    return kbtext.Run(run.settings, TrainingData(graph, run.data.text), artifacts)


@pytest.fixture
def interactive(monkeypatch):
    monkeypatch.setattr(sys, "ps1", ">>> ", raising=False)
    monkeypatch.setattr(logging.getLogger("kbtext"), "level", logging.NOTSET)
    logging.getLogger("kbtext").setLevel(logging.NOTSET)  # Clears the cache of levels.


def test_fit_shows_progress_only_when_interactive(interactive, capsys, monkeypatch):
    def run_pipeline(job, progress, on_check):
        progress(0.5, "epoch 1/2")
        logging.getLogger("kbtext.runs").info("Fitting the reranker")

    monkeypatch.setattr("kbtext.runs.pipeline.run_pipeline", run_pipeline)
    kbtext.fit(scorer="distmult")
    output = capsys.readouterr()
    assert re.search(r"50%.*Fitting the reranker", output.err) and not output.out
    with resolve_progress(False) as progress:
        assert progress is None
    monkeypatch.delattr(sys, "ps1")
    with resolve_progress(None) as progress:
        assert progress is None


def test_progress_bar_keeps_warnings(interactive, caplog):
    with resolve_progress(None):
        logging.getLogger("kbtext.runs").info("status")
        logging.getLogger("kbtext.runs").warning("problem")
    assert caplog.messages == ["problem"]


def test_predictions_have_names_and_unpack_without_them(run):
    (prediction,) = run.score_triples([("Peru", "borders", "Chile")])
    copy = pickle.loads(pickle.dumps(prediction))
    assert (copy.head_name, copy.relation_name, copy.tail_name) == ("Perú", "abuts", None)
    assert len(copy) == 8 and copy == tuple(prediction)
    assert repr(copy).startswith("<Prediction Perú (Peru) → abuts (borders) → Chile, score=")
    assert run.predict(head="Peru", relation="borders")[0].head_name == "Perú"
    assert run.follow("Peru", ["borders"])[0].head_name == "Perú"


def test_reprs_are_short_summaries(run):
    assert f"{len(run.entities)} entities" in repr(run) and "modele-x of dim 16" in repr(run)
    assert all(len(repr(value)) < 400 for value in (run, run.graph, run.settings))
    assert {"fit", "load"} <= set(dir(kbtext))


def test_to_dataframe_concatenates_answers_with_names(run):
    queries = [("Peru", "borders", None), ("Atlantis", "borders", None)]
    answers = run.predict_many(queries, top_k=2, explain=True)
    frame = run.to_dataframe(answers)
    assert frame["query"].tolist() == [0, 0, 1]
    assert frame.loc[0, ["head_name", "relation_name"]].tolist() == ["Perú", "abuts"]
    assert frame["score"][:2].tolist() == [row.score for row in answers[0]]
    assert "unknown" in frame["problem"][2]
    assert list(run.to_dataframe([])) == list(frame)[1:]


def test_to_dataframe_converts_other_results(run):
    metrics, rules = run.evaluate(only="tails"), run.rules(lengths=[2], method="counting")
    frame = run.to_dataframe(metrics).set_index(["task", "protocol", "average"])
    assert frame.loc["tail", "raw", "macro"].to_dict() == metrics["tail"]["raw"]["macro"]
    assert run.to_dataframe(rules)["support"].tolist() == [rule.support for rule in rules]
    assert run.to_dataframe(run.history)["valid_mrr"].iloc[-1] == run.history[-1].valid["mrr"]
    assert list(run.to_dataframe(run.nearest("Peru"))) == ["entity", "entity_name", "similarity"]
    for invalid in (None, "text", {"a": 1}):
        with pytest.raises(kbtext.InvalidArgumentError, match="results: expected"):
            run.to_dataframe(invalid)


def test_tensorboard_has_hyperparameters(sample_run):
    events = EventAccumulator(str(sample_run / "tensorboard")).Reload()
    content = events.PluginTagToContent(metadata.PLUGIN_NAME)[metadata.SESSION_START_INFO_TAG]
    values = metadata.parse_session_start_info_plugin_data(content).hparams
    assert (values["scorer"].string_value, values["dim"].number_value) == ("modele-x", 16)
