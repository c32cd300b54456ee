"""Adds facts, known negatives and descriptions to the data of a run."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from kbtext.data.attributes import add_attributes
from kbtext.data.extra_triples import get_truth_values
from kbtext.data.graph import COLUMN, SIDES, SPLITS, Field, Graph
from kbtext.data.label_index import LabelIndex
from kbtext.data.normal_forms import normalize_label
from kbtext.data.training_data import TrainingData
from kbtext.errors import InvalidDataError
from kbtext.utils.arrays import BoolArray, Int32Array, Int64Array, isin_sorted

log = logging.getLogger(__name__)


def extend_data(
    data: TrainingData, rows: pa.Table | None, descriptions: Mapping[str, str], source: str
) -> tuple[TrainingData, Int64Array]:
    """Add `rows` to the training split of `data`. Nothing that `data` holds is lost.

    Args:
        data: The data of a run.
        rows: The result of `read_triples`, if there are facts. A false row is a known negative.
        descriptions: Texts by label or unambiguous name. Each replaces any earlier one.
        source: The name of `rows` in messages.

    Returns:
        The extended data, and the new id of each entity of `data`.

    Raises:
        InvalidDataError: If a relation is not in train.
    """
    graph, resolver = data.graph, _LabelResolver(data.graph)
    triples, is_true = np.zeros((0, 3), np.int32), np.zeros(0, bool)
    if rows is not None:
        triples, is_true = resolver.encode_rows(rows, source), get_truth_values(rows)
    described_ids = resolver.encode_entities(descriptions)
    labels = resolver.entities
    texts = {labels[x]: text for x, text in zip(described_ids, descriptions.values(), strict=True)}
    graph = replace(graph, entities=labels, entity_descriptions=graph.entity_descriptions | texts)
    if rows is not None:
        graph = _add_row_attributes(graph, rows, triples)

    graph, negatives = _add_triples(graph, data.negatives, rows, triples, is_true)
    # The entities of train have the lowest ids, followed by those of valid and test.
    tiers = np.full(len(labels), 2)
    tiers[graph.concatenate_splits()[:, ::2]], tiers[graph.train[:, ::2]] = 1, 0
    order = np.argsort(tiers, kind="stable")
    new_ids = np.argsort(order)

    def renumber_entities(ids: Int32Array) -> Int32Array:
        ids = ids.copy()
        ids[:, ::2] = new_ids[ids[:, ::2]]
        return ids

    train, valid, test = (renumber_entities(graph.get_split(split)) for split in SPLITS)
    graph = replace(graph, entities=[labels[x] for x in order], train=train, valid=valid, test=test)
    if text := data.text:
        heads, tails = (new_ids[ids].astype(np.int32) for ids in (text.heads, text.tails))
        text = replace(text, heads=heads, tails=tails)
    negatives = {split: renumber_entities(ids) for split, ids in negatives.items() if len(ids)}
    extended = TrainingData(graph, text, data.sentences, negatives, data.is_presplit)
    return extended, new_ids[: len(data.graph.entities)]


class _LabelResolver:
    """Maps labels and names to ids, appending each unknown entity to `entities`."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._index = graph, LabelIndex(graph)
        self.entities = list(graph.entities)
        self._new_ids: dict[str, int] = {}

    def encode_entities(self, labels: Iterable[str]) -> list[int]:
        return list(map(self._get_entity_id, labels))

    def encode_rows(self, rows: pa.Table, source: str) -> Int32Array:
        heads, tails = (self.encode_entities(rows[side].to_pylist()) for side in SIDES)
        labels = rows["relation"].to_pylist()
        ids = {label: self._get_relation_id(label, source) for label in dict.fromkeys(labels)}
        return np.column_stack([heads, [ids[x] for x in labels], tails]).astype(np.int32)

    def _get_entity_id(self, label: str) -> int:
        if self._index.has_label("head", label):
            return self._index.get_id("head", label)
        entity_id = self._new_ids.setdefault(normalize_label(label), len(self.entities))
        if entity_id == len(self.entities):
            self.entities.append(label)
        return entity_id

    def _get_relation_id(self, label: str, source: str) -> int:
        index = self._index
        if index.has_label("relation", label):
            relation_id = index.get_id("relation", label)
            if relation_id < self._graph.trained_relation_count:
                return relation_id
        raise InvalidDataError(
            f"{source}: {index.format_unknown_label('relation', label)}. A new relation needs "
            "training: use `kbtext train --start_from`"
        )


def _add_row_attributes(graph: Graph, rows: pa.Table, triples: Int32Array) -> Graph:
    """Add the names and types in `rows`, whose labels may be spelled as names."""
    field: Field
    for field, column in COLUMN.items():
        labels = pa.array(graph.get_labels(field)).take(triples[:, column])
        rows = rows.set_column(column, field, labels)
    stated, types = add_attributes(graph, rows), dict(graph.entity_types)
    for label, values in stated.entity_types.items():
        types[label] = list(dict.fromkeys(types.get(label, []) + values))
    return replace(graph, entity_names=stated.entity_names | graph.entity_names, entity_types=types)


def _add_triples(
    graph: Graph,
    negatives: Mapping,
    rows: pa.Table | None,
    triples: Int32Array,
    is_true: BoolArray,
) -> tuple[Graph, dict]:
    """Append the distinct new `triples`. A fact takes precedence over an equal negative."""
    keys = graph.pack_triples(triples)

    def select_new_rows(mask: BoolArray, known: Int32Array) -> Int64Array:
        indices = np.flatnonzero(mask & ~isin_sorted(keys, np.sort(graph.pack_triples(known))))
        return np.sort(indices[np.unique(keys[indices], return_index=True)[1]])

    fact_rows, weights = select_new_rows(is_true, graph.concatenate_splits()), graph.train_weights
    has_weights = rows is not None and "weight" in rows.column_names
    if weights is not None or has_weights:
        added = rows["weight"].to_numpy() if rows and has_weights else np.ones(len(triples))
        weights = np.ones(len(graph.train), np.float32) if weights is None else weights
        weights = np.append(weights, added[fact_rows]).astype(np.float32)
    graph = replace(
        graph, train=np.vstack([graph.train, triples[fact_rows]]), train_weights=weights
    )

    fact_keys = np.sort(graph.pack_triples(graph.concatenate_splits()))
    is_fact = isin_sorted(keys, fact_keys)
    if count := np.count_nonzero(is_fact & ~is_true):
        log.warning("Skipped %d negatives that are known facts, as no fact is ever removed", count)
    added_keys = np.sort(keys[fact_rows])
    kept = {
        split: ids[~isin_sorted(graph.pack_triples(ids), added_keys)]
        for split, ids in negatives.items()
    }
    if removed_count := sum(map(len, negatives.values())) - sum(map(len, kept.values())):
        log.warning("%d known negatives are now facts", removed_count)
    known = np.vstack([triples[:0], *kept.values()])
    negative_rows = select_new_rows(~is_true & ~is_fact, known)
    kept["train"] = np.vstack([kept.get("train", triples[:0]), triples[negative_rows]])
    log.info(
        "Added %s facts and %s known negatives; %s rows were known already",
        *(f"{len(fact_rows):,}", f"{len(negative_rows):,}"),
        f"{len(triples) - len(fact_rows) - len(negative_rows):,}",
    )
    return graph, kept
