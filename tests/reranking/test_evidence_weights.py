from dataclasses import replace

import numpy as np

from kbtext.reranking.evidence_weights import fit_evidence_weights
from tests.evidence.helpers import create_random_ranker, create_signal
from tests.reference import create_random_graph


def test_fit_evidence_weights_is_per_relation_and_ignores_test_split():
    graph = create_random_graph(entity_count=60, triple_count=2400)
    noise = create_random_graph(entity_count=60, triple_count=2400, seed=5).train
    # The signal is informative for relation 0, and noise for relation 1.
    triples = np.concatenate([graph.valid[graph.valid[:, 1] == 0], noise[noise[:, 1] == 1]])
    ranker = create_random_ranker(graph)
    (weights, mrr), (weights_with_other_test, _) = (
        fit_evidence_weights({"only": create_signal(triples)}, ranker, variant)
        for variant in (graph, replace(graph, test=noise))
    )
    assert weights[0, 0] > 5 * abs(weights[0, 1])
    assert mrr > 0.35
    np.testing.assert_array_equal(weights, weights_with_other_test)
