"""Encoding tables of labels as a graph of ids."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtext.data.facts import Triples
from kbtext.data.graph import HEAD, RELATION, SPLITS, TAIL, Graph, Split
from kbtext.data.normal_forms import warn_about_typographic_variants
from kbtext.utils.arrays import Int32Array, isin_sorted

log = logging.getLogger(__name__)

type Facts = Triples | Mapping[str, Triples]
"""A dataset in memory: one table, or a table for each split."""


def build_graph(splits: Mapping[Split, pa.Table]) -> Graph:
    """Assign ids to the labels of `splits` in order of first appearance, starting with train.

    Logs a warning for duplicate triples, and for a first row that is probably a header.
    """
    tables = [splits[name] for name in SPLITS]
    entities, entity_ids = encode_labels([table[side] for table in tables for side in (HEAD, TAIL)])
    relations, relation_ids = encode_labels([table[RELATION] for table in tables])
    head_ids, tail_ids = entity_ids[::2], entity_ids[1::2]
    train, valid, test = map(np.column_stack, zip(head_ids, relation_ids, tail_ids, strict=True))
    weights = tables[0]["weight"].to_numpy() if "weight" in tables[0].column_names else None
    labels = entities.to_pylist(), relations.to_pylist()
    graph = Graph(*labels, train, valid, test, train_weights=weights)
    warn_about_typographic_variants(graph.entities)
    warn_about_typographic_variants(graph.relations)
    _warn_about_duplicates(graph)
    _warn_about_unrecognized_header(graph)
    return graph


def encode_labels(columns: Sequence[pa.ChunkedArray]) -> tuple[pa.Array, list[Int32Array]]:
    """Dictionary-encode several string `columns` together.

    Returns:
        The distinct labels in order of first appearance, and each column as indices into them.
    """
    chunks = [chunk for column in columns for chunk in column.chunks]
    encoded_chunks = pc.dictionary_encode(pa.chunked_array(chunks)).chunks
    ids = np.concatenate([chunk.indices.to_numpy() for chunk in encoded_chunks])
    boundaries = np.cumsum([len(column) for column in columns[:-1]], dtype=int)
    return encoded_chunks[-1].dictionary, np.split(ids, boundaries)


def _warn_about_duplicates(graph: Graph) -> None:
    """Duplicates are not removed, so that a benchmark stays as it was published."""
    keys = {name: np.sort(graph.pack_triples(graph.get_split(name))) for name in SPLITS}
    messages = []
    for index, name in enumerate(SPLITS):
        if duplicate_count := np.count_nonzero(np.diff(keys[name]) == 0):
            messages.append(f"{duplicate_count:,} repeated within {name}")
        for other_name in SPLITS[:index]:
            if overlap_count := np.count_nonzero(isin_sorted(keys[name], keys[other_name])):
                messages.append(f"{overlap_count:,} of {name} also in {other_name}")
    if messages:
        log.warning(
            "Some triples occur more than once: %s. None is removed; a held-out triple that is "
            "also in train inflates the metrics.",
            "; ".join(messages),
        )


def _warn_about_unrecognized_header(graph: Graph) -> None:
    """Such a header parses as a triple that starts every split, or has labels unique in train."""
    head, relation, tail = first_triple = graph.train[0]
    starts_every_split = all((graph.get_split(name)[0] == first_triple).all() for name in SPLITS)
    is_isolated = relation not in graph.train[1:, RELATION] and not (
        np.isin(graph.train[1:, [HEAD, TAIL]], [head, tail]).any()
    )
    if len(graph.train) > 1 and (starts_every_split or is_isolated):
        log.warning(
            "The first row of train (%s, %s, %s) was read as a triple. If it is a header, "
            "name the columns head, relation and tail, or pass their names to --columns.",
            graph.entities[head],
            graph.relations[relation],
            graph.entities[tail],
        )
