"""Compile a kernel with Numba."""

from collections.abc import Callable
from typing import Any

import numba


def compile_kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return `numba.njit(nogil=True, **options)`, with a disk cache if one can be written."""

    def compile_function(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(function, nogil=True, cache=True, **options)
        except RuntimeError:  # Neither the package nor the user's cache directory is writable.
            return numba.njit(function, nogil=True, **options)

    return compile_function
