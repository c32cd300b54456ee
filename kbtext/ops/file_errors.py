"""TensorFlow raises its own error types for a full disk and other failures to write."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import tensorflow as tf


@contextmanager
def convert_write_errors(path: Path) -> Iterator[None]:
    """Raise a TensorFlow error in the block, which writes to `path`, as an `OSError`."""
    try:
        yield
    except tf.errors.OpError as error:
        # The first line is "OPERATION FILE; CAUSE", which may be followed by the operation's name.
        cause = error.message.partition("\n")[0].rpartition("; ")[2].partition(" [Op:")[0]
        raise OSError(f"cannot write to {path}: {cause}") from None
