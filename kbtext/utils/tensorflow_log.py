"""Removes TensorFlow's informational start-up lines from standard error.

Its native libraries write some lines, such as the oneDNN notice, before they read
`TF_CPP_MIN_LOG_LEVEL`. Those are filtered at the file descriptor while TensorFlow is imported.
"""

import os
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

_STDERR_DESCRIPTOR = 2
_INFO_LINE = re.compile(
    rb"(?:WARNING: All log messages before absl::InitializeLog|I\d{4} [\d:.]+ +\d+ \S+:\d+\]).*\n"
)


class _FilteringFinder:
    """An import hook, because any of many lazily imported modules may import TensorFlow first."""

    @staticmethod
    def find_spec(name: str, *_: Any) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "tensorflow" else None
        if spec and spec.loader:
            loader: Any = spec.loader
            loader.exec_module = _filter_stderr()(loader.exec_module)
        return spec


def silence_tensorflow_startup() -> None:
    """Silence a later import of TensorFlow, unless `TF_CPP_MIN_LOG_LEVEL` is 0."""
    # In a notebook without widgets, importing pooch warns about a kind of bar that is never used.
    warnings.filterwarnings("ignore", "IProgress not found")
    is_verbose = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "0"
    if not (is_verbose or "tensorflow" in sys.modules or _FilteringFinder in sys.meta_path):
        sys.meta_path.insert(0, _FilteringFinder)


@contextmanager
def _filter_stderr() -> Iterator[None]:
    """Buffer standard error during the block, and then write it without the informational lines."""
    with ExitStack() as stack:
        with suppress(OSError):  # Standard error may be closed, or no directory may be writable.
            stderr = stack.enter_context(os.fdopen(os.dup(_STDERR_DESCRIPTOR), "wb"))
            buffer = stack.enter_context(tempfile.TemporaryFile())
            os.dup2(buffer.fileno(), _STDERR_DESCRIPTOR)

            @stack.callback
            def restore_stderr() -> None:
                os.dup2(stderr.fileno(), _STDERR_DESCRIPTOR)
                buffer.seek(0)
                stderr.write(_INFO_LINE.sub(b"", buffer.read()))

        yield
