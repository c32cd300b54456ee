"""The options of a prediction, validated before TensorFlow loads."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from kbtext.data.graph import Field as TripleField
from kbtext.data.graph import Graph
from kbtext.data.label_index import LabelIndex
from kbtext.errors import InvalidArgumentError
from kbtext.utils.arrays import BoolArray

DEFAULT_TOP_K = 10
DEFAULT_MISSING_FRACTION = 0.1


class PredictionOptions(BaseModel):
    """The keyword arguments that the prediction methods of `Run` share."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    top_k: int | None = Field(DEFAULT_TOP_K, ge=1)
    new_only: bool = False
    explain: bool = False
    missing_fraction: float = Field(DEFAULT_MISSING_FRACTION, gt=0, lt=1)
    min_probability: float = Field(0, ge=0, le=1)


def build_candidate_mask(
    graph: Graph,
    label_index: LabelIndex,
    target: TripleField,
    candidates: Sequence[str] | None,
    entity_type: str | None,
) -> BoolArray | None:
    """Mark the labels of `target` that are among `candidates` and have `entity_type`.

    Returns:
        A mask by id, or None if both restrictions are None.

    Raises:
        UnknownLabelError: If the run does not have one of `candidates`.
        InvalidArgumentError: If no entity has `entity_type`, or `target` is the relation.
    """
    if candidates is None and entity_type is None:
        return None
    labels = graph.get_labels(target)
    mask = np.full(len(labels), candidates is None)
    if candidates is not None:
        if isinstance(candidates, str):
            raise InvalidArgumentError(f"candidates: expected a list of labels; got {candidates!r}")
        mask[[label_index.get_id(target, label) for label in candidates]] = True
    if entity_type is not None:
        if target == "relation":
            raise InvalidArgumentError("type: applies to entities, but the relation is predicted")
        name = _find_type(graph, entity_type)
        mask &= [name in graph.entity_types.get(label, ()) for label in labels]
    return mask


def _find_type(graph: Graph, entity_type: str) -> str:
    types = {name for names in graph.entity_types.values() for name in names}
    if entity_type in types:
        return entity_type
    if not types:
        raise InvalidArgumentError("type: this run's dataset has no entity types")
    folded = {name.casefold(): name for name in sorted(types)}
    if (key := str(entity_type).casefold()) in folded:
        return folded[key]
    matches = get_close_matches(key, folded) or list(folded)[:3]
    raise InvalidArgumentError(
        f"type: expected one of the dataset's types, such as "
        f"{', '.join(repr(folded[x]) for x in matches)}; got {entity_type!r}"
    )
