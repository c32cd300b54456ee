from types import SimpleNamespace

import pytest

from kbtext.utils import memory

MACHINE_BYTES = 10_000


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"memory.max": "900", "memory.stat": "anon 200\nfile 600"}, 700),
        ("0::/", {"memory.max": "max", "memory.stat": "anon 200"}, MACHINE_BYTES),
        (
            "0::/job/step",
            {"job/memory.max": "500", "job/memory.stat": "anon 100"}
            | {"job/step/memory.max": "800", "job/step/memory.stat": "anon 50"},
            400,
        ),
        (
            "5:cpu:/\n4:memory:/docker/unmounted\n0::/",
            {"memory/memory.limit_in_bytes": "900", "memory/memory.stat": "rss 1\ntotal_rss 300"},
            600,
        ),
        (None, {}, MACHINE_BYTES),
    ],
)
def test_available_memory_respects_cgroup_limits(
    tmp_path, monkeypatch, membership, files, expected
):
    for name, content in (files | ({"cgroup": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP_PATH", tmp_path / "cgroup")
    machine = SimpleNamespace(available=MACHINE_BYTES)
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: machine)
    assert memory.get_available_memory() == expected
