"""The memory that this process can still allocate."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_MEMBERSHIP_PATH = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# Maps a controller to its limit file and to the key of anonymous memory in `memory.stat`. The page
# cache is not counted, since the kernel reclaims it. cgroup v2 has an empty controller name.
_CGROUP_KEYS = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def get_available_memory() -> int:
    """Return the available bytes of the machine, or of a container or job with a lower limit."""
    return max(0, min([psutil.virtual_memory().available, *_read_cgroup_available_bytes()]))


def _read_cgroup_available_bytes() -> Iterator[int]:
    """Yield the unused bytes of each limited cgroup that contains this process."""
    try:
        memberships = [line.split(":", 2) for line in _MEMBERSHIP_PATH.read_text().splitlines()]
    except OSError:
        return
    for _, controller, path in memberships:
        if controller not in _CGROUP_KEYS:
            continue
        limit_name, usage_key = _CGROUP_KEYS[controller]
        cgroup = Path(path.lstrip("/"))
        for ancestor in (cgroup, *cgroup.parents):
            directory = _CGROUP_ROOT / controller / ancestor
            # A container mounts only its part of the hierarchy, and an absent limit reads "max".
            with suppress(OSError, ValueError):
                limit = int((directory / limit_name).read_text())
                usage = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
                yield limit - int(usage.get(usage_key, 0))
