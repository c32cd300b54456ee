"""Describes the settings, for `--help` and for the reference page."""

from collections import defaultdict
from typing import Any, Literal, get_args, get_origin

from kbtext.config import SETTING_GROUPS, Settings
from kbtext.registry import ENCODERS, LOSSES, SCORERS, Registry

_METAVAR_BY_TYPE = {bool: "true|false", int: "N", float: "X", str: "FILE"}
_METAVAR_BY_SETTING = {
    "dataset": "NAME|DIRECTORY|FILE",
    "columns": "HEAD,RELATION,TAIL",
    "delimiter": "C",
    "encoding": "NAME",
    "start_from": "RUN",
    "evidence": "SOURCES",
}
_REGISTRY_BY_SETTING: dict[str, Registry[Any]] = {
    "scorer": SCORERS,
    "loss": LOSSES,
    "encoder": ENCODERS,
}


def format_metavar(name: str) -> str:
    """Return the placeholder for a value of the setting `name`, such as `N` or `l1|l2`."""
    if name in _REGISTRY_BY_SETTING:
        return "NAME"
    annotation: Any = Settings.model_fields[name].annotation
    if get_origin(annotation) is Literal:
        return "|".join(get_args(annotation))
    value_type, *_ = get_args(annotation) or [annotation]  # `int | None` gives `int`.
    return _METAVAR_BY_SETTING.get(name) or _METAVAR_BY_TYPE[value_type]


def format_setting_help(name: str, *, include_plugins: bool) -> str:
    """Return the description, choices and default of the setting `name`.

    With `include_plugins`, the choices also list installed components, without importing them.
    """
    field = Settings.model_fields[name]
    sentences = [field.description or ""]
    if name in _REGISTRY_BY_SETTING:
        registry = _REGISTRY_BY_SETTING[name]
        choices = registry.names if include_plugins else registry.built_in
        sentences.append(f"Choices: {', '.join(choices)}.")
    if field.default is not None:  # Otherwise the description states the default.
        sentences.append(_format_default(name, field.default))
    return " ".join(sentences)


def format_settings_table() -> str:
    """Return Markdown with a `##` section and a table for each of `SETTING_GROUPS`."""
    sections = []
    for title, setting_names in SETTING_GROUPS.items():
        lines = [f"## {title}", "", "| setting | value | meaning |", "| --- | --- | --- |"]
        for name in setting_names:
            metavar = format_metavar(name).replace("|", " or ")
            help_text = format_setting_help(name, include_plugins=False)
            lines.append(f"| `{name}` | {metavar} | {help_text} |")
        sections.append("\n".join(lines))
    return "\n\n".join(sections)


def _format_default(name: str, default: object) -> str:
    """State `default`, followed by the built-in scorers that override it."""
    scorers_by_value = defaultdict(list)
    for scorer_name, spec in SCORERS.built_in.items():
        if (value := spec.defaults.get(name, default)) != default:
            scorers_by_value[value].append(scorer_name)
    overrides = "".join(
        f"; {value} with scorer {', '.join(names)}" for value, names in scorers_by_value.items()
    )
    return f"Default: {default}{overrides}.".replace("True", "true").replace("False", "false")
