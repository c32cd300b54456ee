"""Metrics on cases that are small enough to verify by inspection."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from kbtext.data.graph import Graph
from kbtext.data.textual import TextualTriples
from kbtext.embeddings.representation import Embeddings, FrozenEntityTable
from kbtext.evaluation.metrics import evaluate_split, summarize_by_group, summarize_ranks
from kbtext.ranking.ranker import Ranker, create_backend
from kbtext.ranking.ranks import Ranks
from kbtext.scorers import ScorerOptions, build_scorer

RELATION_IDS = np.array([2, 0, 2, 2])
RANKS = {
    "head": Ranks(np.array([2.0, 20, 4, 10]), np.array([1.0, 20, 2, 4]), np.zeros(4)),
    "tail": Ranks(np.array([1.0, 1, 3, 11]), np.array([1.0, 1, 1.5, 10.5]), np.ones(4)),
}


def test_micro_average_weights_triples_equally():
    assert summarize_ranks(RANKS, RELATION_IDS)["head"]["filtered"]["micro"] == pytest.approx(
        {
            "mean_rank": 6.75,
            "median_rank": 3,
            "mrr": 0.45,
            "hits@1": 0.25,
            "hits@3": 0.5,
            "hits@10": 0.75,
        }
    )


def test_macro_average_is_mean_over_present_relations():
    macro = summarize_ranks(RANKS, RELATION_IDS)["head"]["raw"]["macro"]
    assert macro["median_rank"] == (20 + 4) / 2
    assert macro["mrr"] == pytest.approx((1 / 20 + 0.85 / 3) / 2)


def test_entity_metric_is_mean_of_head_and_tail():
    entity = summarize_ranks(RANKS, RELATION_IDS)["entity"]["filtered"]["micro"]
    assert entity["median_rank"] == (3 + 1.25) / 2
    assert entity["hits@1"] == (0.25 + 0.5) / 2  # A tie for rank 1 is not a hit.


def test_summarize_by_group_omits_empty_groups():
    groups = summarize_by_group(RANKS, RELATION_IDS, ["a", "b", "c"])
    assert {name: group["triples"] for name, group in groups.items()} == {"a": 1, "c": 3}
    assert groups["c"]["tail"]["raw"]["mean_rank"] == 5


def test_evaluate_split_counts_categories_mentions_and_unseen_entities():
    def create_ids(*rows):
        return np.array(rows, np.int32)

    graph = Graph(
        entities=list("abcdef"),
        relations=["married", "parent_of", "born_in", "knows"],
        train=create_ids((0, 0, 1), (0, 1, 2), (1, 2, 4), (0, 3, 1), (0, 3, 2)),
        valid=create_ids((3, 3, 1)),
        test=create_ids(
            (2, 0, 3), (0, 1, 3), (0, 1, 4), (2, 2, 4), (3, 2, 4), (5, 2, 4), (3, 3, 2)
        ),
    )
    text = TextualTriples(
        create_ids(3), create_ids(2), create_ids(0), create_ids(1), pa.array(["[XXX]:<a>:[YYY]"])
    )
    scorer = build_scorer(ScorerOptions(scorer="distmult", dim=1, reciprocal=False))
    entities = np.arange(1, 7, dtype=np.float32)[:, None]
    ranker = Ranker(create_backend(scorer), Embeddings(FrozenEntityTable(entities), entities[:4]))
    metrics = evaluate_split(ranker, graph, "test", text)

    def get_sizes(breakdown):
        return {name: group["triples"] for name, group in metrics[breakdown].items()}

    assert get_sizes("by_category") == {"1-1": 1, "1-N": 2, "N-1": 3, "N-N": 1}
    assert get_sizes("by_mention") == {"with": 2, "without": 5}
    assert (metrics["triples"], metrics["triples_with_unseen_entity"]) == (7, 1)
    # Higher ids score higher, so f is the only incorrect answer above a's children d and e.
    tails = metrics["by_relation"]["parent_of"]["tail"]
    assert (tails["raw"]["mean_rank"], tails["filtered"]["mean_rank"]) == (2.5, 2)


def test_importing_metrics_does_not_load_tensorflow():
    program = "import sys, kbtext.evaluation.metrics; assert 'tensorflow' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
