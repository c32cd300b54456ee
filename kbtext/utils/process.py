"""Process-wide settings. A command or a training call applies them; importing kbtext never does.

TF32 is turned off in `build_scorer`, because scoring from Python also requires that.
"""

import atexit
import ctypes
import gc
import mmap
import os
import platform
import sys
from functools import cache

from kbtext.utils.tensorflow_log import silence_tensorflow_startup

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_MMAP_THRESHOLD_BYTES = 256 << 20


def configure_tensorflow() -> None:
    """Apply what even a loaded run needs: no start-up noise, and GPU memory on demand."""
    silence_tensorflow_startup()
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def prepare_process() -> None:
    """Configure TensorFlow, the garbage collector and malloc. Call before importing TensorFlow."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    configure_tensorflow()
    # On a CPU, XLA's tiled loops copy the end of every row that does not fill a tile.
    os.environ.setdefault("XLA_FLAGS", "--xla_backend_extra_options=xla_cpu_disable_tiled_emitter")
    if "tensorflow" not in sys.modules:  # Otherwise it may have read its flags already.
        from kbtext.utils.compilation_cache import enable_compilation_cache

        enable_compilation_cache()
    # TensorFlow creates a million long-lived objects, which each full collection would rescan.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if platform.libc_ver()[0] == "glibc":
        _prepare_heap()


@cache
def _prepare_heap() -> None:
    libc = ctypes.CDLL(None)
    # By default glibc unmaps each step's buffers, and the next step spends half its time on page
    # faults. Embedding tables are above the threshold, so they are still unmapped when freed.
    libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # The maximum before glibc 2.35.
    libc.mallopt(_M_MMAP_THRESHOLD, _MMAP_THRESHOLD_BYTES)
    libc.mallopt(_M_TRIM_THRESHOLD, 4 * _MMAP_THRESHOLD_BYTES)
    libc.mallopt(_M_ARENA_MAX, 1)
    # Random access to those buffers is faster with huge pages. glibc requests them only if it is
    # configured at process start, so allocate the next heap region, madvise it and free it.
    libc.malloc.restype = ctypes.c_void_p
    size = _MMAP_THRESHOLD_BYTES - mmap.PAGESIZE
    for address in [libc.malloc(size) for _ in range(3)]:
        if address:
            page_address = address - address % mmap.PAGESIZE
            libc.madvise(ctypes.c_void_p(page_address), size, mmap.MADV_HUGEPAGE)
            libc.free(ctypes.c_void_p(address))
