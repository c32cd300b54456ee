"""The overlap between splits and untrained relations, compared with sets and sorted lists."""

from dataclasses import replace

import numpy as np
import pytest

import kbtext
from kbtext.data.graph import SIDES, Graph
from kbtext.embeddings.representation import Embeddings, FrozenEntityTable
from kbtext.evaluation.metrics import evaluate_split
from kbtext.ranking.ranker import Ranker, create_backend
from kbtext.scorers import ScorerOptions, build_scorer
from tests import reference

OPTIONS = ScorerOptions(scorer="distmult", dim=4, reciprocal=False)


def evaluate_random_weights(graph):
    """Return the test metrics, and a function that scores all candidates for a triple."""
    rng = np.random.default_rng(0)
    entities, relations = (
        rng.standard_normal((len(labels), 4), np.float32)
        for labels in (graph.entities, graph.relations)
    )
    embeddings = Embeddings(FrozenEntityTable(entities), relations)
    ranker = Ranker(create_backend(build_scorer(OPTIONS)), embeddings)
    metrics = evaluate_split(ranker, graph, "test", None)
    return metrics, lambda *query: reference.score_candidates(OPTIONS, entities, relations, *query)


def test_overlap_and_mrr_without_mirrors_match_sets():
    rng = np.random.default_rng(0)
    pairs = [(h, t) for h in range(30) for t in range(30) if h != t]
    facts = {(pairs[i][0], r, pairs[i][1]) for r in (0, 1, 3) for i in rng.choice(870, 90)}
    mirrors = {0: 0, 1: 2, 2: 1}  # Relation 3 has none.
    facts |= {(t, mirrors[r], h) for h, r, t in facts if r in mirrors}
    triples = rng.permutation(np.array(sorted(facts), np.int32))
    splits = {"train": triples[:300], "valid": triples[300:350], "test": triples[295:]}
    graph = Graph(list(map(str, range(30))), list("abcd"), **splits)
    metrics, score_candidates = evaluate_random_weights(graph)

    test = list(map(tuple, graph.test.tolist()))
    for split in ("valid", "train"):
        known = set(map(tuple, splits[split].tolist()))
        mirrored = {(h, r, t) for h, r, t in test if (t, mirrors.get(r), h) in known}
        assert metrics["overlap"][split] == {
            "repeated": len(known.intersection(test)),
            "mirrored": len(mirrored),
            "linked": sum(any({h, t} == {x[0], x[2]} for x in known) for h, _, t in test),
        }
    ranks = []
    for h, r, t in set(test) - known - mirrored:
        heads = {x for x in range(30) if (x, r, t) in facts}
        tails = {x for x in range(30) if (h, r, x) in facts}
        for side, answer, excluded in zip(SIDES, (h, t), (heads, tails), strict=True):
            scores = score_candidates((h, r, t), side)
            ranks.append(reference.rank_by_sorting(scores, answer, excluded))
    expected = {"triples": len(ranks) / 2, "mrr": np.mean(1 / np.array(ranks))}
    assert metrics["without_mirrors"] == pytest.approx(expected)
    metrics, _ = evaluate_random_weights(replace(graph, test=graph.train))
    assert metrics["without_mirrors"] == {"triples": 0, "mrr": None}


def test_untrained_relation_ranks_last_and_untrained_entity_stays_a_candidate():
    graph = reference.create_random_graph()
    # The new triples share their entities with a test fact, so they are in its filter.
    test = np.vstack([graph.test[1:], [graph.test[1] * [1, 0, 1] + [0, r, 0] for r in (3, 4)]])
    graph = replace(graph, relations=[*graph.relations, "r4"], test=test.astype(np.int32))
    metrics, score_candidates = evaluate_random_weights(graph)
    facts, ranks = graph.concatenate_splits().tolist(), []
    for h, r, t in graph.test.tolist():
        scores = [*score_candidates((h, r, t), "relation")[:3], -np.inf]
        if r < 3:
            scores.pop()
        known = {x for x in range(3) if [h, x, t] in facts}
        ranks.append([reference.rank_by_sorting(scores, min(r, 3), x) for x in ((), known)])
    actual = [metrics["relation"][x]["micro"]["mrr"] for x in ("raw", "filtered")]
    assert actual == pytest.approx(np.mean(1 / np.array(ranks), axis=0))
    assert metrics["triples_with_unseen_relation"] == 2
    tail_ranks = [reference.rank_by_sorting(score_candidates(x, "tail"), x[2]) for x in graph.test]
    assert metrics["tail"]["raw"]["micro"]["mean_rank"] == pytest.approx(np.mean(tail_ranks))


@pytest.mark.slow
def test_triples_of_untrained_relation_change_no_other_rank():
    graph = reference.create_random_graph()
    splits = {
        name: [(f"e{h}", f"r{r}", f"e{t}") for h, r, t in graph.get_split(name)[1:]]
        for name in ("train", "valid", "test")
    }
    settings = {"scorer": "modele-x", "dim": 4, "epochs": 2, "evidence": "nodes+links+rules"}
    expected = kbtext.fit(dataset=splits, **settings)
    splits["valid"].insert(0, ("e1", "new", "e2"))
    splits["test"].insert(0, ("e3", "new", "e4"))
    actual = kbtext.fit(dataset=splits, **settings)
    assert actual.history[-1].valid == expected.history[-1].valid
    by_relation = actual.evaluate()["by_relation"]
    assert by_relation.pop("new")["relation"]["raw"]["mean_rank"] == 4
    assert by_relation == expected.evaluate()["by_relation"]
