"""Recipes: YAML files of settings, either bundled with kbtext or written by the user."""

import difflib
import re
from pathlib import Path
from typing import NamedTuple

import yaml

from kbtext.errors import InvalidArgumentError, InvalidDataError
from kbtext.utils.resources import CONFIG_DIRECTORY


class RecipeEntry(NamedTuple):
    """A setting's `value` as written, to be parsed like a flag, and its file and line."""

    value: str | None
    source_location: str


def list_recipes() -> list[str]:
    """Return the names of the bundled recipes."""
    paths = (x.relative_to(CONFIG_DIRECTORY) for x in CONFIG_DIRECTORY.rglob("*.yaml"))
    return sorted(x.with_suffix("").as_posix() for x in paths if x.parent.name != "scorers")


def format_recipe_choices() -> str:
    """List the bundled recipes for a message, with each subdirectory abbreviated to one entry."""
    return ", ".join(dict.fromkeys(re.sub("/.*", "/NAME", name) for name in list_recipes()))


def read_recipe(recipe: str | Path | None) -> dict[str, RecipeEntry]:
    """Read the settings of a recipe, including those that it inherits through its `config` key.

    Args:
        recipe: The name of a bundled recipe, the path of a YAML file, or None for no settings.

    Raises:
        InvalidArgumentError: If `recipe` is neither a bundled recipe nor a file.
        InvalidDataError: If the file is not a YAML mapping from settings to single values.
    """
    if recipe is None:
        return {}
    name = str(recipe).lower()
    path = CONFIG_DIRECTORY / f"{name}.yaml" if name in list_recipes() else Path(recipe)
    if not path.is_file():
        matches = difflib.get_close_matches(name, list_recipes())
        raise InvalidArgumentError(
            f"config: expected a YAML file or one of {format_recipe_choices()}; got '{recipe}'"
            + (f". Did you mean {' or '.join(matches)}?" if matches else "")
        )
    entries = _read_entries(path)
    if (parent := entries.pop("config", None)) is None:
        return entries
    if str(parent.value).lower() not in list_recipes():
        raise InvalidDataError(
            f"{parent.source_location}: config: expected one of {format_recipe_choices()}; "
            f"got {parent.value!r}"
        )
    inherited = read_recipe(parent.value)
    if "batch_size" in entries:
        inherited.pop("min_batches", None)
    return inherited | entries


def _read_entries(path: Path) -> dict[str, RecipeEntry]:
    try:
        with path.open("rb") as stream:
            document = yaml.compose(stream, yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise InvalidDataError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(document, yaml.MappingNode):
        raise InvalidDataError(f"{path}: expected lines of the form 'setting: value'")

    entries: dict[str, RecipeEntry] = {}
    for key, node in document.value:
        name, location = str(key.value).lower(), f"{path}, line {key.start_mark.line + 1}"
        if name in entries:
            raise InvalidDataError(f"{location}: {name} is set twice")
        if not isinstance(node, yaml.ScalarNode):
            raise InvalidDataError(f"{location}: {name}: expected a single value")
        entries[name] = RecipeEntry(None if node.tag.endswith(":null") else node.value, location)
    return entries
