from kbtext.runs.settings import resolve_settings
from kbtext.training.batches import create_batches
from kbtext.training.model import JointModel


def create_settings(graph, recipe=None, **overrides):
    overrides = {"scorer": "modele-x"} | overrides
    return resolve_settings(overrides, recipe=recipe).resolve_data_defaults(len(graph.train))


def create_model(graph, corpus=None, **overrides):
    return JointModel(graph, corpus, create_settings(graph, **overrides))


def sample_first_batch(model):
    return next(iter(create_batches(model)))
