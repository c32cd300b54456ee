"""The parts of a model that are not initialized at random. This module needs no TensorFlow."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kbtext.utils.arrays import SparseRows


@dataclass(frozen=True, eq=False)
class InitialWeights:
    """Initial values for some rows of a model's weights.

    Attributes:
        entity_vectors: Pretrained entity vectors. They determine the width of the entity table, and
            their standard deviation is used to sample the other rows.
        word_vectors: The same for the text encoder's word table.
        weights: Rows that overwrite the initialized model's, by stored key, for a warm start. Keys
            that the model lacks are ignored.
        accumulators: The same for Adagrad's accumulators.
    """

    entity_vectors: SparseRows | None = None
    word_vectors: SparseRows | None = None
    weights: Mapping[str, SparseRows] = field(default_factory=dict)
    accumulators: Mapping[str, SparseRows] = field(default_factory=dict)
