"""A knowledge graph: its labels, and its splits as integer ids."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from kbtext.utils.arrays import BoolArray, Float32Array, Int32Array, Int64Array, IntArray

Split = Literal["train", "valid", "test"]
Field = Literal["head", "relation", "tail"]
Side = Literal["head", "tail"]

SPLITS: tuple[Split, ...] = ("train", "valid", "test")
HEAD, RELATION, TAIL = range(3)
COLUMN: dict[Field, int] = {"head": HEAD, "relation": RELATION, "tail": TAIL}
SIDES: tuple[Side, ...] = ("head", "tail")
OTHER_SIDE: dict[Side, Side] = {"head": "tail", "tail": "head"}


@dataclass(frozen=True, eq=False)
class Graph:
    """The triples of a dataset. A label is the string that identifies an entity or a relation.

    Labels that occur in train have the lowest ids, in an order that depends on train alone.
    Training therefore samples from a prefix of the ids, and never sees a held-out label.

    Attributes:
        entities: Entity labels, indexed by id.
        relations: Relation labels, indexed by id.
        train: Head, relation and tail ids of shape `(triple_count, 3)`.
        valid: The validation triples, in the same form.
        test: The test triples, in the same form.
        entity_names: Display names by entity label, for the entities that have one.
        relation_names: Display names by relation label.
        entity_types: Types by entity label.
        train_weights: A loss weight of at least 0 for each row of `train`, if the dataset has any.
        entity_descriptions: Descriptions by entity label, if the run uses them.
        background: Facts about other entities, with ids of their own and these relation ids. They
            are the training split of a dataset that has an inference graph.
    """

    entities: list[str]
    relations: list[str]
    train: Int32Array
    valid: Int32Array
    test: Int32Array
    entity_names: dict[str, str] = field(default_factory=dict)
    relation_names: dict[str, str] = field(default_factory=dict)
    entity_types: dict[str, list[str]] = field(default_factory=dict)
    train_weights: Float32Array | None = None
    entity_descriptions: dict[str, str] = field(default_factory=dict)
    background: Int32Array | None = None

    def __repr__(self) -> str:
        sizes = (f"{len(self.get_split(split)):,} {split}" for split in SPLITS)
        label_counts = f"{len(self.entities):,} entities, {len(self.relations):,} relations"
        return f"<Graph of {label_counts}, and {', '.join(sizes)} triples>"

    def get_split(self, name: Split) -> Int32Array:
        """Return the triples of the split `name`."""
        return {"train": self.train, "valid": self.valid, "test": self.test}[name]

    def concatenate_splits(self) -> Int32Array:
        """Return the triples of train, valid and test in one array."""
        return np.concatenate([self.train, self.valid, self.test])

    def merge_splits(self) -> Graph:
        """Return a graph with the same ids, whose training split holds all the facts."""
        facts, weights = self.concatenate_splits(), self.train_weights
        if weights is not None:  # Held-out facts have no stored weight.
            weights = np.pad(weights, (0, len(facts) - len(weights)), "mean")
        return replace(self, train=facts, valid=facts[:0], test=facts[:0], train_weights=weights)

    def pack_triples(self, triples: IntArray) -> Int64Array:
        """Return one integer key for each row of `triples`. Equal triples have equal keys."""
        shape = len(self.entities), len(self.relations), len(self.entities)
        return np.ravel_multi_index(tuple(triples.T), shape)

    def get_labels(self, field: Field) -> list[str]:
        """Return the labels that the ids of `field` index."""
        return self.relations if field == "relation" else self.entities

    def get_names(self, field: Field) -> dict[str, str]:
        """Return the display names of the labels of `field`."""
        return self.relation_names if field == "relation" else self.entity_names

    def count_trained(self, field: Field) -> int:
        """Count the labels of `field` that occur in train."""
        return self.trained_relation_count if field == "relation" else self.trained_entity_count

    def is_trained(self, field: Field, ids: IntArray) -> BoolArray:
        """Test which `ids` of `field` occur in train, and therefore have a trained embedding."""
        return ids < self.count_trained(field)

    def select_trained(self, triples: Int32Array) -> Int32Array:
        """Return the rows of `triples` whose head, relation and tail all occur in train."""
        return _select_rows(triples, self.is_trained)

    def count_embedded(self, field: Field) -> int:
        """Count the labels of `field` that predictions can use. They have the lowest ids."""
        return self.trained_relation_count if field == "relation" else self.embedded_entity_count

    def is_embedded(self, field: Field, ids: IntArray) -> BoolArray:
        """Test which `ids` of `field` have an embedding that is trained or inferred."""
        return ids < self.count_embedded(field)

    def select_embedded(self, triples: Int32Array) -> Int32Array:
        """Return the rows of `triples` whose head, relation and tail all have an embedding."""
        return _select_rows(triples, self.is_embedded)

    def select_valid_for_fitting(self) -> Int32Array:
        """Return valid without the triples of untrained relations, unless it has no others."""
        triples = self.valid[self.is_trained("relation", self.valid[:, RELATION])]
        return triples if len(triples) else self.valid

    @property
    def embedded_entity_count(self) -> int:
        """The number of entities with an embedding. With descriptions, every entity has one."""
        return len(self.entities) if self.entity_descriptions else self.trained_entity_count

    @cached_property
    def trained_entity_count(self) -> int:
        """The number of entities that occur in train."""
        return int(max(self.train[:, HEAD].max(), self.train[:, TAIL].max())) + 1

    @cached_property
    def trained_relation_count(self) -> int:
        """The number of relations that occur in train."""
        facts = [self.train] if self.background is None else [self.train, self.background]
        return max(int(triples[:, RELATION].max()) for triples in facts) + 1


def _select_rows(triples: Int32Array, test: Callable[[Field, IntArray], BoolArray]) -> Int32Array:
    """Return the rows of `triples` whose three ids all pass `test`."""
    masks = [test(field, triples[:, column]) for field, column in COLUMN.items()]
    return triples[np.all(masks, axis=0)]
