"""Warm start: initializing a run from a source run, on a graph that may have grown since."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa

from kbtext.config import Settings
from kbtext.data.graph import COLUMN, SPLITS, Field, Graph
from kbtext.data.mirrors import find_mirror_relations, group_mirrored_facts
from kbtext.data.triples import build_graph
from kbtext.errors import InvalidArgumentError
from kbtext.runs.settings import MODEL_SETTINGS
from kbtext.storage import keys
from kbtext.storage.checkpoint import Weights
from kbtext.storage.run_directory import RunDirectory
from kbtext.training.initial_weights import InitialWeights
from kbtext.utils.arrays import Int32Array, SparseRows, isin_sorted

log = logging.getLogger(__name__)

# The tables that carry over, and the field whose ids index their rows.
_FIELDS: dict[str, Field] = {
    keys.ENTITIES: "head",
    keys.ENTITY_INPUTS: "head",
    keys.RELATIONS: "relation",
}


def preserve_source_splits(graph: Graph, settings: Settings, *, is_presplit: bool) -> Graph:
    """Move the triples that the source run trained on to train, as they cannot be held out.

    Unless `graph` `is_presplit` by the user, the triples that it held out keep their split
    too, and a new fact joins its mirror. Otherwise few held-out triples would remain.
    """
    source_run = settings.start_from
    assert source_run
    source_graph, triples = RunDirectory(source_run).read_graph(), graph.concatenate_splits()
    source_triples = np.column_stack(
        [_map_ids(graph, source_graph, field)[triples[:, i]] for field, i in COLUMN.items()]
    )
    has_source_labels = (source_triples >= 0).all(axis=1)
    source_keys = source_graph.pack_triples(np.maximum(source_triples, 0))

    original = np.repeat(range(len(SPLITS)), [len(graph.get_split(name)) for name in SPLITS])
    source_indices = np.full(len(triples), len(SPLITS))  # `len(SPLITS)` marks a new fact.
    for split in SPLITS[:1] if is_presplit else reversed(SPLITS):
        split_keys = np.sort(source_graph.pack_triples(source_graph.get_split(split)))
        is_in_split = has_source_labels & isin_sorted(source_keys, split_keys)
        source_indices[is_in_split] = SPLITS.index(split)
    if settings.group_mirrors and not is_presplit:
        groups = group_mirrored_facts(triples, find_mirror_relations(triples, len(graph.relations)))
        group_indices = np.full(len(triples), len(SPLITS))
        np.minimum.at(group_indices, groups, source_indices)
        is_new = source_indices == len(SPLITS)
        source_indices[is_new] = group_indices[groups[is_new]]
    split_indices = np.where(source_indices < len(SPLITS), source_indices, original)
    if (split_indices == original).all():
        return graph

    sizes = np.bincount(split_indices, minlength=len(SPLITS))
    if not sizes.all():
        raise InvalidArgumentError(
            f"start_from: {source_run} trained on all of {SPLITS[sizes.argmin()]}, so hold out "
            "other triples"
        )
    log.log(
        logging.WARNING if is_presplit else logging.INFO,
        "To hold out nothing that %s trained on, the splits now have %s triples",
        source_run,
        ", ".join(f"{size:,} {name}" for name, size in zip(SPLITS, sizes, strict=True)),
    )
    table = pa.table(
        {
            field: pa.array(graph.get_labels(field)).take(triples[:, i])
            for field, i in COLUMN.items()
        }
    )
    resplit = build_graph({name: table.filter(split_indices == i) for i, name in enumerate(SPLITS)})
    weights = graph.train_weights
    if weights is not None:
        weights = np.pad(weights, (0, len(triples) - len(weights)), "mean")[split_indices == 0]
    fields = {name: getattr(resplit, name) for name in ("entities", "relations", *SPLITS)}
    return replace(graph, **fields, train_weights=weights)


def read_source_weights(settings: Settings, graph: Graph) -> InitialWeights:
    """Read the weights and accumulators of `settings.start_from` for the labels of `graph`."""
    assert settings.start_from
    directory = RunDirectory(settings.start_from)
    source_settings = directory.read_settings()
    differences = [
        f"{name} {getattr(source_settings, name)}"
        for name in MODEL_SETTINGS
        if getattr(source_settings, name) != getattr(settings, name)
    ]
    if differences:
        raise InvalidArgumentError(
            f"cannot start from {settings.start_from}: it has {', '.join(differences)}"
        )
    source_graph, checkpoint = directory.read_graph(), directory.read_checkpoint()

    def select_rows(field: Field, values: np.ndarray) -> SparseRows:
        source_ids = _map_ids(graph, source_graph, field)
        ids = np.flatnonzero((source_ids >= 0) & source_graph.is_trained(field, source_ids))
        return SparseRows(ids, values[source_ids[ids]])

    def select_weights(weights: Weights) -> dict[str, SparseRows]:
        rows = {key: select_rows(_FIELDS[key], weights[key]) for key in _FIELDS.keys() & weights}
        if (projection := weights.get(keys.ENTITY_PROJECTION)) is not None:
            rows[keys.ENTITY_PROJECTION] = SparseRows(np.arange(len(projection)), projection)
        return rows

    weights = select_weights(checkpoint.selected_weights)
    return InitialWeights(
        entity_vectors=weights.get(keys.ENTITY_INPUTS),
        weights=weights,
        accumulators=select_weights(checkpoint.accumulators),
    )


def _map_ids(graph: Graph, source_graph: Graph, field: Field) -> Int32Array:
    """Return the id in `source_graph` of each label of `graph`, or -1."""
    source_ids = {label: index for index, label in enumerate(source_graph.get_labels(field))}
    return np.array([source_ids.get(label, -1) for label in graph.get_labels(field)], np.int32)
