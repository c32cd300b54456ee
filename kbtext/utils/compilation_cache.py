"""Keeps XLA's compiled CPU programs between processes, in the user's cache directory."""

import os
import platform
import shutil
import zlib
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

_MAX_CACHE_BYTES = 256 << 20
_MIN_FREE_BYTES = 4 * _MAX_CACHE_BYTES  # TensorFlow fails a step whose program it cannot save.


def enable_compilation_cache() -> None:
    """Set `TF_XLA_FLAGS`, unless it is set or the cache is unusable. Call before TensorFlow."""
    if "TF_XLA_FLAGS" in os.environ:
        return
    with suppress(OSError, RuntimeError, PackageNotFoundError):
        # TensorFlow's keys omit all of this, and a home directory may serve several processors.
        cpu_lines = Path("/proc/cpuinfo").read_text().splitlines()
        features = next((x for x in cpu_lines if x.startswith(("flags", "Features"))), "")
        identity = platform.machine(), features, version("tensorflow"), os.environ.get("XLA_FLAGS")
        root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kbtext", "xla")
        directory = root / f"{zlib.crc32(repr(identity).encode()):08x}"
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        directory.mkdir(exist_ok=True)
        _delete_oldest_programs(root)
        is_usable = os.access(directory, os.W_OK) and '"' not in str(directory)
        if is_usable and shutil.disk_usage(directory).free >= _MIN_FREE_BYTES:
            os.environ["TF_XLA_FLAGS"] = (
                f'--tf_xla_persistent_cache_directory="{directory}" '
                "--tf_xla_persistent_cache_device_types=CPU"
            )


def _delete_oldest_programs(root: Path) -> None:
    files = [
        (status.st_mtime, status.st_size, x) for x in root.glob("*/*") for status in [x.stat()]
    ]
    total_bytes = 0
    for _, size, path in sorted(files, reverse=True):
        # A power failure can leave an empty file, which TensorFlow would fail to load.
        is_empty = not size and path.suffix == ".pb"
        if (total_bytes := total_bytes + size) > _MAX_CACHE_BYTES or is_empty:
            path.unlink(missing_ok=True)
