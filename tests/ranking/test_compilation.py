import os
import subprocess
import sys

import pytest

KERNEL_SOURCE = """
from kbtext.ranking.compilation import compile_kernel

@compile_kernel()
def double(value):
    return 2 * value

print(double(21))
"""


@pytest.mark.parametrize("is_writable", [True, False])
def test_kernel_runs_with_or_without_cache_directory(tmp_path, is_writable):
    script = tmp_path / "kernel.py"
    script.write_text(KERNEL_SOURCE)
    # Not even root can create a directory at or under a regular file.
    if not is_writable:
        (tmp_path / "__pycache__").touch()
    environment = os.environ | {"HOME": str(script), "XDG_CACHE_HOME": str(script)}
    environment.pop("NUMBA_CACHE_DIR", None)
    assert subprocess.check_output([sys.executable, script], env=environment, text=True) == "42\n"
    assert any(tmp_path.rglob("*.nbi")) == is_writable
