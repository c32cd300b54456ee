import numpy as np

from kbtext.data.graph import Graph
from kbtext.evidence.context import EvidenceContext
from kbtext.evidence.mentions import compute_mention_signals


def test_mentions_are_whole_names_of_other_entities():
    facts = np.int32([[0, 0, 1]])
    descriptions = {"Ann": "Ann collects OWLS in New York, on Yorkshire Street"}
    entities = ["Ann", "New_York", "owl", "York", "in", "shire"]
    graph = Graph(entities, ["r"], facts, facts, facts, entity_descriptions=descriptions)
    by_head, by_tail = compute_mention_signals(EvidenceContext((), graph, None, None)).values()
    assert by_head.triples.tolist() == [[0, -1, 1], [0, -1, 2], [0, -1, 3]]
    np.testing.assert_allclose(by_head.values, 1 / np.log2(2 + np.array([4, 2, 5])), rtol=1e-6)
    assert by_head.reasons.tolist() == [21, 13, 25]
    np.testing.assert_array_equal(by_tail.triples, by_head.triples[:, ::-1])
