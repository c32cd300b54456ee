"""Attaches display names to predictions."""

from kbtext.data.graph import Graph
from kbtext.prediction.results import Prediction


def attach_names(predictions: list[Prediction], graph: Graph) -> list[Prediction]:
    """Set the names of `predictions` in place, where `graph` has any, and return the list."""
    if graph.entity_names or graph.relation_names:
        get_entity_name, get_relation_name = graph.entity_names.get, graph.relation_names.get
        for prediction in predictions:
            prediction.head_name = get_entity_name(prediction.head)
            prediction.relation_name = get_relation_name(prediction.relation)
            prediction.tail_name = get_entity_name(prediction.tail)
    return predictions
