"""The overlap between splits: the ways in which an earlier split reveals a held-out fact."""

import numpy as np

from kbtext.data.graph import RELATION, SPLITS, Graph, Split
from kbtext.data.indexes import TripleIndex
from kbtext.data.mirrors import find_mirror_relations
from kbtext.utils.arrays import BoolArray

Overlap = dict[str, BoolArray]
"""Masks over the triples of a split, by their key in `metrics.json`."""


def find_overlaps(graph: Graph, split: Split) -> dict[Split, Overlap]:
    """Compare the triples of `split` with each split that precedes it.

    Returns:
        For each such split, the triples that it has too (`repeated`), those whose mirror it has
        (`mirrored`), and those whose two entities it links in any way (`linked`).
    """
    triples = graph.get_split(split)
    mirrors = find_mirror_relations(graph.concatenate_splits(), len(graph.relations))
    overlaps = {}
    for name in SPLITS[: SPLITS.index(split)]:
        facts = graph.get_split(name)
        index = TripleIndex(graph, facts, "relation")
        rows, matches = index.find_matches(triples)
        is_repeated = triples[rows, RELATION] == facts[matches, RELATION]
        reversed_rows, matches = index.find_matches(triples[:, ::-1])
        first, second = triples[reversed_rows, RELATION], facts[matches, RELATION]
        is_mirrored = (mirrors[first] == second) | (mirrors[second] == first)
        rows_by_key = {
            "repeated": rows[is_repeated],
            "mirrored": reversed_rows[is_mirrored],
            "linked": np.append(rows, reversed_rows),
        }
        overlaps[name] = {
            key: np.bincount(x, minlength=len(triples)) > 0 for key, x in rows_by_key.items()
        }
    return overlaps
