"""The argument parser, console, progress bar and error handling that all commands share."""

import argparse
import io
import logging
import os
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from kbtext.errors import KbtextError
from kbtext.utils.progress import ProgressCallback

# Labels are user input, so their brackets and colons must not be parsed as markup or emoji codes.
console = Console(markup=False, emoji=False, highlight=False)
_stderr_console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def create_parser(name: str, description: str | None) -> argparse.ArgumentParser:
    """Create the parser of `kbtext NAME`, whose help starts with `description`."""
    return argparse.ArgumentParser(f"kbtext {name}", description=description, allow_abbrev=False)


def create_progress_bar() -> Progress:
    """Create a progress bar on standard error. It is disabled unless that is a terminal."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.percentage:3.0f}%"),
        TimeElapsedColumn(),
        console=_stderr_console,
        transient=True,
        refresh_per_second=4,
        disable=not _stderr_console.is_terminal,
    )


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Show a progress bar during the block, and yield the callback that updates it."""
    with create_progress_bar() as bar:
        task = bar.add_task("starting", total=1)
        yield lambda fraction, message: bar.update(task, completed=fraction, description=message)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        _stderr_console.print(prefix + record.getMessage())


@contextmanager
def report_errors() -> Iterator[None]:
    """Print kbtext's log on standard error, and exit without a traceback on an expected error.

    Raises:
        SystemExit: With status 1 if the block raises `KbtextError`, `OSError` or `MemoryError`,
            with 130 if it is interrupted, and silently with 141 if standard output is closed.
    """
    log, handler = logging.getLogger("kbtext"), _StderrHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label may contain characters that the terminal's encoding cannot represent.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
        sys.stdout.flush()  # At exit, a failure could no longer be handled.
    except (KbtextError, OSError) as error:
        if isinstance(error, BrokenPipeError) and _is_stdout_closed():
            # A reader such as `head` has exited. The output that is still buffered is discarded.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        _stderr_console.print(f"error: {error}")
        sys.exit(1)
    except MemoryError as error:
        _stderr_console.print(f"error: out of memory. {error}")
        sys.exit(1)
    except KeyboardInterrupt:
        _stderr_console.print("interrupted")
        sys.exit(130)
    finally:
        log.removeHandler(handler)
        log.propagate = True


def _is_stdout_closed() -> bool:
    poller = select.poll()
    poller.register(sys.stdout, select.POLLERR | select.POLLHUP)
    return bool(poller.poll(0))
