"""Rebuilds the Keras model of a run."""

from kbtext.config import Settings
from kbtext.data.training_data import TrainingData
from kbtext.runs.initialization import create_placeholder_weights
from kbtext.storage.checkpoint import ModelState, Weights
from kbtext.text.corpus import build_corpus
from kbtext.text.options import TextOptions
from kbtext.training.model import JointModel


def restore_keras_model(settings: Settings, data: TrainingData, weights: Weights) -> JointModel:
    """Create the model that `settings` trained on `data`, and assign `weights` to it."""
    corpus = None
    if settings.text_weight and data.text:
        corpus = build_corpus(data.text, data.sentences, data.graph, settings.select(TextOptions))
    model = JointModel(data.graph, corpus, settings, create_placeholder_weights(weights))
    model.set_state(ModelState({key: array[:] for key, array in weights.items()}, {}))
    return model
