"""An inference graph shares only its relations with the source graph that was trained on."""

from dataclasses import replace

import numpy as np

from kbtext.data.graph import RELATION, SPLITS, Graph
from kbtext.errors import InvalidDataError


def attach_source_graph(graph: Graph, source: Graph, name: str) -> Graph:
    """Give `graph` the relation ids of `source`, and its facts as the background.

    Raises:
        InvalidDataError: If `graph`, which messages call `name`, has another relation.
    """
    source_ids = {label: index for index, label in enumerate(source.relations)}
    if unknown := [label for label in graph.relations if label not in source_ids]:
        raise InvalidDataError(
            f"{name}: expected only relations of train in inference, valid and test; "
            f"got {unknown[0]!r}"
        )
    relation_ids = np.array([source_ids[label] for label in graph.relations])
    train, valid, test = splits = [graph.get_split(split).copy() for split in SPLITS]
    for triples in splits:
        triples[:, RELATION] = relation_ids[triples[:, RELATION]]
    graph = replace(graph, relations=source.relations, train=train, valid=valid, test=test)
    return replace(graph, background=source.concatenate_splits())


def merge_background(graph: Graph) -> Graph:
    """Return `graph` with its background in train. Those entities follow its own, unlabeled."""
    assert graph.background is not None
    offset, count = len(graph.entities), graph.background[:, ::2].max() + 1
    facts = np.vstack([graph.train, graph.background + np.array([offset, 0, offset], np.int32)])
    entities = graph.entities + [""] * count
    return replace(graph, entities=entities, train=facts, train_weights=None, background=None)
