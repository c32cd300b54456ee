"""Combines defaults, a recipe and the caller's overrides into validated settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kbtext.config import Settings
from kbtext.errors import InvalidArgumentError
from kbtext.recipes import read_recipe
from kbtext.runs.defaults import (
    DEFAULT_SCORER,
    choose_pipeline_settings,
    choose_scorer,
    choose_training_settings,
    enable_description_stages,
)
from kbtext.utils.validation import convert_validation_errors

if TYPE_CHECKING:
    from kbtext.data.training_data import TrainingData

MODEL_SETTINGS = (
    "scorer",
    "dim",
    "distance",
    "slices",
    "reverse_sign",
    "reciprocal",
    "tanh_entities",
    "unit_entities",
)
"""The settings that determine what the weights mean, and that a warm start therefore inherits."""


def resolve_settings(
    overrides: Mapping[str, Any],
    *,
    recipe: str | Path | None = None,
    base: Settings | None = None,
    data: TrainingData | None = None,
) -> Settings:
    """Resolve the settings of a run. Every command and library call does so through this function.

    In falling order of priority, a value comes from `overrides`, `recipe`, the model settings of
    the run that `start_from` names, the scorer's defaults, and the general defaults. With neither a
    scorer nor a recipe, the choices of `runs.defaults` precede those defaults.

    Args:
        overrides: Values by setting name. Strings are parsed as flags are.
        recipe: The name of a bundled recipe, or the path of a YAML file.
        base: The settings of a run that is being resumed. They replace all defaults.
        data: The training data. Without it, the defaults that depend on it stay unresolved.

    Raises:
        InvalidArgumentError: If a setting is unknown or invalid, or conflicts with another.
    """
    entries = {name: entry for name, entry in read_recipe(recipe).items() if name not in overrides}
    values = {name: entry.value for name, entry in entries.items()} | dict(overrides)
    if "batch_size" in overrides or ("batch_size" in values and "min_batches" not in values):
        values["min_batches"] = overrides.get("min_batches", 1)

    locations = {name: entry.source_location for name, entry in entries.items()}
    with convert_validation_errors(Settings, locations):
        is_automatic = recipe is None and "scorer" not in values
        defaults = base.model_dump() if base else _find_defaults(values, is_automatic, data)
        settings = Settings.model_validate(defaults | values)
        if settings.descriptions and not base:
            settings = enable_description_stages(settings, overrides)
    if not (settings.has_embeddings or settings.sources):
        raise InvalidArgumentError(
            f"scorer {settings.scorer} ranks by evidence alone: pass --evidence"
        )
    return settings.resolve_data_defaults(len(data.graph.train)) if data else settings


def _find_defaults(
    values: Mapping[str, Any], is_automatic: bool, data: TrainingData | None
) -> dict[str, Any]:
    inherited = {"scorer": choose_scorer(values)} if is_automatic else {}
    if source_run := _validate_field(values, "start_from").start_from:
        from kbtext.storage.run_directory import RunDirectory  # NumPy is slow to import.

        inherited = RunDirectory(source_run).read_settings().model_dump(include={*MODEL_SETTINGS})
    specs = _validate_field({**inherited, **values}, "scorer").scorer_specs.values()
    members = [spec.defaults for spec in specs if spec.has_embeddings] or [
        x.defaults for x in specs
    ]
    # A dim that suits vectors would not fit in memory for a member with matrices.
    dim = min(defaults.get("dim", Settings().dim) for defaults in members)
    merged = {name: value for defaults in members for name, value in defaults.items()}
    merged["dim"] = dim
    if is_automatic and data:
        if _validate_field(values, "shards").shards == 1:
            merged |= choose_pipeline_settings(data)
        if inherited["scorer"] == DEFAULT_SCORER:
            merged |= choose_training_settings(data)
    return merged | inherited


def _validate_field(values: Mapping[str, Any], name: str) -> Settings:
    """Return the default settings with only the value of `name` applied."""
    return Settings.model_validate({name: values[name]} if name in values else {})
