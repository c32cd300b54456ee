"""Nearest neighbors in the space of entity embeddings."""

import numpy as np

from kbtext.data.graph import Graph
from kbtext.embeddings.representation import EntityRepresentation
from kbtext.errors import NotFiniteError
from kbtext.prediction.results import Neighbor
from kbtext.utils.arrays import Float32Array

_ENTITY_CHUNK_SIZE = 1 << 16


def find_neighbors(
    entities: EntityRepresentation, graph: Graph, entity_id: int, top_k: int
) -> list[Neighbor]:
    """Return the `top_k` other trained `entities` with the highest cosine to `entity_id`."""
    query = entities.embed(np.array([entity_id]))
    cosines = np.concatenate(
        [
            chunk @ query[0] / (_compute_norms(chunk) * _compute_norms(query))
            for chunk in entities.iterate_chunks(_ENTITY_CHUNK_SIZE)
        ]
    )[: graph.embedded_entity_count]
    if not np.isfinite(cosines).all():
        raise NotFiniteError("similarity")
    order = np.argsort(-cosines, kind="stable")
    return [
        Neighbor(graph.entities[i], float(cosines[i])) for i in order[order != entity_id][:top_k]
    ]


def _compute_norms(vectors: Float32Array) -> Float32Array:
    return np.maximum(np.linalg.norm(vectors, axis=1), 1e-15)
