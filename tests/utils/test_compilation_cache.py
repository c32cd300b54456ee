import os
import subprocess
import sys

import pytest

from kbtext.utils import compilation_cache


@pytest.fixture
def environment(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"XDG_CACHE_HOME": str(tmp_path)})
    monkeypatch.setattr(compilation_cache, "_MIN_FREE_BYTES", 0)
    return os.environ


def test_cache_deletes_the_oldest_programs_beyond_its_limit(environment, tmp_path, monkeypatch):
    monkeypatch.setattr(compilation_cache, "_MAX_CACHE_BYTES", 25)
    (directory := tmp_path / "kbtext/xla/other").mkdir(parents=True)
    for age in range(4):
        (directory / str(age)).write_bytes(b"x" * 10)
        os.utime(directory / str(age), (0, 100 - age))
    compilation_cache.enable_compilation_cache()
    assert sorted(path.name for path in directory.iterdir()) == ["0", "1"]
    assert str(tmp_path) in environment["TF_XLA_FLAGS"]


def test_cache_is_disabled_if_unusable_or_overridden(environment, tmp_path):
    (tmp_path / "kbtext").touch()
    compilation_cache.enable_compilation_cache()
    assert "TF_XLA_FLAGS" not in environment
    (tmp_path / "kbtext").unlink()
    environment["TF_XLA_FLAGS"] = ""
    compilation_cache.enable_compilation_cache()
    assert environment["TF_XLA_FLAGS"] == ""


def test_process_stores_its_compiled_program(tmp_path):
    code = (
        "from kbtext.utils.process import prepare_process; prepare_process(); "
        "import tensorflow as tf; tf.function(tf.square, jit_compile=True)(tf.ones(3))"
    )
    variables = {name: x for name, x in os.environ.items() if name != "TF_XLA_FLAGS"}
    variables["XDG_CACHE_HOME"] = str(tmp_path / "with space")
    subprocess.run([sys.executable, "-c", code], env=variables, check=True)
    assert len(list(tmp_path.glob("with space/kbtext/xla/*/*.pb"))) == 1
