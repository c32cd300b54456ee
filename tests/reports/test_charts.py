import numpy as np
import pytest

from kbtext.reports.charts import Axis, build_histogram


@pytest.mark.parametrize(
    ("values", "integer_ticks", "expected"),
    [
        ([0.126, 0.277], False, [0.1, 0.15, 0.2, 0.25, 0.3]),
        ([-3, 4], False, [-4, -2, 0, 2, 4]),
        ([0, 2], True, [0, 1, 2]),
        ([0.44], False, [0, 0.1, 0.2, 0.3, 0.4, 0.5]),
        ([0, 0], True, [0, 1]),
    ],
)
def test_axis_ticks_are_round_and_span_values(values, integer_ticks, expected):
    assert Axis.from_values(values, integer_ticks=integer_ticks).ticks == pytest.approx(expected)


def test_build_histogram_doubles_bin_width():
    bars = build_histogram(np.array([0, 1, 1, 3, 4, 7, 8])).bars
    assert bars == {"0": 1, "1": 2, "2–3": 1, "4–7": 2, "8–15": 1}
