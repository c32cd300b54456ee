"""Samples the triples outside the training split, with known sampling rates.

The sample has held-out facts, the best answers to a sample of queries, and uniformly drawn
answers to those queries. Most of the queries are plausible ones, with or without an answer.
"""

from typing import NamedTuple

import numpy as np

from kbtext.data.graph import RELATION, Graph
from kbtext.ranking.ranker import Ranker
from kbtext.relation_paths.directed_triples import DirectedTriples
from kbtext.reranking.features import FeatureExtractor
from kbtext.reranking.query_pool import list_plausible_queries, orient_triples, retrieve_answers
from kbtext.utils.arrays import (
    BoolArray,
    Float64Array,
    Int32Array,
    Int64Array,
    IntArray,
    isin_sorted,
    pack_pairs,
    unpack_pairs,
)

_MIN_QUERY_COUNT, _MAX_QUERY_COUNT = 1000, 24_000
_MAX_SCORE_COUNT = 2_000_000_000  # Queries × entities, which bounds the time on a large graph.
_FACTS_PER_QUERY = 2  # Limits the held-out facts, whose queries are ranked too.
_MIN_OTHER_QUERY_COUNT = 500  # Drawn from all queries, plausible or not.
# The probability that the candidate at each rank of a sampled query is sampled.
_RANK_RATES = np.minimum(1, (6 / np.arange(1, 65)) ** 2)
_UNIFORM_CANDIDATE_COUNT = 2  # For each sampled query.


class PoolSample(NamedTuple):
    """A sample of triples, sorted by relation.

    Attributes:
        triples: Ids of shape `(triple_count, 3)`.
        is_held_out: Whether each is a fact of valid or test.
        is_retrieved: Whether each is among the best answers to a plausible query.
        rates: The probability with which each would be sampled if it were not held out.
    """

    triples: Int32Array
    is_held_out: BoolArray
    is_retrieved: BoolArray
    rates: Float64Array

    def select_rows(self, rows: IntArray) -> PoolSample:
        """Return the triples with the indices `rows`."""
        return PoolSample._make(column[rows] for column in self)

    def select_retrieved_negatives(self) -> PoolSample:
        """Return the negatives that have high rates, whose weighted sums have a low variance."""
        return self.select_rows(np.flatnonzero(self.is_retrieved & ~self.is_held_out))


def sample_pool(
    ranker: Ranker, extractor: FeatureExtractor, directions: IntArray, rng: np.random.Generator
) -> PoolSample:
    """Sample triples of `extractor.graph`, querying `ranker` along each relation's direction."""
    graph, entity_count = extractor.graph, extractor.graph.embedded_entity_count
    query_limit = int(np.clip(_MAX_SCORE_COUNT // entity_count, _MIN_QUERY_COUNT, _MAX_QUERY_COUNT))
    held_out = list_held_out_facts(graph)
    if len(held_out) > (fact_limit := _FACTS_PER_QUERY * query_limit):
        held_out = rng.permutation(held_out)[:fact_limit]
    facts = orient_triples(held_out, directions)
    fact_count = len(facts.sources)

    directions = directions[: graph.trained_relation_count]
    plausible_keys = _pack_queries(list_plausible_queries(extractor.statistics, graph, directions))
    query_count = min(query_limit, len(plausible_keys))
    plausible_rate = query_count / len(plausible_keys)
    total_count = len(directions) * entity_count
    other_count = min(total_count, max(_MIN_OTHER_QUERY_COUNT, query_count // 10))
    other_relations, other_sources = unpack_pairs(
        rng.choice(total_count, other_count, replace=False), entity_count
    )
    other_keys = pack_pairs(directions[other_relations], other_sources)
    sampled_keys = np.append(
        plausible_keys[rng.random(len(plausible_keys)) < plausible_rate],
        other_keys[~isin_sorted(other_keys, plausible_keys)],
    )

    # The facts' queries are ranked too, as a fact's rank determines its rate.
    query_keys, rows = np.unique(np.append(_pack_queries(facts), sampled_keys), return_inverse=True)
    fact_rows, sampled_rows = np.split(rows, [fact_count])
    directed_ids, sources = unpack_pairs(query_keys)
    queries = DirectedTriples(sources, directed_ids, np.zeros_like(sources))
    top_ids, _ = retrieve_answers(ranker, graph, queries, len(_RANK_RATES), graph.train)
    is_plausible = isin_sorted(query_keys, plausible_keys)
    query_rates = np.where(is_plausible, plausible_rate, other_count / total_count)

    rank_rates = _RANK_RATES[: top_ids.shape[1]]
    indices, ranks = np.nonzero(rng.random((len(sampled_rows), len(rank_rates))) < rank_rates)
    top_rows, uniform_rows = sampled_rows[indices], sampled_rows.repeat(_UNIFORM_CANDIDATE_COUNT)
    rows = np.concatenate([fact_rows, top_rows, uniform_rows])
    uniform_targets = rng.integers(entity_count, size=len(uniform_rows))
    targets = np.concatenate([facts.targets, top_ids[top_rows, ranks], uniform_targets])
    triples = DirectedTriples(sources[rows], directed_ids[rows], targets).to_triples()
    target_rates = np.dot(top_ids[rows] == targets[:, None], rank_rates)
    is_retrieved = is_plausible[rows] & (target_rates > 0)
    target_rates += _UNIFORM_CANDIDATE_COUNT / entity_count

    is_held_out = np.arange(len(rows)) < fact_count
    rates = query_rates[rows] * target_rates
    known_keys = np.sort(graph.pack_triples(graph.concatenate_splits()))
    used_rows = np.flatnonzero(is_held_out | ~isin_sorted(graph.pack_triples(triples), known_keys))
    order = used_rows[np.argsort(triples[used_rows, RELATION], kind="stable")]
    return PoolSample(triples, is_held_out, is_retrieved, rates).select_rows(order)


def list_held_out_facts(graph: Graph) -> Int32Array:
    """List the distinct facts of valid and test that can be scored, and are not in train."""
    facts = np.unique(graph.select_embedded(np.concatenate([graph.valid, graph.test])), axis=0)
    training_keys = np.sort(graph.pack_triples(graph.train))
    return facts[~isin_sorted(graph.pack_triples(facts), training_keys)]


def _pack_queries(queries: DirectedTriples) -> Int64Array:
    return pack_pairs(queries.directed_ids, queries.sources)
