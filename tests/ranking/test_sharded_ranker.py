"""`ShardedRanker` against `Ranker`, which `test_ranker.py` compares with brute force."""

import numpy as np
import pytest

from kbtext.data.domains import find_domains
from kbtext.data.graph import COLUMN, SIDES
from kbtext.embeddings.representation import Embeddings, FrozenEntityTable
from kbtext.evaluation.metrics import build_filter_index
from kbtext.ranking import sharded_ranker
from kbtext.ranking.cpu_backend import CpuBackend
from kbtext.ranking.ranker import Ranker
from kbtext.scorers import ScorerOptions, build_scorer
from tests import reference

GRAPH = reference.create_random_graph(300, 2, 6000)
TRIPLES = np.vstack([GRAPH.test[:8], GRAPH.test[:1]])


@pytest.fixture
def rankers(monkeypatch):
    monkeypatch.setattr(sharded_ranker, "MAX_CHUNK_SIZE", 1)
    monkeypatch.setattr(sharded_ranker, "_MIN_PARTITION_SIZE", 70)
    scorer, rng = build_scorer(ScorerOptions("complex", 4)), np.random.default_rng(0)
    entities = rng.standard_normal((40, 4), np.float32)[rng.integers(40, size=300)]  # Many ties.
    relations = rng.standard_normal((2, scorer.relation_size), np.float32)
    arguments = CpuBackend(scorer), Embeddings(FrozenEntityTable(entities), relations)
    return sharded_ranker.ShardedRanker(*arguments, GRAPH), Ranker(*arguments)


@pytest.mark.parametrize("has_domains", [False, True])
@pytest.mark.parametrize("target", COLUMN)
def test_ranks_match_whole_table(rankers, target, has_domains):
    domains = find_domains(GRAPH, "train").get(target) if has_domains else None
    if domains:
        domains.members[:, ::3] = False
    index = build_filter_index(GRAPH, target)
    actual, expected = (x.compute_ranks(TRIPLES, target, index, domains) for x in rankers)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("side", SIDES)
def test_top_k_and_scores_match_whole_table(rankers, side):
    index = build_filter_index(GRAPH, side)

    def find_exclusions(rows):
        return index.find_answers(TRIPLES[rows])

    options = {"candidate_count": 250, "exclusions": find_exclusions}
    np.testing.assert_array_equal(*(x.find_top_k(TRIPLES, side, 90, **options) for x in rankers))
    np.testing.assert_array_equal(*(x.score_candidates(TRIPLES, side) for x in rankers))
