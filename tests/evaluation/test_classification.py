import numpy as np
import pytest

from kbtext.evaluation.classification import compute_classification_metrics


def test_classification_metrics_match_their_definitions():
    metrics = compute_classification_metrics(np.array([0.9, 0.6, 0.5]), np.array([0.7, 0.1, 0.8]))
    # 2 true positives, 1 false negative (0.5 is not above the threshold) and 2 false positives.
    brier = (0.01 + 0.16 + 0.25 + 0.49 + 0.01 + 0.64) / 6
    expected = {"accuracy": 0.5, "precision": 0.5, "recall": 2 / 3, "f1": 4 / 7, "brier": brier}
    assert metrics == pytest.approx({"negatives": 3, **expected})


def test_classification_metrics_allow_no_negatives():
    metrics = compute_classification_metrics(np.array([0.25]), np.zeros(0))
    zeros = dict.fromkeys(["negatives", "accuracy", "precision", "recall", "f1"], 0)
    assert metrics == pytest.approx({**zeros, "brier": 0.5625})
