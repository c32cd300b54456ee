"""The metrics of a run on one split, from the model that has not seen valid or test."""

from typing import Any

from kbtext.data.domains import TypeSource
from kbtext.data.graph import Split
from kbtext.data.training_data import TrainingData
from kbtext.evaluation.classification import compute_classification_metrics
from kbtext.evaluation.metrics import Only, RanksCallback, evaluate_split
from kbtext.reranking.calibration import fit_calibration
from kbtext.runs.trained_model import TrainedModel
from kbtext.utils.arrays import Float64Array, Int32Array


def evaluate_model(
    model: TrainedModel,
    data: TrainingData,
    split: Split,
    *,
    only: Only | None,
    types: TypeSource | None,
    on_ranks: RanksCallback | None = None,
) -> dict[str, Any]:
    """Evaluate `model` on `data`. `Run.evaluate` describes the other arguments and the result."""
    has_fitted_split = split == model.settings.evidence_fit == "valid"
    has_fitted_split &= data.graph.background is None  # Otherwise the training graph was fitted.
    ranker = model.create_ranker(out_of_fold=True) if has_fitted_split else model.ranker
    text = None if only else data.text
    metrics = evaluate_split(
        ranker, data.graph, split, text, only=only, types=types, on_ranks=on_ranks
    )
    if model.reranker and not only:
        alone = evaluate_split(
            model.embedding_ranker, data.graph, split, None, only="entities", types=types
        )
        metrics["embeddings_alone"] = alone["entity"]["filtered"]["micro"]
    if has_fitted_split and model.evidence:
        metrics["cross_validated_mrr"] = model.evidence.cross_validated_mrr
    if split in data.negatives and not only:
        metrics["classification"] = _evaluate_classification(model, data, split)
    return metrics


def _evaluate_classification(
    model: TrainedModel, data: TrainingData, split: Split
) -> dict[str, float]:
    score_triples = model.first_stage.score_triples
    calibration = fit_calibration(score_triples, model.graph, data.calibration_negatives)

    def compute_probabilities(triples: Int32Array) -> Float64Array:
        return calibration.compute_probabilities(triples, score_triples(triples))

    return compute_classification_metrics(
        compute_probabilities(data.graph.get_split(split)),
        compute_probabilities(data.negatives[split]),
    )
