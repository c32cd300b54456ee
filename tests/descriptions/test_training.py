"""Runs that are trained with descriptions."""

import json
import shutil

import numpy as np
import pytest

import kbtext
from kbtext.data.descriptions import format_entity_name
from kbtext.prediction.results import Quote
from kbtext.ranking.tensorflow_backend import TensorFlowBackend
from kbtext.runs import trained_model
from kbtext.runs.settings import resolve_settings
from tests.descriptions.people import DESCRIPTIONS, PEOPLE, SPLITS, write_table


@pytest.mark.parametrize(
    ("label", "name", "expected"),
    [
        ("00001740", "__take_a_breath_VB_1", "take a breath"),
        ("Apollo_11", None, "Apollo 11"),
        ("http://example.org/id/S%C3%A3o_Paulo", None, "São Paulo"),
        ("Q42", None, ""),
        ("/m/0dgrwqr", None, ""),
        ("Q1", "R_2 unit", "R_2 unit"),
    ],
)
def test_names_become_words(label, name, expected):
    assert format_entity_name(label, name) == expected


def test_descriptions_enable_their_stages_unless_overridden():
    settings = resolve_settings({"scorer": "distmult", "descriptions": "d.tsv"})
    assert (settings.sources, settings.rerank) == (("mentions",), True)
    settings = resolve_settings({"descriptions": "d.tsv", "evidence": "none", "rerank": "false"})
    assert (settings.sources, settings.rerank) == ((), False)


def test_descriptions_of_other_labels_are_rejected(tmp_path):
    path = write_table(tmp_path / "descriptions.tsv", [("x1", "some text"), ("x2", "more text")])
    with pytest.raises(kbtext.InvalidDataError, match=r"descriptions\.tsv.*'x1'"):
        kbtext.fit(dataset=SPLITS, descriptions=path)


def test_entity_without_facts_is_answered_from_its_description(described_run):
    run = kbtext.load(described_run)
    for person, (_, job) in list(PEOPLE.items())[150:]:
        assert run.predict(head=person, relation="job", top_k=1)[0].tail == job
    metrics = json.loads((described_run / "metrics.json").read_text())["test"]
    assert metrics == run.evaluate()
    assert metrics["triples_with_unseen_entity"] == 30


def test_ranks_match_score_matrix(described_run):
    run, ranks = kbtext.load(described_run), []
    heads, relations, tails = zip(*SPLITS["test"], strict=True)
    for scores, tail in zip(run.score_tails(heads, relations), tails, strict=True):
        answer_score = scores[run.entities.index(tail)]
        ranks.append(np.sum(scores > answer_score) + (np.sum(scores == answer_score) + 1) / 2)
    metrics = run.evaluate(only="tails")["tail"]["raw"]["micro"]
    assert metrics["mean_rank"] == pytest.approx(np.mean(ranks))


def test_backends_agree(described_run, monkeypatch):
    def compute_scores():
        run = kbtext.load(described_run)
        return run.trained_model.first_stage.score_candidates(run.graph.test, "head")

    expected = compute_scores()
    monkeypatch.setattr(trained_model, "create_backend", TensorFlowBackend)
    np.testing.assert_allclose(compute_scores(), expected, atol=1e-3)


def test_explanation_quotes_description(described_run):
    run, (city, job) = kbtext.load(described_run), PEOPLE["p155"]
    triples = [("p155", "born_in", city), ("p155", "job", job), ("p155", "job", "p1")]
    quote = Quote("p155", DESCRIPTIONS["p155"])
    predictions = run.score_triples(triples, explain=True)
    assert [quote in x.reasons for x in predictions] == [True, True, False]


@pytest.mark.slow
def test_resume_needs_no_language_model(described_run, embedded_texts, tmp_path):
    directory, count = shutil.copytree(described_run, tmp_path / "run"), len(embedded_texts)
    kbtext.fit(out=directory, resume=True, rerank=False)
    assert len(embedded_texts) == count
    assert kbtext.load(directory).predict(head="p155", relation="job")[0].tail == PEOPLE["p155"][1]


def test_missing_retriever_is_reported(described_run, tmp_path):
    directory = shutil.copytree(described_run, tmp_path / "run")
    (directory / "retriever.npz").unlink()
    with pytest.raises(kbtext.CorruptRunError, match=r"retriever\.npz"):
        kbtext.load(directory)
