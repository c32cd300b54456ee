"""Predicts the embedding of a new entity by ridge regression, before any optimization.

The inputs are its description vector, and the mean embedding of the entities that share its facts.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from kbtext.relation_paths.directed_ids import to_directed_ids
from kbtext.utils.arrays import (
    BoolArray,
    Float32Array,
    Int32Array,
    Int64Array,
    expand_ranges,
    pack_pairs,
)

_MAX_SAMPLE_SIZE = 5000
_MAX_EDGE_COUNT = 8  # The number of an entity's facts that its input is computed from.
_PENALTY = 1.0  # For inputs of about unit length.


class VectorPrior(NamedTuple):
    """A normal distribution of each entity's embedding: `means + noise @ scale`."""

    means: Float32Array
    scale: Float32Array


def fit_prior(
    vectors: Float32Array,
    is_known: BoolArray,
    new_ids: Int64Array,
    facts: Int32Array,
    description_vectors: Float32Array | None,
) -> VectorPrior:
    """Fit the regression to known entities, and apply it to `new_ids`.

    Args:
        vectors: A row for each entity.
        is_known: Marks the rows that are trained. No other row is read.
        new_ids: The entities to predict.
        facts: The triples of known and new entities.
        description_vectors: A row for each entity, if there are descriptions.
    """
    rng, peers = np.random.default_rng(0), _PeerMeans(vectors, is_known, facts)

    def compute_inputs(ids: Int64Array, edge_counts: Int64Array) -> Float32Array:
        parts = [peers.compute_means(ids, edge_counts)]
        return np.hstack(
            parts + ([] if description_vectors is None else [description_vectors[ids]])
        )

    # The known entities get as few facts as the new ones have, so their inputs are as noisy.
    edge_counts = np.minimum(peers.degrees[new_ids], _MAX_EDGE_COUNT)
    sample_ids = rng.permutation(np.flatnonzero(is_known))[:_MAX_SAMPLE_SIZE]
    inputs = compute_inputs(sample_ids, rng.choice(edge_counts, len(sample_ids)))
    input_mean, output_mean = inputs.mean(axis=0), vectors[sample_ids].mean(axis=0)
    inputs, outputs = inputs - input_mean, vectors[sample_ids] - output_mean
    gram = inputs.T @ inputs + _PENALTY * np.eye(inputs.shape[1])
    kernel = linalg.solve(gram, inputs.T @ outputs, assume_a="pos").astype(np.float32)

    chunks = (slice(i, i + _MAX_SAMPLE_SIZE) for i in range(0, len(new_ids), _MAX_SAMPLE_SIZE))
    means = [(compute_inputs(new_ids[x], edge_counts[x]) - input_mean) @ kernel for x in chunks]
    residuals = outputs - inputs @ kernel
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    scale = (axes * np.sqrt(np.maximum(variances, 0))).T
    return VectorPrior(np.concatenate(means) + output_mean, scale)


class _PeerMeans:
    """The peers of an edge are the other known entities with that relation to that neighbor."""

    def __init__(self, vectors: Float32Array, is_known: BoolArray, facts: Int32Array) -> None:
        heads, relations, tails = np.random.default_rng(0).permutation(facts).T
        sources, targets = np.append(heads, tails), np.append(tails, heads)
        self._directed_ids = np.append(to_directed_ids(relations), to_directed_ids(relations, 1))
        _, self._groups = np.unique(pack_pairs(self._directed_ids, targets), return_inverse=True)
        self._sources, self._order = sources, np.argsort(sources, kind="stable")
        self.degrees = np.bincount(sources, minlength=len(vectors))

        norm = np.linalg.norm(vectors[is_known], axis=1).mean() or 1
        self._vectors = np.where(is_known[:, None], vectors / norm, 0).astype(np.float32)
        self._is_known = is_known.astype(np.float32)

        def list_members(rows: Int64Array) -> sparse.csr_array:
            shape = rows.max() + 1, len(vectors)
            return sparse.csr_array((self._is_known[sources], (rows, sources)), shape).sign()

        self._members, roles = list_members(self._groups), list_members(self._directed_ids)
        self._role_means = roles @ self._vectors / np.maximum(roles.sum(axis=1), 1)[:, None]

    def compute_means(self, ids: Int64Array, edge_counts: Int64Array) -> Float32Array:
        """Average the peers of up to `edge_counts` edges of `ids`. The role counts as one peer."""
        starts = (np.cumsum(self.degrees) - self.degrees)[ids]
        edge_counts = np.minimum(edge_counts, self.degrees[ids])
        rows, offsets = expand_ranges(starts, starts + edge_counts)
        edges = self._order[offsets]
        groups, indices = np.unique(self._groups[edges], return_inverse=True)
        members, sources = self._members[groups], self._sources[edges]
        sums = (members @ self._vectors)[indices] - self._vectors[sources]
        sums += self._role_means[self._directed_ids[edges]]
        counts = members.sum(axis=1)[indices] - self._is_known[sources] + 1
        weights = (1 / (counts * edge_counts[rows])).astype(np.float32)
        shape = len(ids), len(edges)
        return sparse.csr_array((weights, (rows, np.arange(len(edges)))), shape) @ sums
