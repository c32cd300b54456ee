"""Samples the negatives that a triple is ranked against."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from kbtext.config import Settings
from kbtext.data.domains import Domains, find_domains
from kbtext.data.graph import COLUMN, HEAD, OTHER_SIDE, RELATION, TAIL, Field, Graph, Side
from kbtext.relation_paths.adjacency import RelationAdjacency
from kbtext.relation_paths.directed_ids import to_directed_ids
from kbtext.relation_paths.neighbor_index import NeighborIndex
from kbtext.training.samplers.seeds import advance_seed

NO_RELATION = -1
"""The relation id of an entity pair that is linked by a text or a path instead."""

_MAX_RETRIES = 20


class Negatives(NamedTuple):
    """Each tensor has the shape `(k,)` if all `n` triples share it, and `(n, k)` otherwise.

    Attributes:
        ids: The entities or relations that replace the target.
        log_weights: The log of the number of candidates that each represents, or −∞ to mask it.
    """

    ids: tf.Tensor
    log_weights: tf.Tensor


class NegativeSampler(ABC):
    """Samples only from the entities and relations that occur in train.

    Args:
        graph: Only its training split is read.
        settings: Provide the number of negatives, and `negative_types`.
        train: `graph.train` as a tensor, shared with the input pipeline.
    """

    def __init__(self, graph: Graph, settings: Settings, train: tf.Tensor) -> None:
        self._train = train
        self._candidate_counts = {field: graph.count_trained(field) for field in COLUMN}
        self._negative_counts: Mapping[Field, int] = {
            "head": settings.negatives,
            "relation": settings.relation_negatives,
            "tail": settings.negatives,
        }
        type_source = settings.negative_types
        domains = {} if type_source == "none" else find_domains(graph, type_source)
        self._domains: Mapping[Field, _DomainSampler] = {
            side: _DomainSampler(domains[side], graph.count_trained(side)) for side in domains
        }

    @abstractmethod
    def sample(self, triples: tf.Tensor, target: Field, seed: tf.Tensor) -> Negatives:
        """Sample negatives for the `target` of `triples`, whose relation may be `NO_RELATION`."""

    def _sample_uniform(self, shape: list[int], target: Field, seed: tf.Tensor) -> tf.Tensor:
        return tf.random.stateless_uniform(shape, seed, 0, self._candidate_counts[target], tf.int64)


class SharedSampler(NegativeSampler):
    """Samples one set for a whole batch. Its weighted sum estimates the sum over all candidates."""

    def __init__(self, graph: Graph, settings: Settings, train: tf.Tensor) -> None:
        super().__init__(graph, settings, train)
        self._frequent_counts, self._log_weights = {}, {}
        for field, candidate_count in self._candidate_counts.items():
            frequent_count = int(settings.frequent_share * self._negative_counts[field])
            uniform_count = self._negative_counts[field] - frequent_count
            occurrences = np.bincount(graph.train[:, COLUMN[field]], minlength=candidate_count)
            frequencies = occurrences / len(graph.train)
            expected_counts = frequent_count * frequencies + uniform_count / candidate_count
            self._frequent_counts[field] = frequent_count
            self._log_weights[field] = tf.constant(-np.log(expected_counts), tf.float32)

    def sample(self, triples: tf.Tensor, target: Field, seed: tf.Tensor) -> Negatives:
        ids, log_weights = self._sample_unconstrained(target, seed)
        if target in self._domains:
            is_member = self._domains[target].is_member(triples[:, RELATION], ids)
            log_weights = tf.where(is_member, log_weights, -np.inf)
        return Negatives(ids, log_weights)

    def _sample_unconstrained(self, target: Field, seed: tf.Tensor) -> Negatives:
        count, frequent_count = self._negative_counts[target], self._frequent_counts[target]
        if count >= (candidate_count := self._candidate_counts[target]):
            return Negatives(tf.range(candidate_count, dtype=tf.int64), tf.zeros([candidate_count]))
        triple_count = self._train.shape[0]
        rows = tf.random.stateless_uniform([frequent_count], seed, 0, triple_count, tf.int64)
        frequent_ids = tf.cast(tf.gather(self._train, rows)[:, COLUMN[target]], tf.int64)
        uniform_ids = self._sample_uniform([count - frequent_count], target, advance_seed(seed))
        ids = tf.concat([frequent_ids, uniform_ids], axis=0)
        return Negatives(ids, tf.gather(self._log_weights[target], ids))


class CorruptingSampler(NegativeSampler):
    """Samples for each triple, and samples again where a negative would form a training fact."""

    def __init__(self, graph: Graph, settings: Settings, train: tf.Tensor) -> None:
        super().__init__(graph, settings, train)
        self._block_size = settings.block_size
        # Unlike in `Graph.pack_triples`, the relation has the largest stride. A triple with
        # `NO_RELATION` then has a negative key, which matches no fact.
        self._strides = np.empty(3, np.int64)
        self._strides[[RELATION, HEAD, TAIL]] = graph.count_trained("tail") ** np.arange(2, -1, -1)
        keys = graph.train @ self._strides
        initializer = tf.lookup.KeyValueTensorInitializer(keys, np.ones(len(keys), np.int32))
        self._facts = tf.lookup.StaticHashTable(initializer, 0, experimental_is_anonymous=True)

    def sample(self, triples: tf.Tensor, target: Field, seed: tf.Tensor) -> Negatives:
        shape = [triples.shape[0], self._negative_counts[target]]
        target_stride = self._strides[COLUMN[target]]
        query_strides = np.where(np.arange(3) == COLUMN[target], 0, self._strides)
        query_keys = tf.repeat(tf.linalg.matvec(triples, query_strides), shape[1])
        relations = tf.repeat(triples[:, RELATION], shape[1])

        def sample_ids(relations: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
            if target in self._domains:
                return self._domains[target].sample(relations, seed)
            return self._sample_uniform(tf.shape(relations), target, seed)

        def find_facts(query_keys: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
            return tf.where(self._facts.lookup(query_keys + target_stride * ids))

        def resample_facts(
            ids: tf.Tensor, fact_indices: tf.Tensor, seed: tf.Tensor
        ) -> tuple[tf.Tensor, ...]:
            seed = advance_seed(seed)
            new_ids = sample_ids(tf.gather_nd(relations, fact_indices), seed)
            remaining = find_facts(tf.gather_nd(query_keys, fact_indices), new_ids)
            ids = tf.tensor_scatter_nd_update(ids, fact_indices, new_ids)
            return ids, tf.gather_nd(fact_indices, remaining), seed

        ids = tf.ensure_shape(sample_ids(relations, seed), relations.shape)
        max_retries = _MAX_RETRIES
        if target == "relation" and self._block_size > 1:
            # A block shares its negative relations, so one that forms a fact can only be masked.
            block_ids = tf.reshape(ids, shape)[:: self._block_size]
            ids = tf.reshape(tf.repeat(block_ids, self._block_size, axis=0), [-1])
            max_retries = 0
        # If nearly every candidate answers a query, retries cannot succeed, so facts are masked.
        ids, fact_indices, _ = tf.while_loop(
            lambda ids, fact_indices, seed: tf.size(fact_indices) > 0,
            resample_facts,
            (ids, find_facts(query_keys, ids), seed),
            maximum_iterations=max_retries,
        )
        mask_values = tf.fill(tf.shape(fact_indices)[:1], -np.inf)
        log_weights = tf.scatter_nd(fact_indices, mask_values, ids.shape)
        return Negatives(tf.reshape(ids, shape), tf.reshape(log_weights, shape))


class NeighborSampler:
    """Samples `negative_count` hard negatives for each triple, which shared samples rarely include.

    They are the entities that a different relation links to the query entity.
    """

    def __init__(self, graph: Graph, negative_count: int) -> None:
        index = NeighborIndex(RelationAdjacency(graph.train, graph.count_trained("tail")))
        keys, degrees = index.pair_keys, index.degrees
        edges_per_pair = np.searchsorted(keys, keys, "right") - np.searchsorted(keys, keys)
        self._negative_count = negative_count
        # An entity without edges samples an appended padding edge, whose weight is 0.
        self._starts = tf.constant(np.where(degrees, index.starts[:-1], len(keys)))
        self._degrees = tf.constant(np.maximum(degrees, 1))
        self._directed_ids = tf.constant(np.append(index.directed_ids, 0), tf.int64)
        self._neighbors = tf.constant(np.append(index.targets, 0), tf.int64)
        weights = np.repeat(degrees, degrees) / (negative_count * edges_per_pair)
        self._log_weights = tf.constant(np.append(np.log(weights), -np.inf), tf.float32)

    def sample(self, triples: tf.Tensor, side: Side, seed: tf.Tensor) -> Negatives:
        """Sample negatives for the `side` of `triples`, masking those reached by a known answer."""
        query_entities = triples[:, COLUMN[OTHER_SIDE[side]], None]
        integers = sample_large_integers([triples.shape[0], self._negative_count], seed)
        offsets = integers % tf.gather(self._degrees, query_entities)
        edges = tf.gather(self._starts, query_entities) + offsets
        query_directed_ids = to_directed_ids(triples[:, RELATION, None], int(side == "head"))
        is_fact = tf.gather(self._directed_ids, edges) == query_directed_ids
        log_weights = tf.where(is_fact, -np.inf, tf.gather(self._log_weights, edges))
        return Negatives(tf.gather(self._neighbors, edges), log_weights)


class _DomainSampler:
    """The trained entities in the domain of one side of each relation.

    Domain 0 is added for `NO_RELATION`, and contains every entity.
    """

    def __init__(self, domains: Domains, entity_count: int) -> None:
        members = np.vstack([np.ones(entity_count, bool), domains.members[:, :entity_count]])
        sizes = members.sum(axis=1)
        self._domain_ids = tf.constant(np.append(0, domains.domain_ids + 1))
        self._members, self._member_ids = tf.constant(members), tf.constant(np.nonzero(members)[1])
        self._starts, self._sizes = tf.constant(np.cumsum(sizes) - sizes), tf.constant(sizes)

    def is_member(self, relations: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        """Return a mask of shape `(len(relations), len(ids))`."""
        return tf.gather(tf.gather(self._members, ids, axis=1), self._get_domain_ids(relations))

    def sample(self, relations: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """Sample one entity for each of `relations`."""
        domain_ids = self._get_domain_ids(relations)
        integers = sample_large_integers(tf.shape(relations), seed)
        offsets = integers % tf.gather(self._sizes, domain_ids)
        return tf.gather(self._member_ids, tf.gather(self._starts, domain_ids) + offsets)

    def _get_domain_ids(self, relations: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._domain_ids, relations + 1)


def sample_large_integers(shape: list[int] | tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Sample from a range so large that the remainder modulo any count is uniform."""
    return tf.random.stateless_uniform(shape, seed, 0, 1 << 62, tf.int64)
