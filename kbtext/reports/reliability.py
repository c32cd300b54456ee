"""Measures the calibration of a run's probabilities on facts that they were not fitted to."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kbtext.data.graph import RELATION, Graph, Split
from kbtext.data.mirrors import NO_MIRROR, find_mirror_relations
from kbtext.data.training_data import TrainingData
from kbtext.runs.run import Run
from kbtext.utils.arrays import BoolArray, Int32Array

_MIN_FACT_COUNT = 50
_BIN_EDGES = 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0


class ReliabilityBin(NamedTuple):
    """The `fact_count` discoveries with a probability from `low` to `high`."""

    low: float
    high: float
    fact_count: int
    mean_probability: float
    precision: float


def measure_reliability(run: Run, split: Split) -> list[ReliabilityBin]:
    """Remove `split` from the graph, and count how many of the discoveries are its facts.

    The run's own probability model has seen valid and test, so a new one is fitted on the other of
    the two. The result is empty if either has fewer than `_MIN_FACT_COUNT` facts.
    """
    graph = run.graph
    hidden = graph.select_embedded(graph.get_split(split))
    held_out = graph.test if split == "valid" else graph.valid
    if min(len(hidden), len(graph.select_embedded(held_out))) < _MIN_FACT_COUNT:
        return []
    graph = replace(graph, valid=held_out, test=held_out[:0])
    negatives = {name: triples for name, triples in run.data.negatives.items() if name != split}
    artifacts = run.artifacts
    if graph.background is None:  # Nothing was fitted to an inference graph.
        artifacts = replace(artifacts, held_out_model=None, refit=None)
    reduced_run = Run(run.settings, TrainingData(graph, negatives=negatives), artifacts)
    discoveries = reduced_run.discover(
        min_probability=_BIN_EDGES[0],
        missing_fraction=len(hidden) / (len(hidden) + len(graph.train) + len(held_out)),
    )
    if not discoveries:
        return []

    triples = reduced_run.label_index.encode_rows([fact[:3] for fact in discoveries])
    probabilities = np.array([fact.probability for fact in discoveries])
    is_hidden = np.isin(graph.pack_triples(triples), graph.pack_triples(hidden))
    # A split may hold a fact out together with its mirror, which a missing fact is not.
    bin_indices = np.where(
        _find_mirrors(triples, graph), -1, np.digitize(probabilities, _BIN_EDGES[1:-1])
    )
    return [
        ReliabilityBin(*edges, int(rows.sum()), probabilities[rows].mean(), is_hidden[rows].mean())
        for index, edges in enumerate(pairwise(_BIN_EDGES))
        if (rows := bin_indices == index).any()
    ]


def _find_mirrors(triples: Int32Array, graph: Graph) -> BoolArray:
    """Test which of `triples` mirror a fact of `graph`."""
    facts = graph.concatenate_splits()
    mirrors = facts[:, ::-1].copy()
    mirrors[:, RELATION] = find_mirror_relations(facts, len(graph.relations))[facts[:, RELATION]]
    mirror_keys = graph.pack_triples(mirrors[mirrors[:, RELATION] != NO_MIRROR])
    return np.isin(graph.pack_triples(triples), mirror_keys)
