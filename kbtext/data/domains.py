"""Type constraints: the entities that each relation admits as its head, and as its tail."""

from typing import Literal, NamedTuple

import numpy as np

from kbtext.data.graph import COLUMN, RELATION, SIDES, Graph, Side
from kbtext.errors import InvalidDataError
from kbtext.utils.arrays import BoolArray, Int64Array

TypeSource = Literal["train", "file"]
NO_TYPES_MESSAGE = "the dataset has no types file: add one, or take types from train"


class Domains(NamedTuple):
    """The admissible entities on one side. Relations with equal constraints may share a domain.

    Attributes:
        domain_ids: The row of `members` for each relation, of shape `(relation_count,)`.
        members: The membership mask, of shape `(domain_count, entity_count)`.
    """

    domain_ids: Int64Array
    members: BoolArray


def find_domains(graph: Graph, source: TypeSource) -> dict[Side, Domains]:
    """Derive the head and tail domains of every relation.

    Args:
        graph: Supplies the training triples and the entity types.
        source: With `"train"`, a domain holds the entities that occur on that side of the relation
            in train. With `"file"`, it holds the entities that have every type common to the typed
            ones among those, and all untyped entities.

    Raises:
        InvalidDataError: If `source` is `"file"` and `graph` has no entity types.
    """
    if source == "file" and not graph.entity_types:
        raise InvalidDataError(NO_TYPES_MESSAGE)
    domains = {}
    for side in SIDES:
        is_observed = np.zeros((len(graph.relations), len(graph.entities)), bool)
        is_observed[graph.train[:, RELATION], graph.train[:, COLUMN[side]]] = True
        if source == "train":
            domains[side] = Domains(np.arange(len(is_observed)), is_observed)
        else:
            domains[side] = _find_typed_domains(graph, is_observed)
    return domains


def _find_typed_domains(graph: Graph, is_observed: BoolArray) -> Domains:
    entity_types = [frozenset(graph.entity_types.get(label, ())) for label in graph.entities]
    domain_id_by_types: dict[frozenset[str], int] = {}
    domain_ids = []
    for mask in is_observed:
        type_sets = [entity_types[index] for index in np.flatnonzero(mask) if entity_types[index]]
        required_types = frozenset.intersection(*type_sets) if type_sets else frozenset()
        domain_ids.append(domain_id_by_types.setdefault(required_types, len(domain_id_by_types)))
    members = [
        [required_types <= types or not types for types in entity_types]
        for required_types in domain_id_by_types
    ]
    return Domains(np.array(domain_ids), np.array(members))
