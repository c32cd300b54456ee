"""The options of a rule search, validated before TensorFlow loads."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from kbtext.relation_paths.rules import MIN_SUPPORT


class RuleOptions(BaseModel):
    """The keyword arguments of `Run.rules`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    lengths: frozenset[Literal[2, 3]] = frozenset({2, 3})
    method: Literal["embeddings", "counting"] = "embeddings"
    nearest: int = Field(100, ge=1, le=10_000)
    min_support: int = Field(5, ge=MIN_SUPPORT)
    min_confidence: float = Field(0.1, ge=0, le=1)
