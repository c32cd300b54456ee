"""Runs the implementations of a benchmark case one after another, each in a separate process."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tools.benchmark.cases import BenchmarkCase, Implementation
from tools.benchmark.measurements import CaseResults, Measurement

_RUNNER_DIRECTORY = Path(__file__).parent / "runners"
# AmpliGraph requires an older TensorFlow, which has no build for a later Python.
_INTERPRETER_OVERRIDES = {"ampligraph": "python3.11"}


class Harness:
    """Measures cases, and caches their inputs and virtual environments in `cache_directory`."""

    def __init__(self, cache_directory: Path) -> None:
        self._cache_directory = cache_directory

    def measure_case(self, case: BenchmarkCase) -> CaseResults:
        """Run every implementation `case.round_count` times, and pool each one's timings."""
        measurements = defaultdict(list)
        for _ in range(case.round_count):
            for name, implementation in case.implementations.items():
                measurements[name].append(latest := self._run_implementation(case, implementation))
                print(f"{case.name}, {name}: {latest.median_seconds:.3g} s", file=sys.stderr)
        return {
            name: replace(
                rounds[-1],
                seconds=[seconds for measurement in rounds for seconds in measurement.seconds],
                peak_gigabytes=max(measurement.peak_gigabytes for measurement in rounds),
            )
            for name, rounds in measurements.items()
        }

    def _run_implementation(
        self, case: BenchmarkCase, implementation: Implementation
    ) -> Measurement:
        job = case.job | implementation.overrides
        job |= {key: str(self._prepare_input(job[key])) for key in ("data", "text") if job.get(key)}
        script = _RUNNER_DIRECTORY / f"{implementation.runner}_runner.py"
        interpreter = self._prepare_interpreter(implementation.runner)
        command = [interpreter, script, json.dumps(job)]
        environment = dict(os.environ)
        # kbtext enables huge pages itself. They speed up other libraries' training, not ranking.
        if interpreter != Path(sys.executable) and job["task"] != "rank":
            environment["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1"
        # Runners write to their working directory; AmpliGraph, for example, leaves a log file.
        with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile("w+") as output:
            start_time = time.perf_counter()
            process = subprocess.Popen(
                command, cwd=directory, env=environment, stdout=output, stderr=output
            )
            _, status, usage = os.wait4(process.pid, 0)
            wall_seconds = time.perf_counter() - start_time
            output.seek(0)
            lines = output.read().splitlines()
        if status:
            sys.exit("\n".join([*lines[-30:], f"{script.name} failed on job {case.name}"]))
        result = json.loads([line for line in lines if line.startswith('{"seconds"')][-1])
        result["seconds"] = result["seconds"] or [wall_seconds]
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Measurement(**result, peak_gigabytes=peak_bytes / 1e9)

    def _prepare_interpreter(self, runner: str) -> Path:
        """Return `runner`'s Python. A runner with a requirements file has a virtual environment."""
        requirements = _RUNNER_DIRECTORY / f"{runner}.txt"
        if not requirements.exists():
            return Path(sys.executable)

        def create_environment(directory: Path) -> None:
            python = _INTERPRETER_OVERRIDES.get(runner, sys.executable)
            if not shutil.which(python):
                sys.exit(f"the {runner} runner requires {python} on PATH")
            subprocess.run([python, "-m", "venv", directory], check=True)
            subprocess.run(
                [directory / "bin/python", "-m", "pip", "install", "-qr", requirements], check=True
            )

        return self._create_if_missing(runner, create_environment) / "bin/python"

    def _prepare_input(self, name: str) -> Path:
        # A subprocess writes the input, because the runners inherit this process's peak memory.
        def write_input(directory: Path) -> None:
            subprocess.run(
                [sys.executable, "-m", "tools.benchmark.inputs", name, directory], check=True
            )

        return self._create_if_missing(name, write_input)

    def _create_if_missing(self, name: str, create_directory: Callable[[Path], None]) -> Path:
        directory = self._cache_directory / name
        if not (directory / "complete").exists():
            create_directory(directory)
            (directory / "complete").touch()
        return directory
