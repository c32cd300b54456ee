"""t-SNE maps of the most frequent entities and relations."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from kbtext.data.graph import COLUMN, HEAD, RELATION, SIDES, TAIL, Field, Graph, Side
from kbtext.runs.run import Run
from kbtext.utils.arrays import Float32Array, Float64Array, Int32Array, IntArray

_MAX_POINTS = 500
_MIN_POINTS = 4
_COLOR_COUNT = 8
_WIDTH, _HEIGHT, _MARGIN = 1000, 620, 16
_MAX_CAPTION_LENGTH = 28
_CHARACTER_WIDTH, _LINE_HEIGHT = 6.5, 14  # In pixels, at the font size of `.map text` in page.css.

Role = tuple[Side, str]
"""A side and a relation label, such as the tail of `born_in`."""


class MapPoint(NamedTuple):
    x: float
    y: float
    label: str
    fact_count: int
    color_index: int | None
    """For an entity, the index of its most frequent role in `roles`, or None if that is absent."""
    caption: str
    """Empty if it would overlap the caption of a more frequent label."""


class EmbeddingMap(NamedTuple):
    points: list[MapPoint]
    roles: list[Role]
    """The roles that have a color. Empty in a map of relations."""
    width: int = _WIDTH
    height: int = _HEIGHT


def count_facts(graph: Graph, triples: Int32Array, field: Field) -> IntArray:
    """Count the occurrences in `triples` of each relation, or of each entity on either side."""
    columns = [RELATION] if field == "relation" else [HEAD, TAIL]
    return np.bincount(triples[:, columns].ravel(), minlength=len(graph.get_labels(field)))


def build_embedding_map(run: Run, field: Field) -> EmbeddingMap | None:
    """Map the labels of `field`, or return None if t-SNE has too few distinct vectors."""
    graph = run.graph
    fact_counts = count_facts(graph, graph.train, field)
    ids = np.argsort(-fact_counts, kind="stable")[: min(_MAX_POINTS, graph.count_trained(field))]
    vectors = run.embeddings.embed(field, ids)
    if vectors.shape[1] < 2 or len({vector.tobytes() for vector in vectors}) < _MIN_POINTS:
        return None
    coordinates = _compute_coordinates(vectors)
    labels = [graph.get_labels(field)[i] for i in ids]
    names = [graph.get_names(field).get(label, label) for label in labels]
    captions = _select_captions(names, coordinates)

    roles = [] if field == "relation" else _find_most_frequent_roles(graph, ids)
    colored_roles = [role for role, _ in Counter(roles).most_common(_COLOR_COUNT)]
    color_by_role = {role: index for index, role in enumerate(colored_roles)}
    color_indices = [color_by_role.get(role) for role in roles] or [0] * len(ids)
    columns = *coordinates.T.tolist(), labels, fact_counts[ids].tolist(), color_indices, captions
    return EmbeddingMap([MapPoint(*row) for row in zip(*columns, strict=True)], colored_roles)


def _compute_coordinates(vectors: Float32Array) -> Float64Array:
    from sklearn.manifold import TSNE  # Slow to import.

    perplexity = min(30, (len(vectors) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, metric="cosine", max_iter=500, random_state=0)
    projected = tsne.fit_transform(vectors).astype(float)
    normalized = (projected - projected.min(axis=0)) / np.ptp(projected, axis=0).clip(min=1e-9)
    plot_size = _WIDTH - _MAX_CAPTION_LENGTH * _CHARACTER_WIDTH - _MARGIN, _HEIGHT - 2 * _MARGIN
    return (_MARGIN + normalized * plot_size).round(1)


def _select_captions(names: list[str], coordinates: Float64Array) -> list[str]:
    """Truncate each of `names`, and blank the ones that would overlap an earlier caption."""
    boxes: list[tuple[float, float, float]] = []
    captions = []
    for name, (left, y) in zip(map(_truncate_name, names), coordinates, strict=True):
        right = left + (len(name) + 2) * _CHARACTER_WIDTH
        overlaps = any(
            left < box_right and box_left < right and abs(y - box_y) < _LINE_HEIGHT
            for box_left, box_right, box_y in boxes
        )
        captions.append("" if overlaps else name)
        if not overlaps:
            boxes.append((left, right, y))
    return captions


def _truncate_name(name: str) -> str:
    """Keep the most specific part: the end of an IRI or a Freebase relation, or else the start."""
    if len(name) <= _MAX_CAPTION_LENGTH:
        return name
    length = _MAX_CAPTION_LENGTH - 1
    return "…" + name[-length:] if "/" in name else name[:length] + "…"


def _find_most_frequent_roles(graph: Graph, entity_ids: IntArray) -> list[Role]:
    """Return each entity's most frequent role in train, which approximates its type."""
    row_by_entity = np.full(len(graph.entities), len(entity_ids))  # Others share a padding row.
    row_by_entity[entity_ids] = range(len(entity_ids))
    counts = np.zeros((len(entity_ids) + 1, len(SIDES), len(graph.relations)), int)
    for side_index, side in enumerate(SIDES):
        rows = row_by_entity[graph.train[:, COLUMN[side]]]
        np.add.at(counts[:, side_index], (rows, graph.train[:, RELATION]), 1)
    role_indices = (np.unravel_index(row.argmax(), row.shape) for row in counts[:-1])
    return [(SIDES[side], graph.relations[relation]) for side, relation in role_indices]
