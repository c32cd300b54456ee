"""Computes the axes and data of line charts and histograms, which the templates render as SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple, Self

import numpy as np

from kbtext.utils.arrays import IntArray

Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    ticks: list[float]
    """Round numbers. The first and the last are the limits of the axis."""

    @classmethod
    def from_values(cls, values: Sequence[float], *, integer_ticks: bool = False) -> Self:
        """Create an axis that spans `values`."""
        low, high = min(values), max(values)
        if math.isclose(low, high):
            low, high = min(low, 0), max(high, 0) or 1
        min_step = max((high - low) / 6, 1 if integer_ticks else 0)
        magnitude = 10 ** math.floor(math.log10(min_step))
        step = next(magnitude * x for x in (1, 2, 5, 10) if magnitude * x >= min_step)
        return cls([i * step for i in range(math.floor(low / step), math.ceil(high / step) + 1)])

    def normalize_value(self, value: float) -> float:
        """Return the position of `value` on the axis, from 0 to 1."""
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


class LineChart(NamedTuple):
    x_axis: Axis
    y_axis: Axis
    series: Mapping[str, Sequence[Point]]
    markers: Mapping[str, Point]


class Histogram(NamedTuple):
    y_axis: Axis
    bars: dict[str, int]


def build_line_chart(
    series: Mapping[str, Sequence[Point]], markers: Mapping[str, Point] | None = None
) -> LineChart:
    """Build a line of `(epoch, value)` points for each name in `series`, some with `markers`."""
    markers = markers or {}
    epochs, values = zip(*chain(*series.values(), markers.values()), strict=True)
    x_axis = Axis.from_values([0, *epochs], integer_ticks=True)
    return LineChart(x_axis, Axis.from_values(values), series, markers)


def build_histogram(counts: IntArray) -> Histogram:
    """Bin `counts` into 0, 1, 2–3, 4–7 and so on, because they span orders of magnitude."""
    edges = [0, *(2**power for power in range(int(counts.max()).bit_length() + 1))]
    heights = np.histogram(counts, edges)[0].tolist()
    titles = [
        f"{start}" if end == start + 1 else f"{start:,}–{end - 1:,}"
        for start, end in pairwise(edges)
    ]
    y_axis = Axis.from_values([0, *heights], integer_ticks=True)
    return Histogram(y_axis, dict(zip(titles, heights, strict=True)))
