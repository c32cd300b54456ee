"""The pool of new triples among which the most probable missing facts are sought."""

import logging

import numpy as np

from kbtext.data.graph import HEAD, RELATION, SIDES, TAIL
from kbtext.data.indexes import FilterIndex
from kbtext.ranking.ranker import Ranker
from kbtext.reranking.features import FeatureExtractor
from kbtext.reranking.query_pool import is_plausible, list_plausible_queries, retrieve_answers
from kbtext.utils.arrays import BoolArray, Int32Array, IntArray

log = logging.getLogger(__name__)

_ANSWERS_PER_QUERY = 8
_MAX_FUNCTIONAL_ANSWERS = 1.1  # The mean number of answers per query of a functional relation.


def find_new_triples(
    ranker: Ranker,
    extractor: FeatureExtractor,
    directed_ids: IntArray,
    entity_mask: BoolArray | None,
) -> Int32Array:
    """Find the best new answers to the plausible queries, including those that train never answers.

    Scoring every triple instead would cost entities² × relations. A functional relation, such as a
    country's capital, gets no second answer.

    Args:
        ranker: The first stage.
        extractor: Has the graph and its statistics.
        directed_ids: The direction in which to query each relation that is searched.
        entity_mask: If given, only triples whose head or tail it marks are returned.
    """
    graph, statistics = extractor.graph, extractor.statistics
    facts = graph.concatenate_splits()
    queries = list_plausible_queries(statistics, graph, directed_ids)
    log.info("Searching the answers to %s queries", f"{len(queries.sources):,}")
    ids, scores = retrieve_answers(ranker, graph, queries, _ANSWERS_PER_QUERY, facts)
    triples = queries.replace_targets(ids).to_triples()[np.isfinite(scores).ravel()]
    triples = select_entities(triples, entity_mask)
    for side in SIDES:
        index = FilterIndex(graph, facts, side)
        starts, ends = index.find_ranges(triples)
        answer_counts = index.compute_answers_per_query(len(graph.relations))
        is_functional = answer_counts[triples[:, RELATION]] < _MAX_FUNCTIONAL_ANSWERS
        triples = triples[~(is_functional & (ends > starts))]
    return triples[is_plausible(statistics, graph, triples)]


def select_entities(triples: Int32Array, entity_mask: BoolArray | None) -> Int32Array:
    """Return the `triples` whose head or tail `entity_mask` marks, or all if it is None."""
    if entity_mask is None:
        return triples
    return triples[entity_mask[triples[:, HEAD]] | entity_mask[triples[:, TAIL]]]
