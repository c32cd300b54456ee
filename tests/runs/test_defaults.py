"""The automatic defaults, and the refit that they enable for a single file."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import kbtext
from kbtext.data.training_data import TrainingData
from kbtext.runs.settings import resolve_settings
from tests.reference import create_random_graph, write_graph

DATA = TrainingData(create_random_graph(), is_presplit=False)


def test_defaults_enable_all_stages_for_single_table():
    settings = resolve_settings({"dataset": "facts.csv"}, data=DATA)
    assert (settings.rerank, settings.refit, "rules" in settings.sources) == (True, True, True)
    assert not resolve_settings({"dataset": "kb"}, data=TrainingData(DATA.graph)).refit


@pytest.mark.parametrize(("overrides", "recipe"), [({"scorer": "complex"}, None), ({}, "thesis")])
def test_scorer_or_recipe_disables_defaults(overrides, recipe):
    overrides = overrides | {"dataset": "facts.csv"}
    settings = resolve_settings(overrides, recipe=recipe, data=DATA)
    assert (settings.rerank, settings.refit, settings.sources) == (False, False, ())
    assert settings == resolve_settings(overrides, recipe=recipe).resolve_data_defaults(180)


@pytest.mark.parametrize("overrides", [{"dim": "15"}, {"distance": "l1"}, {"loss": "margin"}])
def test_settings_for_distance_model_select_modele_x(overrides):
    settings = resolve_settings(overrides | {"dataset": "facts.csv"}, data=DATA)
    assert (settings.scorer, settings.unit_entities, settings.rerank) == ("modele-x", True, True)


def test_n3_is_stronger_if_valid_lacks_the_linked_pairs_of_train():
    graph = create_random_graph(60, 4, 3000)
    pairs = {frozenset(pair) for pair in graph.train[:, ::2].tolist()}
    is_unlinked = [frozenset(pair) not in pairs for pair in graph.valid[:, ::2].tolist()]
    shifted = replace(graph, valid=np.tile(graph.valid[is_unlinked], (3, 1)))
    datasets = TrainingData(graph), TrainingData(shifted), TrainingData(shifted, is_presplit=False)
    assert [resolve_settings({}, data=data).n3 for data in datasets] == [0.004, 0.04, 0.004]


def test_shards_disable_the_stages_that_need_the_whole_table():
    settings = resolve_settings({"dataset": "facts.csv", "shards": "2"}, data=DATA)
    assert (settings.rerank, settings.refit, settings.sources) == (False, False, ())


def test_five_valid_triples_give_moderate_evidence_weights(tmp_path):
    shutil.copytree(kbtext.data.datasets.SAMPLE, directory := tmp_path / "data")
    lines = (directory / "valid.tsv").read_text().splitlines(keepends=True)
    (directory / "valid.tsv").write_text("".join(lines[::25]))
    run = kbtext.fit(dataset=directory, dim=16, epochs=10)
    scores = run.trained_model.embedding_ranker.score_candidates(run.graph.valid, "tail")
    assert np.abs(run.artifacts.evidence.weights).max() < np.ptp(scores, axis=1).mean()


@pytest.mark.slow
def test_defaults_train_and_discover_on_tiny_graph(tmp_path):
    dataset = write_graph(create_random_graph(5, 3, 16), tmp_path / "data")
    run = kbtext.fit(dataset=dataset, dim=4, epochs=1, refit=True, out=tmp_path / "run")
    assert all(0 < fact.probability <= 1 for fact in run.discover())
    assert {answer.tail for answer in run.predict(head="e0", relation="r0")} == set(run.entities)


def test_refit_predicts_with_held_out_facts_and_evaluates_without(default_run):
    run = kbtext.load(default_run)
    assert run.evaluate() == json.loads((default_run / "metrics.json").read_text())["test"]
    assert run.evaluate() == run.before_refit.evaluate()
    refit_scores, original_scores = (
        x.trained_model.embedding_ranker.score_triples for x in (run, run.before_refit)
    )
    graph = run.graph
    train_mean = refit_scores(graph.train).mean()
    assert refit_scores(graph.test).mean() == pytest.approx(train_mean, rel=0.1)
    assert original_scores(graph.test).mean() < 0.8 * original_scores(graph.train).mean()


def test_resume_removes_refit_and_reranker_and_keeps_weights(default_run, tmp_path):
    directory = shutil.copytree(default_run, tmp_path / "run")
    kbtext.fit(out=directory, resume=True, refit=False, rerank=False, evidence="nodes")
    artifacts = kbtext.load(directory).artifacts
    assert (artifacts.refit, artifacts.reranker, artifacts.held_out_model) == (None, None, None)
    np.testing.assert_equal(artifacts.weights, kbtext.load(default_run).artifacts.weights)


def test_absent_mirror_is_first_answer_after_own_split(tmp_path):
    pairs = np.unique(np.sort(np.random.default_rng(0).choice(60, (200, 2)), axis=1), axis=0)
    facts = [(f"e{a}", "knows", f"e{b}") for a, b in pairs if a != b]
    mirrors = [fact[::-1] for fact in facts]
    settings = {"scorer": "distmult", "dim": 4, "epochs": 1, "evidence": "links"}
    kbtext.fit(dataset=facts + mirrors[10:], out=tmp_path / "run", **settings)
    run = kbtext.load(tmp_path / "run")
    for head, relation, tail in mirrors[:10]:
        scores = run.score_tails(head, relation)[0]
        assert scores[run.entities.index(tail)] == scores.max()
