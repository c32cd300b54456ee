from dataclasses import replace

import numpy as np
import pytest

import kbtext
from kbtext.reranking.reranker import fit_reranker
from kbtext.storage import keys
from tests import reference


@pytest.fixture(scope="module")
def run(default_run):
    return kbtext.load(default_run).before_refit


def refit_reranker(run, **splits):
    model = replace(run.trained_model, graph=replace(run.graph, **splits))
    return fit_reranker(model.first_stage, model.feature_extractor, run.settings.seed)


def test_test_split_does_not_affect_reranker(run):
    np.testing.assert_equal(refit_reranker(run, test=run.graph.test[:1]), run.artifacts.reranker)


def test_few_valid_triples_give_no_reranker(run):
    assert refit_reranker(run, valid=run.graph.valid[:5]) == {}


def test_scores_predictions_and_metrics_show_one_order(run):
    # On so small a graph, cross-validation may keep the initial weights, which reorder nothing.
    rng, weights = np.random.default_rng(0), dict(run.artifacts.reranker)
    for key in keys.NETWORK_WEIGHTS:
        weights[key] = weights[key] + rng.normal(0, 0.1, weights[key].shape).astype(np.float32)
    run = kbtext.Run(run.settings, run.data, replace(run.artifacts, reranker=weights))
    graph = run.graph
    heads = [run.entities[i] for i in graph.test[:, 0]]
    relations = [run.relations[i] for i in graph.test[:, 1]]
    scores = run.score_tails(heads, relations)
    assert (scores != run.trained_model.first_stage.score_candidates(graph.test, "tail")).any()

    answer_lists = run.predict_many([(h, r, None) for h, r in zip(heads, relations, strict=True)])
    assert [[answer.tail for answer in answers] for answers in answer_lists] == [
        [run.entities[i] for i in np.argsort(-row, kind="stable")[:10]] for row in scores
    ]
    ranks = np.array(list(map(reference.rank_by_sorting, scores, graph.test[:, 2], strict=True)))
    assert run.evaluate()["tail"]["raw"]["micro"]["mrr"] == pytest.approx(np.mean(1 / ranks))


def test_metrics_show_embeddings_alone_below_final_result(run):
    metrics = run.evaluate()
    alone = kbtext.Run(
        run.settings, run.data, replace(run.artifacts, evidence=None, reranker=None)
    ).evaluate()
    assert metrics["embeddings_alone"] == alone["entity"]["filtered"]["micro"]
    assert metrics["entity"]["filtered"]["micro"]["mrr"] > metrics["embeddings_alone"]["mrr"]
