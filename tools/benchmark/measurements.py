"""Benchmark measurements, and the JSON file that stores the latest ones."""

import json
import os
import platform
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

MEASUREMENTS_PATH = Path(__file__).with_name("measurements.json")
_SIMD_SUFFIXES = {"avx512f": " with AVX-512", "avx2": " with AVX2"}


@dataclass(frozen=True)
class Measurement:
    """A runner's `protocol.Result`, with the peak resident memory of its process."""

    seconds: list[float]
    peak_gigabytes: float
    mrr: float | None
    note: str
    version: str
    timed_out: bool

    @property
    def median_seconds(self) -> float:
        return median(self.seconds)


CaseResults = Mapping[str, Measurement]
"""The measurements of one benchmark case, by implementation name. kbtext's is the first."""


class MeasurementStore:
    """The latest results of each benchmark case.

    Attributes:
        hardware: By case name, the machine on which all of its implementations ran.
    """

    def __init__(self, path: Path = MEASUREMENTS_PATH) -> None:
        self._path = path
        stored = json.loads(path.read_bytes()) if path.exists() else {"hardware": {}, "rows": []}
        self.hardware = {case: text for text, cases in stored["hardware"].items() for case in cases}
        self._results: dict[str, dict[str, Measurement]] = {}
        for row in stored["rows"]:
            case_name, implementation_name = row.pop("case"), row.pop("implementation")
            self._results.setdefault(case_name, {})[implementation_name] = Measurement(**row)

    def get_results(self, case_name: str) -> CaseResults:
        """Return the results of `case_name`, which are empty if it has not been measured."""
        return self._results.get(case_name, {})

    def save_results(self, case_name: str, results: CaseResults, hardware: str) -> None:
        """Store the `results` of `case_name`, which were measured on `hardware`."""
        self._results[case_name], self.hardware[case_name] = dict(results), hardware
        rows = ",\n".join(
            json.dumps({"case": case, "implementation": implementation} | asdict(measurement))
            for case, case_results in self._results.items()
            for implementation, measurement in case_results.items()
        )
        machines = json.dumps(self.group_cases_by_hardware())
        self._path.write_text(f'{{"hardware": {machines}, "rows": [\n{rows}\n]}}\n')

    def group_cases_by_hardware(self) -> dict[str, list[str]]:
        """Return the case names of each machine. The machine with the most is first."""
        counts = Counter(self.hardware.values())
        return {
            hardware: [case for case, text in self.hardware.items() if text == hardware]
            for hardware, _ in counts.most_common()
        }


def describe_hardware() -> str:
    """Return this machine's processor, memory, operating system and Python version."""
    cpuinfo_path = Path("/proc/cpuinfo")
    cpuinfo = cpuinfo_path.read_text() if cpuinfo_path.exists() else ""
    model = re.search(r"model name\s*: (.*)", cpuinfo)
    # A virtual machine may report one model name for several processor generations.
    family = "".join(f" (family {x})" for x in re.findall(r"cpu family\s*: (\d+)", cpuinfo)[:1])
    simd = next((suffix for flag, suffix in _SIMD_SUFFIXES.items() if flag in cpuinfo), "")
    core_count = os.process_cpu_count() or 1
    memory_gibibytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{core_count} core{'s' * (core_count > 1)} of "
        f"{model[1] if model else platform.machine()}{family}{simd}, "
        f"{memory_gibibytes:.0f} GiB, {platform.system()}, Python {platform.python_version()}"
    )
