import numpy as np

from kbtext.reranking import network
from kbtext.storage import keys


def test_rarest_relations_share_their_parameters(monkeypatch):
    monkeypatch.setattr(network, "_MAX_RELATION_ROW_COUNT", 3)
    features = np.ones((4, 1, 2), np.float32)
    weights = network.CandidateNetwork.create(features, np.array([1, 9, 2, 5]), 0).get_state()
    by_relation = weights[keys.NETWORK_WEIGHTS[-1]]
    by_relation += np.arange(3)[:, None, None]  # Only the output bias reaches the output.
    logits = network.CandidateNetwork(weights).predict_logits(features, np.arange(4))
    assert logits.ravel().tolist() == [2, 0, 2, 1]
