"""Search for the settings with the highest validation MRR, and write them as a recipe."""

import argparse
import shlex
from typing import Any

from kbtext.cli.console import console, create_parser, report_errors, show_progress
from kbtext.cli.settings_flags import add_settings_flags
from kbtext.config import Settings
from kbtext.runs.settings import resolve_settings
from kbtext.utils.process import prepare_process


def main(argv: list[str] | None = None) -> None:
    """Run `kbtext tune` on `argv`, which defaults to the process's arguments."""
    parser = _create_parser()
    flags = parser.parse_args(argv)
    if not flags.minutes > 0:
        parser.error(f"--minutes: expected more than 0; got {flags.minutes:g}")
    if flags.trials is not None and flags.trials < 1:
        parser.error(f"--trials: expected at least 1; got {flags.trials}")
    with report_errors():
        if not flags.resume:
            # Report an invalid setting before the slow imports below.
            overrides = {
                name: x for name, x in vars(flags).items() if name in Settings.model_fields
            }
            resolve_settings(overrides, recipe=flags.config)
        prepare_process()
        from kbtext.tuning.search import tune

        with show_progress() as progress:
            recipe_path = tune(progress=progress, **vars(flags))
        command = f"kbtext train --config {shlex.quote(str(recipe_path))}"
        console.print(f"To train with the best settings: {command}", soft_wrap=True)


def _create_parser() -> argparse.ArgumentParser:
    parser = create_parser("tune", __doc__)
    parser.usage = (
        "%(prog)s [--config RECIPE] [--out DIRECTORY] [--minutes X] [--trials N] [--resume] "
        "[--SETTING VALUE ...]"
    )
    command_flags: dict[str, dict[str, Any]] = {
        "--out": {
            "default": "search",
            "metavar": "DIRECTORY",
            "help": "The search directory. Default: search.",
        },
        "--minutes": {
            "type": float,
            "default": 30,
            "metavar": "X",
            "help": "The time limit of this invocation. Default: 30.",
        },
        "--trials": {
            "type": int,
            "metavar": "N",
            "help": "The maximum number of trials, including those before a --resume.",
        },
        "--resume": {"action": "store_true", "help": "Continue the search in --out."},
    }
    description = "The search starts from --config. A setting passed as a flag is not searched."
    add_settings_flags(parser, description, command_flags)
    return parser


if __name__ == "__main__":
    main()
