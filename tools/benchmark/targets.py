"""Performance targets. Each is evaluated on kbtext's measurement, given the results of its case."""

from dataclasses import dataclass
from typing import NamedTuple

from tools.benchmark.measurements import CaseResults, Measurement


class Outcome(NamedTuple):
    description: str
    is_met: bool


@dataclass(frozen=True)
class MinSpeedup:
    """At least `factor` times as fast as the fastest of `baselines`."""

    factor: float
    baselines: tuple[str, ...] = ("PyKEEN", "AmpliGraph")

    def evaluate_target(self, measurement: Measurement, results: CaseResults) -> Outcome:
        baseline_seconds = min(results[name].median_seconds for name in self.baselines)
        speedup = baseline_seconds / measurement.median_seconds
        description = f"{self.factor:g}x faster than {' and '.join(self.baselines)}"
        return Outcome(description, speedup >= self.factor and not measurement.timed_out)


@dataclass(frozen=True)
class MaxSlowdown:
    """At most `factor` times the time of `baseline`."""

    factor: float
    baseline: str

    def evaluate_target(self, measurement: Measurement, results: CaseResults) -> Outcome:
        slowdown = measurement.median_seconds / results[self.baseline].median_seconds
        description = f'at most {self.factor:g}x slower than "{self.baseline}"'
        return Outcome(description, slowdown <= self.factor)


@dataclass(frozen=True)
class MaxMemoryRatio:
    """At most `factor` times the peak memory of `baseline`."""

    factor: float
    baseline: str

    def evaluate_target(self, measurement: Measurement, results: CaseResults) -> Outcome:
        ratio = measurement.peak_gigabytes / results[self.baseline].peak_gigabytes
        description = f'at most {self.factor:g}x the memory of "{self.baseline}" (is {ratio:.2f}x)'
        return Outcome(description, ratio <= self.factor)


@dataclass(frozen=True)
class MaxMrrDifference:
    """An MRR within `difference` of that of `baseline`."""

    difference: float
    baseline: str

    def evaluate_target(self, measurement: Measurement, results: CaseResults) -> Outcome:
        is_met = abs(measurement.mrr - results[self.baseline].mrr) <= self.difference
        return Outcome(f'MRR within {self.difference:g} of "{self.baseline}"', is_met)


@dataclass(frozen=True)
class MaxOverhead:
    """At most `seconds` longer than `baseline`."""

    seconds: float
    baseline: str

    def evaluate_target(self, measurement: Measurement, results: CaseResults) -> Outcome:
        overhead = measurement.median_seconds - results[self.baseline].median_seconds
        description = (
            f'at most {self.seconds:g} s more than "{self.baseline}" (is {overhead:.1f} s)'
        )
        return Outcome(description, overhead <= self.seconds)


@dataclass(frozen=True)
class MaxSeconds:
    seconds: float

    def evaluate_target(self, measurement: Measurement, results: CaseResults) -> Outcome:
        is_met = measurement.median_seconds <= self.seconds and not measurement.timed_out
        return Outcome(f"under {self.seconds:g} s", is_met)


@dataclass(frozen=True)
class MaxGigabytes:
    gigabytes: float

    def evaluate_target(self, measurement: Measurement, results: CaseResults) -> Outcome:
        return Outcome(f"under {self.gigabytes:g} GB", measurement.peak_gigabytes <= self.gigabytes)


Target = (
    MinSpeedup
    | MaxSlowdown
    | MaxMemoryRatio
    | MaxMrrDifference
    | MaxOverhead
    | MaxSeconds
    | MaxGigabytes
)
