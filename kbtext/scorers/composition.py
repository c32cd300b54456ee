"""Composes a relation path into one set of parameters, which scores like any other relation."""

from collections.abc import Callable
from functools import cached_property, reduce

import numpy as np
import tensorflow as tf

from kbtext.ops.constants import EPSILON
from kbtext.relation_paths.directed_ids import (
    count_directed_ids,
    is_inverse,
    to_directed_ids,
    to_relation_ids,
)
from kbtext.relation_paths.paths import PADDING_ID, RelationPaths
from kbtext.relation_paths.rules import RuleTable
from kbtext.scorers.base import Parameters, Scorer
from kbtext.utils.arrays import Float32Array, Float64Array, Int64Array

_MAX_CHUNK_FLOATS = 1 << 19


def compose_paths(
    scorer: Scorer, get_parameters: Callable[[tf.Tensor], Parameters], paths: tf.Tensor
) -> Parameters:
    """Compose each path into the parameters of one relation, differentiably.

    Args:
        scorer: A scorer that implements composition.
        get_parameters: Looks up parameters by relation id.
        paths: Directed ids of shape `(path_count, max_length)`, padded with `PADDING_ID`.

    Returns:
        Parameters with a leading axis of size `path_count`.
    """

    def get_hop_parameters(directed_ids: tf.Tensor) -> Parameters:
        def select_tensor(forward: tf.Tensor, inverse: tf.Tensor, identity: tf.Tensor) -> tf.Tensor:
            ids = tf.reshape(directed_ids, [-1] + [1] * identity.shape.rank)
            return tf.where(
                ids == PADDING_ID, identity, tf.where(is_inverse(ids), inverse, forward)
            )

        forward = get_parameters(to_relation_ids(tf.maximum(directed_ids, 0)))
        inverse = scorer.invert_relation(forward)
        return tf.nest.map_structure(select_tensor, forward, inverse, scorer.create_identity())

    return reduce(scorer.compose_relations, map(get_hop_parameters, tf.unstack(paths, axis=1)))


class PathComposer:
    """Composes many relation paths from trained parameters, in bounded memory.

    Args:
        scorer: A scorer that implements composition.
        relation_table: Shape `(relation_count, scorer.relation_size)`.
    """

    def __init__(self, scorer: Scorer, relation_table: Float32Array) -> None:
        self.scorer = scorer
        self._relation_table = relation_table

    def compose_rows(self, paths: RelationPaths) -> Float32Array:
        """Compose `paths` into a relation table of shape `(len(paths), scorer.relation_size)`."""
        return self._map_composed(self.scorer.pack_parameters, paths)

    def compute_signatures(self, paths: RelationPaths) -> Float32Array:
        """Compute `Scorer.compute_signature` for each of `paths`."""
        return self._map_composed(self.scorer.compute_signature, paths)

    def compute_rule_similarities(self, rules: RuleTable) -> Float64Array:
        """Compare the body and head signatures of `rules`: 1 if equal, and 0 if opposite."""
        bodies = self.compute_signatures(rules.bodies)
        heads = self.compute_signatures(to_directed_ids(rules.heads[:, None]))
        distances, *norms = np.linalg.norm([bodies - heads, bodies, heads], axis=2).astype(float)
        return 1 - distances / np.maximum(sum(norms), EPSILON)

    def _map_composed(
        self, function: Callable[[Parameters], tf.Tensor], paths: RelationPaths
    ) -> Float32Array:
        def get_hop_parameters(directed_ids: Int64Array) -> Parameters:
            indices = directed_ids - PADDING_ID
            return tf.nest.map_structure(lambda x: tf.gather(x, indices), self._hop_parameters)

        def compose_chunk(chunk: RelationPaths) -> Parameters:
            return reduce(self.scorer.compose_relations, map(get_hop_parameters, chunk.T))

        chunk_size = max(1, _MAX_CHUNK_FLOATS // self._relation_table.shape[1])
        chunks = np.split(paths, range(chunk_size, len(paths), chunk_size))
        return np.concatenate([function(compose_chunk(chunk)) for chunk in chunks])

    @cached_property
    def _hop_parameters(self) -> Parameters:
        """The parameters of `PADDING_ID`, followed by those of every directed id."""
        table = self._relation_table
        paths = tf.range(PADDING_ID, count_directed_ids(len(table)))[:, None]
        return compose_paths(
            self.scorer, lambda ids: self.scorer.unpack_parameters(tf.gather(table, ids)), paths
        )
