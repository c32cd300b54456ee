"""The progress bar that `fit` shows by default in a notebook or an interactive interpreter."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from kbtext.utils.progress import ProgressCallback

_BAR_FORMAT = "{percentage:3.0f}% |{bar:20}| {elapsed} {desc}"


class _StatusHandler(logging.Handler):
    """Passes informational records to `show_status`, and the others to the root logger."""

    def __init__(self, show_status: Callable[[str], None]) -> None:
        super().__init__()
        self._show_status = show_status

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:
            self._show_status(record.getMessage())
        else:
            logging.root.handle(record)


@contextmanager
def resolve_progress(
    progress: ProgressCallback | Literal[False] | None,
) -> Iterator[ProgressCallback | None]:
    """Yield the callback for the argument `progress` of `fit`, which may be that of a new bar."""
    # IPython and Jupyter define the prompt too.
    if progress is not None or not hasattr(sys, "ps1"):
        yield progress or None
        return
    from tqdm import tqdm  # The text bar works in every front end, and needs no widgets.

    with tqdm(total=1, desc="starting", bar_format=_BAR_FORMAT, miniters=0) as bar:

        def update_bar(fraction: float, message: str) -> None:
            bar.set_description_str(message, refresh=False)
            bar.update(fraction - bar.n)

        with _redirect_status(bar.set_description_str):
            yield update_bar
        update_bar(1, "finished")


@contextmanager
def _redirect_status(show_status: Callable[[str], None]) -> Iterator[None]:
    """Show the stages after training, which only log, unless the user has configured that log."""
    log, handler = logging.getLogger("kbtext"), _StatusHandler(show_status)
    if log.level or log.handlers or not log.propagate or log.isEnabledFor(logging.INFO):
        yield
        return
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
        log.propagate = True
