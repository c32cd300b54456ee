import numpy as np
import pytest

from kbtext.data.indexes import FilterIndex
from kbtext.embeddings.representation import Embeddings, FrozenEntityTable
from kbtext.evaluation.metrics import build_filter_index
from kbtext.ranking.cpu_backend import CpuBackend
from kbtext.ranking.ranker import Ranker
from kbtext.ranking.second_stage import SecondStage
from kbtext.ranking.tensorflow_backend import TensorFlowBackend
from kbtext.scorers import ScorerOptions, build_scorer
from tests import reference

GRAPH = reference.create_random_graph()


class ReversingStage(SecondStage):
    candidate_count = GRAPH.trained_entity_count

    def __init__(self, set_size):
        self.set_size = set_size

    def find_exclusions(self, queries, target):
        return FilterIndex(GRAPH, GRAPH.train, target).find_answers(queries)

    def rescore(self, queries, target, ids, scores):
        return np.broadcast_to(np.arange(ids.shape[1], dtype=np.float32), ids.shape)


@pytest.mark.parametrize("set_size", [5, 19], ids=["full", "padded"])
@pytest.mark.parametrize("backend_class", [CpuBackend, TensorFlowBackend])
def test_set_members_exchange_scores_and_others_keep_theirs(backend_class, set_size):
    rng = np.random.default_rng(0)
    entities, relations = (rng.standard_normal(x, np.float32) for x in [(20, 6), (4, 12)])
    embeddings = Embeddings(FrozenEntityTable(entities), relations)
    backend = backend_class(build_scorer(ScorerOptions("distmult", 6)))
    expected = Ranker(backend, embeddings).score_candidates(GRAPH.test, "tail")
    training_facts = set(map(tuple, GRAPH.train.tolist()))
    for (h, r, _), row in zip(GRAPH.test.tolist(), expected, strict=True):
        order = np.argsort(-row[:19], kind="stable")
        members = [t for t in order if (h, r, t) not in training_facts][:set_size]
        row[members[::-1]] = row[members]

    ranker = Ranker(backend, embeddings, second_stage=ReversingStage(set_size))
    np.testing.assert_array_equal(ranker.score_candidates(GRAPH.test, "tail"), expected)
    ids, _ = ranker.find_top_k(GRAPH.test, "tail", 7, candidate_count=20)
    np.testing.assert_array_equal(ids, np.argsort(-expected, axis=1, kind="stable")[:, :7])
    ranks = ranker.compute_ranks(GRAPH.test, "tail", build_filter_index(GRAPH, "tail"))
    assert ranks.raw.tolist() == list(
        map(reference.rank_by_sorting, expected, GRAPH.test[:, 2], strict=True)
    )
