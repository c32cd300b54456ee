import numpy as np
import pytest

import kbtext
from kbtext.extract import extract, precision_recall
from tests.reference import rank_by_sorting


def test_evidence_improves_mrr_and_scores_agree_with_evaluation(sample_run, evidence_run):
    baseline, run = kbtext.load(sample_run), kbtext.load(evidence_run)
    before, after = (x.evaluate(only="tails")["tail"]["raw"]["micro"] for x in (baseline, run))
    assert after["mrr"] > before["mrr"]
    heads, relations, tails = run.graph.test.T
    scores = run.score_tails(
        [run.entities[i] for i in heads], [run.relations[i] for i in relations]
    )
    ranks = list(map(rank_by_sorting, scores, tails, strict=True))
    assert np.mean(ranks) == pytest.approx(after["mean_rank"])


def test_explanation_is_a_sentence_that_mentions_the_answer(evidence_run):
    run = kbtext.load(evidence_run)
    predictions = run.predict(head="Albert Einstein", relation="born_in", explain=True)
    *_, (_, sentence, is_stated) = next(row.reasons for row in predictions if row.tail == "Ulm")
    assert "Ulm" in sentence
    assert is_stated


def test_extract_classifies_a_new_sentence(evidence_run):
    pytest.importorskip("en_core_web_sm")
    run = kbtext.load(evidence_run)
    assert extract(run, "Zed Quux was born in Foo.", "Zed Quux", "Foo")[0].relation == "born_in"
    arguments = run, "Peru borders Chile.", "Peru", "Chile"
    text_only, with_kb = (dict(extract(*arguments, with_kb=flag)) for flag in (False, True))
    assert with_kb["borders"] == pytest.approx(text_only["borders"] + 1)


def test_precision_recall_counts_held_out_facts(evidence_run):
    run = kbtext.load(evidence_run)
    train_pairs = {frozenset(pair) for pair in run.graph.train[:, ::2].tolist()}
    mentioned = run.graph.test[run.data.text.has_mention(run.graph.test)]
    fact_count = sum(frozenset(pair) not in train_pairs for pair in mentioned[:, ::2].tolist())
    for curve in precision_recall(run).values():
        np.testing.assert_allclose(curve.recall, np.arange(1, len(curve.recall) + 1) / fact_count)
        assert 0.2 < curve.average_precision <= curve.recall[-1]
