import numpy as np
import pytest

import kbtext
from kbtext.embeddings.representation import FrozenEntityTable
from kbtext.evaluation import path_queries
from kbtext.evaluation.path_queries import evaluate_paths, sample_held_out_walks
from kbtext.scorers import ScorerOptions, build_scorer
from kbtext.scorers.composition import PathComposer
from tests import reference


def find_ends(facts, head, path):
    return {walk[-1] for walk in reference.enumerate_walks(facts, path) if walk[0] == head}


def test_evaluate_paths_matches_brute_force(monkeypatch):
    monkeypatch.setattr(path_queries, "_QUERIES_PER_LENGTH", 25)
    graph, rng = reference.create_random_graph(40, triple_count=300), np.random.default_rng(0)
    entities, relations = (rng.normal(size=(n, 4)).astype(np.float32) for n in (40, 4))
    composer = PathComposer(
        build_scorer(ScorerOptions(scorer="distmult", dim=4, reciprocal=False)), relations
    )
    metrics_by_length = evaluate_paths(composer, FrozenEntityTable(entities), graph, "test")
    assert metrics_by_length
    for length, metrics in metrics_by_length.items():
        walks, quantiles, hits = sample_held_out_walks(graph, "test")[int(length)], [], []
        for (head, *_, tail), path in zip(walks.entities, walks.directed_ids, strict=True):
            assert tail not in find_ends(graph.train, head, path)
            assert tail in find_ends(np.vstack([graph.train, graph.test]), head, path)
            hop_ends = {
                walk[-1]
                for walk in reference.enumerate_walks(graph.concatenate_splits(), path[-1:])
            }
            scores = entities @ (entities[head] * relations[path // 2].prod(axis=0))
            candidate_scores = scores[
                list(hop_ends - find_ends(graph.concatenate_splits(), head, path))
            ]
            quantiles.append(np.mean(candidate_scores < scores[tail]))
            hits.append(np.sum(candidate_scores > scores[tail]) < 10)
        expected = {"queries": 25, "mean_quantile": np.mean(quantiles), "hits@10": np.mean(hits)}
        assert metrics == pytest.approx(expected)


@pytest.mark.slow
def test_path_training_improves_path_queries():
    common = {"scorer": "distmult", "dim": 32, "epochs": 30, "text_weight": 0, "patience": 99}
    edges, paths = (kbtext.fit(**common, path_weight=weight) for weight in (0, 1))
    before, after = (run.evaluate_paths("valid")["3"]["mean_quantile"] for run in (edges, paths))
    assert after > before + 0.02
    best = paths.follow("Peru", ["has_capital", "city_in", "^nationality"], top_k=1)
    assert best[0].known


def test_single_hop_path_equals_plain_query(sample_run):
    run = kbtext.load(sample_run)
    for query, hop in ({"head": "Peru"}, "borders"), ({"tail": "Peru"}, "^borders"):
        plain = run.predict(relation="borders", **query, new_only=False)
        followed = run.follow("Peru", [hop])
        assert [x.score for x in followed] == pytest.approx([x.score for x in plain], abs=1e-5)
        assert [x.known for x in followed] == [x.known for x in plain]
    assert not any(x.known for x in run.follow("Peru", ["borders", "borders"], new_only=True))
    with pytest.raises(kbtext.KbtextError, match="expected a list"):
        run.follow("Peru", "borders")
