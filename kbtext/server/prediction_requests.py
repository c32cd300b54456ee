"""The bodies of prediction requests. Their fields are the arguments of the methods of `Run`."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, Strict

from kbtext.prediction.options import DEFAULT_MISSING_FRACTION, DEFAULT_TOP_K
from kbtext.server import limits

_LABEL = "A label, or a name that only one label has."

type _Row[T] = Annotated[tuple[T, T, T], Strict(False)]  # Strict tuples reject JSON's arrays.


class RequestBody(BaseModel):
    """A JSON object that has no unknown field, and no value of another type."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    def select_arguments(self, *excluded_names: str) -> dict[str, Any]:
        """Return the fields that the request sets, so that the others keep their defaults."""
        return {name: getattr(self, name) for name in self.model_fields_set - {*excluded_names}}


class _Limit(RequestBody):
    top_k: int = Field(
        DEFAULT_TOP_K, ge=1, le=limits.MAX_TOP_K, description="The number of answers to a query."
    )


class _Answers(_Limit):
    new_only: bool = Field(False, description="Exclude known facts.")


class ScoringOptions(RequestBody):
    """The options that apply to a complete triple."""

    explain: bool = Field(False, description="Add the supporting rules and text as `reasons`.")
    missing_fraction: float = Field(
        DEFAULT_MISSING_FRACTION,
        description="The fraction of all true facts that the graph is assumed to lack.",
    )


class _Filters(ScoringOptions):
    type: str | None = Field(None, description="Keep only the entities of this type.")
    candidates: list[str] | None = Field(None, description="Keep only these labels.")
    min_probability: float = Field(0, description="Drop the less probable answers.")


class _Triple(RequestBody):
    head: str | None = Field(None, description=_LABEL)
    relation: str | None = Field(None, description=_LABEL)
    tail: str | None = Field(None, description=_LABEL)


class PredictRequest(_Filters, _Answers, _Triple):
    """The body of `/predict`."""


class PredictManyRequest(_Filters, _Answers):
    """The body of `/predict_many`."""

    queries: list[_Row[str | None]] = Field(
        max_length=limits.MAX_BATCH_SIZE,
        description="Arrays of head, relation and tail, each with null for the field to predict.",
    )


class ScoreTriplesRequest(ScoringOptions):
    """The body of `/score_triples`."""

    triples: list[_Row[str]] = Field(
        max_length=limits.MAX_BATCH_SIZE, description="Arrays of head, relation and tail."
    )


class DiscoverRequest(_Filters):
    """The body of `/discover`."""

    relation: str | None = Field(None, description="The only relation to search.")
    top_k: int | None = Field(
        None,
        ge=1,
        le=limits.MAX_ROWS,
        description="The number of facts. By default 10, or all if `min_probability` is set.",
    )


class FollowRequest(_Answers):
    """The body of `/follow`."""

    head: str = Field(description=_LABEL)
    path: list[str] = Field(
        max_length=limits.MAX_PATH_LENGTH,
        description="The relations to follow. The prefix `^` inverts one.",
    )


class NearestRequest(_Limit):
    """The body of `/nearest`."""

    entity: str = Field(description=_LABEL)
