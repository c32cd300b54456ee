"""Assembling tables of facts into a dataset: a graph, its known negatives and its weights."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtext.data.attributes import add_attributes, qualify_ids_by_type
from kbtext.data.facts import LABEL_COLUMNS
from kbtext.data.graph import COLUMN, SPLITS, Graph, Split
from kbtext.data.label_index import UNKNOWN_ID, LabelIndex
from kbtext.data.normal_forms import find_labels, merge_normal_forms
from kbtext.data.splitting import SplitOptions, split_negatives, split_triples
from kbtext.data.triples import build_graph
from kbtext.errors import InvalidDataError
from kbtext.utils.arrays import Float32Array, Int32Array

log = logging.getLogger(__name__)

type RowExtender = Callable[[pa.Table], pa.Table]
"""Maps a table of labels, with the columns `split` and `is_true`, to a longer one."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """A graph, and the parts of its source that stay valid if its facts are split again.

    Attributes:
        graph: The labels and the three splits.
        is_presplit: Whether the source determines the test split.
        negatives: The labels of the triples that are known to be false, by split.
        weighted_facts: The labels and the weight of every fact, if the source has weights.
        source_graph: The graph to train on, if `graph` is an inference graph.
    """

    graph: Graph
    is_presplit: bool
    negatives: dict[Split, pa.Table]
    weighted_facts: pa.Table | None
    source_graph: Graph | None = None

    def encode_negatives(self, graph: Graph) -> dict[Split, Int32Array]:
        """Return the negatives whose labels are in the train split of `graph`, as its ids."""
        if not self.negatives:
            return {}
        negatives, label_index = {}, LabelIndex(graph)
        for split, table in self.negatives.items():
            rows = zip(*(table[name].to_pylist() for name in LABEL_COLUMNS), strict=True)
            triples = label_index.encode_rows(list(rows))
            trained = triples[(triples != UNKNOWN_ID).all(axis=1)]
            if skipped_count := len(triples) - len(trained):
                template = "Skipped %d %s negatives with a label that is not in train"
                log.warning(template, skipped_count, split)
            if len(trained):
                negatives[split] = trained
        return negatives

    def find_train_weights(self, graph: Graph) -> Float32Array | None:
        """Return the weight of each row of `graph.train`, or 1 for a fact that has none."""
        if (facts := self.weighted_facts) is None:
            return graph.train_weights
        ids = [find_labels(facts[field], graph.get_labels(field)).to_numpy() for field in COLUMN]
        keys = pa.array(graph.pack_triples(np.column_stack(ids)))
        rows = pc.index_in(graph.pack_triples(graph.train), keys)
        return facts["weight"].take(rows).fill_null(1).to_numpy()


def build_dataset(
    tables: Mapping[Split, pa.Table],
    negative_tables: Mapping[Split, pa.Table],
    options: SplitOptions,
    *,
    seed: int,
    source: str,
    extend_rows: RowExtender | None = None,
) -> Dataset:
    """Make the splits that `tables` lacks, and assign ids.

    Args:
        tables: The results of `read_triples`, by split. Facts that are not split count as train.
        negative_tables: Triples that are known to be false, from files of their own.
        options: How to make the missing splits.
        seed: Determines those splits.
        source: The dataset's name in messages.
        extend_rows: Adds triples from another source, before any split is made.

    Raises:
        InvalidDataError: If a split would be empty.
    """
    rows = _concatenate_tables(tables, negative_tables, source)
    if "weight" in rows.column_names and "weight" not in tables["train"].column_names:
        rows = rows.drop_columns("weight")
    if extend_rows:
        rows = extend_rows(rows)
    facts = rows if pc.all(rows["is_true"]).as_py() else rows.filter(rows["is_true"])
    splits, negatives = _group_by_split(facts), {}
    if len(facts) < len(rows):
        negatives = _group_by_split(rows.filter(pc.invert(rows["is_true"])))
    is_presplit = "test" in splits
    if missing := {"train", *tables, *(["test"] if len(splits) > 1 else [])} - splits.keys():
        raise InvalidDataError(f"{source}: expected at least one true fact in {min(missing)}")

    if "train" in negatives:
        negatives["train"] = _drop_contradictions(negatives["train"], splits["train"])
    if "valid" not in splits:
        new_splits = split_triples(
            splits["train"], options, seed=seed, source=source, has_test=is_presplit
        )
        splits = new_splits | {split: splits[split] for split in splits if split == "test"}
        if len(negatives.get("train", ())):
            # A split that has negatives of its own receives no others.
            counts = {x: len(new_splits[x]) for x in SPLITS if x == "train" or x not in negatives}
            negatives |= split_negatives(negatives["train"], counts, seed=seed)
    elif options.valid_fraction is not None:
        log.warning("--valid_fraction is unused, as %s has a valid split", source)
    if is_presplit and options.test_fraction is not None:
        log.warning("--test_fraction is unused, as %s has a test split", source)

    graph = add_attributes(build_graph(splits), rows)
    log.info(
        "Read %s: %s entities, %s relations; %s triples%s",
        *(source, f"{len(graph.entities):,}", f"{len(graph.relations):,}"),
        ", ".join(f"{len(graph.get_split(name)):,} {name}" for name in SPLITS),
        f"; {sum(map(len, negatives.values())):,} known negatives" if negatives else "",
    )
    weighted_facts = (
        None if graph.train_weights is None else facts.select([*LABEL_COLUMNS, "weight"])
    )
    return Dataset(graph, is_presplit, negatives, weighted_facts)


def _concatenate_tables(
    tables: Mapping[Split, pa.Table], negative_tables: Mapping[Split, pa.Table], source: str
) -> pa.Table:
    """Return all rows with consistent labels, and the columns `split` and `is_true`."""
    parts = []
    for is_fact_table, tables_by_split in ((True, tables), (False, negative_tables)):
        for split, table in tables_by_split.items():
            columns = dict(zip(table.column_names, table.columns, strict=True))
            if len(tables) > 1 or not is_fact_table or "split" not in columns:
                if columns.pop("split", None) is not None:
                    log.info("%s: the column 'split' of %s is unused", source, split)
                columns["split"] = np.full(len(table), SPLITS.index(split), np.int8)
            if not (is_fact_table and "is_true" in columns):
                columns["is_true"] = np.full(len(table), is_fact_table)
            parts.append(pa.table(columns))
    rows = pa.concat_tables(parts, promote_options="permissive")
    heads, tails = merge_normal_forms([rows["head"], rows["tail"]])
    labels = heads, *merge_normal_forms([rows["relation"]]), tails
    for index, values in enumerate(labels):
        rows = rows.set_column(index, LABEL_COLUMNS[index], values)
    return qualify_ids_by_type(rows)


def _group_by_split(rows: pa.Table) -> dict[Split, pa.Table]:
    """Slice `rows`, which copies nothing unless a column has assigned the splits."""
    indices = rows["split"].to_numpy()
    if (indices[1:] < indices[:-1]).any():
        rows, indices = rows.take(np.argsort(indices, kind="stable")), np.sort(indices)
    bounds = pairwise(np.searchsorted(indices, np.arange(len(SPLITS) + 1, dtype=indices.dtype)))
    return {
        x: rows[start:end] for x, (start, end) in zip(SPLITS, bounds, strict=True) if end > start
    }


def _drop_contradictions(negatives: pa.Table, facts: pa.Table) -> pa.Table:
    negative_keys, fact_keys = (
        pc.binary_join_element_wise(*table.select(LABEL_COLUMNS).columns, "\n")
        for table in (negatives, facts)
    )
    is_fact = pc.is_in(negative_keys, fact_keys.filter(pc.is_in(fact_keys, negative_keys)))
    if count := pc.sum(is_fact).as_py():
        example = tuple(negative_keys.filter(is_fact)[0].as_py().split("\n"))
        log.warning("Skipped %d negatives that are also facts, such as %s", count, example)
    return negatives.filter(pc.invert(is_fact))
