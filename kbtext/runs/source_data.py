"""Carries the data of a source run over to a warm start, so that it needs only the new facts."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtext.data.graph import COLUMN, SPLITS, Field, Graph
from kbtext.data.normal_forms import find_labels
from kbtext.storage.run_directory import RunDirectory
from kbtext.utils.arrays import Int32Array, isin_sorted

log = logging.getLogger(__name__)


class SourceData:
    """The facts, weights, known negatives, names and types of the run in `directory`.

    Whatever the new dataset says about a triple or a label takes precedence.
    """

    def __init__(self, directory: RunDirectory) -> None:
        self._path = directory.path
        self._graph, self._negatives = directory.read_graph(), directory.read_negatives()
        self._labels = {field: pa.array(self._graph.get_labels(field)) for field in COLUMN}

    def extend_rows(self, rows: pa.Table) -> pa.Table:
        """Append the triples that `rows` lacks. It has labels, `split` and `is_true`."""
        graph, columns = self._graph, []
        for field, column in COLUMN.items():
            ids = find_labels(rows[field], graph.get_labels(field))
            # The source's Unicode form is used, so that its weights are found by label.
            labels = pc.coalesce(self._labels[field].take(ids), rows[field])
            rows = rows.set_column(column, field, labels)
            columns.append(ids.fill_null(-1).to_numpy())
        stated = np.column_stack(columns)
        stated_keys = np.sort(graph.pack_triples(stated[(stated >= 0).all(axis=1)]))
        stated_splits = pc.unique(rows["split"].filter(rows["is_true"])).to_pylist()

        parts = []
        for index, split in enumerate(SPLITS):
            # Facts join train if their split is yet to be cut from it. `preserve_source_splits`
            # then moves them back.
            facts = self._decode_triples(
                graph.get_split(split), index if index in stated_splits else 0, is_true=True
            )
            if split == "train" and graph.train_weights is not None:
                facts = facts.append_column("weight", pa.array(graph.train_weights))
            parts.append((graph.get_split(split), facts))
            if (negatives := self._negatives.get(split)) is not None:
                parts.append((negatives, self._decode_triples(negatives, index, is_true=False)))
        tables = [x.filter(~isin_sorted(graph.pack_triples(ids), stated_keys)) for ids, x in parts]
        if not (count := sum(map(len, tables))):
            return rows
        log.info(
            "Added %s triples of %s that the dataset lacks. To omit them, pass "
            "--keep_source_data false",
            *(f"{count:,}", self._path),
        )
        rows = pa.concat_tables([*filter(len, tables), rows], promote_options="permissive")
        if "weight" in rows.column_names:
            index = rows.column_names.index("weight")
            rows = rows.set_column(index, "weight", rows["weight"].fill_null(1))
        return rows

    def add_attributes(self, graph: Graph) -> Graph:
        """Return `graph` with the source's names and types for the labels that have none."""

        def merge_values(name: str, field: Field) -> dict[str, Any]:
            source = getattr(self._graph, name)
            inherited = {x: source[x] for x in graph.get_labels(field) if x in source}
            return inherited | getattr(graph, name)

        return replace(
            graph,
            entity_names=merge_values("entity_names", "head"),
            entity_types=merge_values("entity_types", "head"),
            relation_names=merge_values("relation_names", "relation"),
        )

    def _decode_triples(self, triples: Int32Array, split_index: int, *, is_true: bool) -> pa.Table:
        columns: dict[str, Any] = {
            field: self._labels[field].take(triples[:, column]) for field, column in COLUMN.items()
        }
        columns["split"] = np.full(len(triples), split_index, np.int8)
        return pa.table(columns | {"is_true": np.full(len(triples), is_true)})
