"""Train a model, save it in a run directory, and print a summary of its test metrics."""

import argparse
import logging
import os
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import kbtext
from kbtext.cli.console import console, create_parser, report_errors, show_progress
from kbtext.cli.settings_flags import add_settings_flags
from kbtext.config import Settings
from kbtext.runs.settings import resolve_settings
from kbtext.utils.cluster import is_chief

log = logging.getLogger("kbtext")


def main(argv: list[str] | None = None) -> None:
    """Run `kbtext train` on `argv`, which defaults to the process's arguments."""
    parser = _create_parser()
    overrides = vars(parser.parse_args(argv))
    if (documents := overrides.pop("documents")) and "text" in overrides:
        parser.error("--documents cannot be combined with --text")
    config, out, resume, overwrite = map(overrides.pop, ("config", "out", "resume", "overwrite"))
    with report_errors(), ExitStack() as stack:
        if not resume:
            # This also reports an invalid setting before the slow imports of `fit`.
            text = {"text": documents} if documents else {}  # Until it has been aligned.
            settings = resolve_settings(overrides | text, recipe=config)
            if settings.shards == 1:  # Otherwise each worker would reserve another directory.
                out = out or stack.enter_context(_reserve_run_directory(settings))
            elif documents:
                parser.error("--documents cannot be combined with --shards: run `kbtext align`")
        if resume and out and not overwrite:
            overrides = _prepare_resumed_text(documents, overrides, config, Path(out))
        elif documents and not resume:
            from kbtext.align.training_text import align_new_run

            with show_progress() as progress:
                alignment = align_new_run(
                    documents, settings, Path(out), progress, overwrite=overwrite
                )
                overrides["text"] = stack.enter_context(alignment)
        try:
            with show_progress() as progress:
                run = kbtext.fit(
                    config=config,
                    out=out,
                    resume=resume,
                    overwrite=overwrite,
                    progress=progress,
                    **overrides,
                )
        except KeyboardInterrupt:
            _log_resume_command(out)
            raise
        if is_chief():
            _print_summary(run, out)


def _create_parser() -> argparse.ArgumentParser:
    parser = create_parser("train", __doc__)
    parser.usage = (
        "%(prog)s [--config RECIPE] [--out RUN] [--resume | --overwrite] [--SETTING VALUE ...]"
    )
    command_flags: dict[str, dict[str, Any]] = {
        "--out": {"metavar": "RUN", "help": "The run directory. Default: a new one in runs/."},
        "--resume": {"action": "store_true", "help": "Continue the run in --out."},
        "--overwrite": {"action": "store_true", "help": "Replace the run in --out."},
        "--documents": {
            "type": Path,
            "metavar": "PATH",
            "help": "A .txt or .md file, or a directory of them, to align and use as --text.",
        },
    }
    add_settings_flags(parser, "A setting in any group overrides --config.", command_flags)
    return parser


def _prepare_resumed_text(
    documents: Path | None, overrides: dict[str, Any], config: str | None, out: Path
) -> dict[str, Any]:
    """Verify any `documents` against the run `out`, and return the overrides to resume it with."""
    from kbtext.align.training_text import check_same_documents, relocate_aligned_text
    from kbtext.storage.run_directory import RunDirectory

    if documents:
        settings = resolve_settings(
            overrides, recipe=config, base=RunDirectory(out).read_settings()
        )
        with show_progress() as progress:
            check_same_documents(documents, settings, out, progress)
    return relocate_aligned_text(overrides, config, out)


@contextmanager
def _reserve_run_directory(settings: Settings) -> Iterator[Path]:
    """Create a numbered directory atomically, so that concurrent runs never share one.

    The directory is removed on exit if it is still empty.
    """
    stem = f"{Path(settings.dataset or 'sample').resolve().name}-{settings.scorer}"
    for number in count(1):
        with suppress(FileExistsError):
            (directory := Path("runs", f"{stem}-{number}")).mkdir(parents=True)
            break
    try:
        yield directory
    finally:
        with suppress(OSError):
            os.removedirs(directory)


def _log_resume_command(out: str | Path | None) -> None:
    from kbtext.storage.run_directory import RunDirectory

    if out and RunDirectory(out).has_description:
        log.info("To resume: kbtext train --resume --out %s", shlex.quote(str(out)))


def _print_summary(run: kbtext.Run, out: str | Path) -> None:
    from kbtext.cli.tables import build_demonstration_table, format_training_summary
    from kbtext.storage.run_directory import RunDirectory

    if run.settings.dataset is None:
        console.print(build_demonstration_table(run))
    test_metrics = RunDirectory(out).read_metrics()["test"]
    console.print(format_training_summary(test_metrics, run.history, out), soft_wrap=True)


if __name__ == "__main__":
    main()
