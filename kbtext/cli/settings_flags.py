"""The flags of the commands that train: `--config`, and one flag for each setting."""

import argparse
from collections.abc import Mapping
from typing import Any

from kbtext.cli.settings_help import format_metavar, format_setting_help
from kbtext.config import SETTING_GROUPS, Settings
from kbtext.recipes import format_recipe_choices


def add_settings_flags(
    parser: argparse.ArgumentParser, description: str, command_flags: Mapping[str, dict[str, Any]]
) -> None:
    """Add one group of flags for each of `SETTING_GROUPS`.

    A setting that is not on the command line is absent from the parsed namespace.

    Args:
        parser: The command's parser.
        description: The text under the title of the first group.
        command_flags: The keywords of `add_argument` for each flag that is not a setting. These
            flags and `--config` start the first group.
    """
    for index, (title, setting_names) in enumerate(SETTING_GROUPS.items()):
        group = parser.add_argument_group(title, description if index == 0 else None)
        if index == 0:
            config_help = f"A YAML file of settings, or one of: {format_recipe_choices()}."
            group.add_argument("--config", metavar="RECIPE", help=config_help)
            for flag, keywords in command_flags.items():
                group.add_argument(flag, **keywords)
        for name in setting_names:
            is_boolean = Settings.model_fields[name].annotation is bool
            optional_value: dict[str, Any] = {"nargs": "?", "const": True} if is_boolean else {}
            group.add_argument(
                f"--{name}",
                default=argparse.SUPPRESS,
                metavar=format_metavar(name),
                help=format_setting_help(name, include_plugins=True).replace("%", "%%"),
                **optional_value,
            )
