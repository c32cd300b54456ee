"""The source `peers`: collaborative filtering, in which similar entities vote for facts.

A feature of an entity is a directed relation with its target, such as (born_in, Paris). An entity's
peers are its nearest neighbors by the cosine similarity of their IDF-weighted features.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from kbtext.data.graph import HEAD, TAIL, Graph
from kbtext.evidence.context import EvidenceContext
from kbtext.evidence.signals import NO_REASONS, Signal
from kbtext.relation_paths.adjacency import RelationAdjacency
from kbtext.relation_paths.directed_ids import count_directed_ids, is_inverse, to_relation_ids
from kbtext.utils.arrays import (
    Float64Array,
    Int64Array,
    pack_pairs,
    sort_keys,
    split_by_cost,
    unpack_pairs,
)

_PEER_COUNT = 100
_MAX_DEGREE = 1000  # Limits a feature's entities and a peer's features, whose cost is quadratic.
_NORM_SMOOTHING = 10  # Added to each squared L2 norm, so one shared feature gives a low cosine.
_VOTE_SMOOTHING = 0.1  # Added to each relation's total, so weak votes give low fractions.
_MIN_VOTE_FRACTION = 0.005
_ENTRY_CHUNK_SIZE = 1 << 22


def compute_peer_signals(context: EvidenceContext) -> dict[str, Signal]:
    """Compute a triple's log fraction of the votes of its head's peers, and of its tail's."""
    features = _EntityFeatures(context.adjacency, context.graph)
    update, entities = context.update, np.arange(context.adjacency.entity_count)
    peers = features.iterate_peers(entities[update.is_changed] if update else entities)
    chunks = [features.compute_vote_fractions(*chunk) for chunk in peers]
    no_votes = entities[:0], entities[:0], np.zeros(0, np.float32)
    entities, feature_ids, fractions = map(np.concatenate, zip(no_votes, *chunks, strict=True))
    directed_ids, targets = features.directed_ids[feature_ids], features.targets[feature_ids]
    triples = np.stack([entities, to_relation_ids(directed_ids), targets], axis=1, dtype=np.int32)
    values = (1 - np.log(fractions) / np.log(_MIN_VOTE_FRACTION)).astype(np.float32)
    is_tail = is_inverse(directed_ids)
    signals = {
        "peers: head": Signal(triples[~is_tail], values[~is_tail], NO_REASONS),
        "peers: tail": Signal(triples[is_tail, ::-1].copy(), values[is_tail], NO_REASONS),
    }
    if not update:
        return signals
    pairs = zip(signals.items(), (HEAD, TAIL), strict=True)
    return {name: update.merge_entries(name, x, (column,)) for (name, x), column in pairs}


class _EntityFeatures:
    """The binary entities × features matrix. `directed_ids` and `targets` describe its columns."""

    def __init__(self, adjacency: RelationAdjacency, graph: Graph) -> None:
        entity_count = adjacency.entity_count
        edge_keys = pack_pairs(adjacency.directed_ids, adjacency.targets, entity_count)
        feature_keys, feature_ids = np.unique(edge_keys, return_inverse=True)
        self.directed_ids, self.targets = unpack_pairs(feature_keys, entity_count)
        entries = np.ones(len(feature_ids), np.float32), (adjacency.sources, feature_ids)
        self._matrix = sparse.csr_array(entries, (entity_count, len(feature_keys)))
        # Textual features affect similarity, but only the KB's, which come first, receive votes.
        kb_id_count = count_directed_ids(graph.count_trained("relation"))
        self._kb_matrix = self._matrix[:, self.directed_ids < kb_id_count]
        self._degrees = adjacency.degrees[:kb_id_count].T.tocsr()
        document_frequencies = np.bincount(feature_ids)
        is_informative = (document_frequencies > 1) & (document_frequencies <= _MAX_DEGREE)
        self._idf = is_informative * np.log(graph.count_trained("head") / document_frequencies)
        self._norms = np.sqrt(self._matrix @ self._idf + _NORM_SMOOTHING)

    def iterate_peers(self, ids: Int64Array) -> Iterator[tuple[Int64Array, sparse.csr_array]]:
        """Yield chunks of the entities `ids`, with a row of similarities to its peers for each."""
        vectors = sparse.csr_array(self._matrix * np.sqrt(self._idf) / self._norms[:, None])
        feature_counts = np.diff(self._matrix.indptr)
        inverted_index = sparse.csr_array((vectors * (feature_counts <= _MAX_DEGREE)[:, None]).T)
        inverted_index.eliminate_zeros()
        search_costs = self._matrix @ np.diff(inverted_index.indptr)
        for chunk in split_by_cost(search_costs[ids], _ENTRY_CHUNK_SIZE):
            entities = ids[chunk]
            similarities = _select_nearest(vectors[entities] @ inverted_index, entities)
            vote_counts = similarities.astype(bool) @ feature_counts
            voting_costs = vote_counts + _PEER_COUNT * feature_counts[entities]
            for rows in split_by_cost(voting_costs, _ENTRY_CHUNK_SIZE):
                yield entities[rows], similarities[rows]

    def compute_vote_fractions(
        self, entities: Int64Array, similarities: sparse.csr_array
    ) -> tuple[Int64Array, Int64Array, Float64Array]:
        """Return entities, feature ids, and each feature's fraction of its directed id's votes."""
        weights = similarities.power(3)
        vote_corrections, total_corrections = self._compute_corrections(entities, similarities)
        vote_matrix = (weights @ self._kb_matrix - vote_corrections).tocoo()
        is_candidate = vote_matrix.data > _MIN_VOTE_FRACTION * _VOTE_SMOOTHING
        rows, feature_ids = (indices[is_candidate] for indices in vote_matrix.coords)
        total_matrix = (weights @ self._degrees).sorted_indices()
        totals = _gather_entries(total_matrix, rows, self.directed_ids[feature_ids])
        totals = totals - _gather_entries(total_corrections, rows, feature_ids)
        fractions = vote_matrix.data[is_candidate] / (totals + _VOTE_SMOOTHING)
        mask = (fractions > _MIN_VOTE_FRACTION) & (self.targets[feature_ids] != entities[rows])
        return entities[rows[mask]], feature_ids[mask], fractions[mask]

    def _compute_corrections(
        self, entities: Int64Array, similarities: sparse.csr_array
    ) -> list[sparse.csr_array]:
        """Compute leave-one-out corrections to each feature's votes and to its directed id's total.

        A feature that an entity has raises its similarities, and so the votes for that feature.
        """
        rows, peers = similarities.tocoo().coords
        shared_features = self._kb_matrix[entities[rows]] * self._kb_matrix[peers]
        pair_indices, feature_ids = shared_features.tocoo().coords
        rows, peers = rows[pair_indices], peers[pair_indices]
        cosines = similarities.data[pair_indices]
        contributions = self._idf[feature_ids] / (self._norms[entities[rows]] * self._norms[peers])
        excess = cosines**3 - (cosines - contributions) ** 3
        degrees = _gather_entries(self._degrees, peers, self.directed_ids[feature_ids])
        shape = len(entities), self._kb_matrix.shape[1]
        return [sparse.csr_array((excess * x, (rows, feature_ids)), shape) for x in (1, degrees)]


def _select_nearest(similarities: sparse.csr_array, entities: Int64Array) -> sparse.csr_array:
    """Keep the `_PEER_COUNT` largest entries of each row `i`, excluding column `entities[i]`."""
    rows, columns = similarities.tocoo().coords
    values = np.where(columns == entities[rows], 0, similarities.data)
    # Positive floats have the same order as their bit patterns.
    order, _ = sort_keys((rows.astype(np.int64) << 31) - values.astype(np.float32).view(np.int32))
    ranks = np.arange(len(order)) - similarities.indptr[rows]
    nearest = order[(ranks < _PEER_COUNT) & (values[order] > 0)]
    return sparse.csr_array(
        (values[nearest], (rows[nearest], columns[nearest])), similarities.shape
    )


def _gather_entries(
    matrix: sparse.csr_array, rows: Int64Array, columns: Int64Array
) -> Float64Array:
    return matrix[rows, columns] if len(rows) else np.zeros(0)
