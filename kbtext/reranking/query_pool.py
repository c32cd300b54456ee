"""The queries under which missing facts are sought, and the facts that are ruled out."""

import numpy as np

from kbtext.data.graph import HEAD, RELATION, SIDES, TAIL, Graph
from kbtext.data.indexes import FilterIndex
from kbtext.evidence.graph_statistics import NO_ROLE, GraphStatistics
from kbtext.ranking.ranker import Ranker
from kbtext.relation_paths.directed_ids import is_inverse, to_directed_ids
from kbtext.relation_paths.directed_triples import DirectedTriples
from kbtext.utils.arrays import BoolArray, Float32Array, Int32Array, Int64Array, IntArray

_MIN_RELATIVE_COMPATIBILITY = 0.1  # As a fraction of the median of the entities with the role.
# The limit on a relation's queries without an answer. The budget is shared by all relations.
_NEW_QUERIES_PER_KNOWN, _EXTRA_QUERY_COUNT, _EXTRA_QUERY_BUDGET = 3, 200, 50_000
_OVERSAMPLING = 30  # The compatibility is computed for this multiple of that limit.
_MIN_SYMMETRY = 0.01


def choose_directions(statistics: GraphStatistics) -> Int64Array:
    """Return, for each relation, the directed id whose queries have the fewest answers.

    A person has few nationalities and a country has many nationals, so the few best answers to
    each person's query cover the relation.
    """
    forward_sizes, inverse_sizes = statistics.domain_sizes.reshape(-1, 2).T
    return to_directed_ids(np.arange(len(forward_sizes)), inverse_sizes > forward_sizes)


def orient_triples(triples: Int32Array, directions: IntArray) -> DirectedTriples:
    """Orient each of `triples` along its relation's entry of `directions`."""
    forward = DirectedTriples.from_triples(triples)
    is_forward = forward.directed_ids == directions[triples[:, RELATION]]
    return DirectedTriples(*np.where(is_forward, forward, forward.reverse()))


def list_plausible_queries(
    statistics: GraphStatistics, graph: Graph, directed_ids: IntArray
) -> DirectedTriples:
    """List the queries of `directed_ids` whose entity has that role, or is compatible with it."""
    parts = [np.zeros((3, 0), np.int32)]
    extra_count = min(_EXTRA_QUERY_COUNT, -(-_EXTRA_QUERY_BUDGET // len(graph.relations)))
    for directed_id in directed_ids[statistics.domain_sizes[directed_ids] > 0]:
        limit = _NEW_QUERIES_PER_KNOWN * statistics.domain_sizes[directed_id] + extra_count
        members, others = statistics.find_related_entities(directed_id, _OVERSAMPLING * limit)
        entities = np.append(members, others)
        values = statistics.compute_compatibility(entities, np.full_like(entities, directed_id))[0]
        member_values, values = np.split(values, [len(members)])
        rows = np.flatnonzero(values > _MIN_RELATIVE_COMPATIBILITY * np.median(member_values))
        rows = rows[np.argsort(-values[rows], kind="stable")[:limit]]
        sources = np.sort(np.append(members, others[rows]))
        parts.append(np.stack([sources, 0 * sources + directed_id, 0 * sources], dtype=np.int32))
    return DirectedTriples(*np.concatenate(parts, axis=1))


def retrieve_answers(
    ranker: Ranker, graph: Graph, queries: DirectedTriples, top_k: int, known_facts: Int32Array
) -> tuple[Int32Array, Float32Array]:
    """Return `Ranker.find_top_k` for `queries` of both directions, without `known_facts`."""
    top_k, triples = min(top_k, graph.embedded_entity_count), queries.to_triples()
    ids = np.empty((len(triples), top_k), np.int32)
    scores = np.empty(ids.shape, np.float32)
    for side in SIDES:
        rows = np.flatnonzero(is_inverse(queries.directed_ids) == (side == "head"))
        if len(rows):
            index = FilterIndex(graph, graph.select_embedded(known_facts), side)
            ids[rows], scores[rows] = ranker.find_top_k(
                triples[rows],
                side,
                top_k,
                candidate_count=graph.embedded_entity_count,
                exclusions=lambda block: index.find_answers(triples[rows[block]]),  # noqa: B023
            )
    return ids, scores


def is_plausible(statistics: GraphStatistics, graph: Graph, triples: Int32Array) -> BoolArray:
    """Test that `triples` break none of the constraints that the training split observes.

    An entity must have its role, or be compatible with it. It can be its own answer only if the
    relation has such a fact, and a fact can be reversed only if the relation has such a pair.
    """
    forward = DirectedTriples.from_triples(triples)
    sources, directed_ids, targets = forward
    reflexive_relations = graph.train[graph.train[:, HEAD] == graph.train[:, TAIL], RELATION]
    result = (sources != targets) | np.isin(triples[:, RELATION], reflexive_relations)
    is_reversed = statistics.has_edges(statistics.find_roles(targets, directed_ids), sources)
    result &= ~is_reversed | (statistics.symmetry[directed_ids] >= _MIN_SYMMETRY)
    for entities, ids, _ in (forward, forward.reverse()):
        has_role = statistics.find_roles(entities, ids) != NO_ROLE
        result &= has_role | (statistics.compute_compatibility(entities, ids)[0] > 0)
    return result
