import numpy as np
import pytest

import kbtext
from kbtext.errors import InvalidArgumentError
from kbtext.extract import precision_recall


def test_recall_is_relative_to_mentioned_held_out_facts(evidence_run):
    run = kbtext.load(evidence_run)
    train_pairs = {frozenset(pair) for pair in run.graph.train[:, ::2].tolist()}
    mentioned = run.graph.test[run.data.text.has_mention(run.graph.test)]
    fact_count = sum(frozenset(pair) not in train_pairs for pair in mentioned[:, ::2].tolist())
    for curve in precision_recall(run).values():
        np.testing.assert_allclose(curve.recall, np.arange(1, len(curve.recall) + 1) / fact_count)
        assert 0.2 < curve.average_precision <= curve.recall[-1]


def test_precision_recall_raises_on_unknown_split(evidence_run):
    with pytest.raises(InvalidArgumentError, match=r"split: .* got 'dev'"):
        precision_recall(kbtext.load(evidence_run), "dev")
