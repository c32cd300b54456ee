"""The interface through which all other packages read entity vectors. It needs no TensorFlow."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from kbtext.data.graph import Field
from kbtext.errors import CorruptRunError
from kbtext.storage import keys
from kbtext.utils.arrays import Float32Array, IntArray


class EntityRepresentation(ABC):
    """Maps entity ids to the vectors that a scorer receives."""

    @property
    @abstractmethod
    def entity_count(self) -> int:
        """The number of entities. Their ids are `range(entity_count)`."""

    @property
    def is_resident(self) -> bool:
        """Whether all vectors are in memory. If not, a reader must not retain them all either."""
        return True

    @abstractmethod
    def embed(self, ids: IntArray) -> Float32Array:
        """Return the vectors of `ids`, with shape `(len(ids), entity_size)`."""

    def iterate_chunks(self, chunk_size: int) -> Iterator[Float32Array]:
        """Yield the vectors of all entities in id order, at most `chunk_size` rows at a time."""
        for start in range(0, self.entity_count, chunk_size):
            yield self.embed(np.arange(start, min(start + chunk_size, self.entity_count)))


class FrozenEntityTable(EntityRepresentation):
    """Read-only `vectors` of shape `(entity_count, entity_size)`, as a checkpoint stores them.

    They are a `ShardedArray` if the run has several shards.
    """

    def __init__(self, vectors: Float32Array) -> None:
        self._vectors = vectors

    @property
    def entity_count(self) -> int:
        return len(self._vectors)

    @property
    def is_resident(self) -> bool:
        return isinstance(self._vectors, np.ndarray)

    def embed(self, ids: IntArray) -> Float32Array:
        return self._vectors[ids]


@dataclass(frozen=True, eq=False)
class Embeddings:
    """The trained parameters that ranking needs.

    Attributes:
        entities: The entity vectors.
        relations: The packed parameters of shape `(relation_count, scorer.relation_size)`.
    """

    entities: EntityRepresentation
    relations: Float32Array

    @classmethod
    def from_weights(cls, weights: Mapping[str, Float32Array]) -> Self:
        """Wrap the `weights` of a checkpoint without copying them."""
        return cls(FrozenEntityTable(weights[keys.ENTITIES]), weights[keys.RELATIONS])

    def check_sizes(self, entity_size: int, relation_size: int) -> None:
        """Raise `CorruptRunError` unless the rows have the sizes that a scorer requires."""
        actual = self.entities.embed(np.arange(0)).shape[1], self.relations.shape[1]
        if actual != (expected := (entity_size, relation_size)):
            raise CorruptRunError(
                "the weights do not match the run's scorer: expected entity and relation sizes "
                f"{expected}; got {actual}"
            )

    def embed(self, field: Field, ids: IntArray) -> Float32Array:
        """Return one row for each of `ids`: entity vectors, or relations if `field` says so."""
        return self.relations[ids] if field == "relation" else self.entities.embed(ids)
