"""Metrics for triple classification."""

import numpy as np

from kbtext.utils.arrays import Float64Array

_THRESHOLD = 0.5


def compute_classification_metrics(
    positive_probabilities: Float64Array, negative_probabilities: Float64Array
) -> dict[str, float]:
    """Compute the metrics of predicting a triple to be true if its probability is above 0.5.

    Args:
        positive_probabilities: The predicted probability of each true triple.
        negative_probabilities: The predicted probability of each false triple.
    """
    from sklearn import metrics  # scikit-learn is slow to import.

    probabilities = np.concatenate([positive_probabilities, negative_probabilities])
    labels = np.arange(len(probabilities)) < len(positive_probabilities)
    predictions = probabilities > _THRESHOLD
    return {
        "negatives": len(negative_probabilities),
        "accuracy": float(metrics.accuracy_score(labels, predictions)),
        "precision": float(metrics.precision_score(labels, predictions, zero_division=0.0)),
        "recall": float(metrics.recall_score(labels, predictions, zero_division=0.0)),
        "f1": float(metrics.f1_score(labels, predictions, zero_division=0.0)),
        "brier": float(metrics.brier_score_loss(labels, probabilities, pos_label=True)),
    }
