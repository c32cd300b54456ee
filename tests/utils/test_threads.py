import os
import subprocess
import sys

import pytest

from kbtext.utils import progress
from kbtext.utils.threads import map_in_threads


def test_long_map_logs_its_progress(monkeypatch, caplog):
    monkeypatch.setattr(progress, "_LOG_INTERVAL_SECONDS", 0)
    with caplog.at_level("INFO", "kbtext"):
        assert map_in_threads(abs, [-1, -2], "Counting") == [1, 2]
    assert caplog.messages == ["Counting: 0%", "Counting: 50%"]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="requires CPU affinity")
def test_thread_count_respects_cpu_affinity():
    code = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "from kbtext.utils.threads import THREAD_COUNT; print(THREAD_COUNT)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"
