"""Time every command on a graph and on one ten times as large, and store the results.

Run this from the repository root, and then `python -m tools.benchmark --render`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RESULTS_PATH = Path(__file__).with_name("scaling.json")
_GRAPH_TITLES = {"hubs": "hubs", "relations": "many relations"}
_SCALES = 1, 10
_MAX_TIME_RATIO, _MAX_MEMORY_RATIO = 15, 12
_STARTUP = "start-up"
# A short training leaves the most weight to the stages that could grow faster than the graph.
_COMMANDS = {
    _STARTUP: "-c __import__('tensorflow')",
    "train": "-m kbtext train --dataset {graph}/facts.txt --out run --epochs 2 --dim 100",
    "evaluate": "-m kbtext evaluate run",
    "predict": "-m kbtext predict run --head /m/0 --relation /r/0",
    "predict --discover": "-m kbtext predict run --discover",
    "rules": "-m kbtext rules run",
    "export": "-m kbtext export run",
    "report": "-m kbtext report run",
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.benchmark.scaling", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_GRAPH_TITLES, default=_GRAPH_TITLES)
    for name in parser.parse_args().only:
        small, large = (_measure_commands(f"{name}-{scale}x") for scale in _SCALES)
        results = _read_results() | {name: {x: [*small[x], *large[x]] for x in _COMMANDS}}
        RESULTS_PATH.write_text(json.dumps(results) + "\n")


def render_table() -> str:
    """Return the stored results as Markdown. The ratios exclude the start-up."""
    lines = [
        "| graph | command | 1x, s | 10x, s | time ratio | 1x, GB | 10x, GB | memory ratio |",
        "| --- | --- | --: | --: | --: | --: | --: | --: |",
    ]
    for name, results in _read_results().items():
        startup_seconds, startup_memory, *_ = results.pop(_STARTUP)
        for command, (seconds, memory, large_seconds, large_memory) in results.items():
            cells = (
                *_format_cells(seconds, large_seconds, startup_seconds, _MAX_TIME_RATIO),
                *_format_cells(memory, large_memory, startup_memory, _MAX_MEMORY_RATIO),
            )
            lines.append(f"| {_GRAPH_TITLES[name]} | `{command}` | {' | '.join(cells)} |")
    return "\n".join(lines)


def _format_cells(small: float, large: float, startup: float, max_ratio: float) -> list[str]:
    if small < 1.05 * startup:  # The ratio would be noise.
        return [f"{small:.1f}", f"{large:.1f}", ""]
    ratio = (large - startup) / (small - startup)
    return [f"{small:.1f}", f"{large:.1f}", f"{ratio:.1f}" + " **missed**" * (ratio > max_ratio)]


def _read_results() -> dict[str, dict[str, list[float]]]:
    return json.loads(RESULTS_PATH.read_bytes()) if RESULTS_PATH.exists() else {}


def _measure_commands(input_name: str) -> dict[str, tuple[float, float]]:
    """Return the seconds and the peak gigabytes of each command."""
    results = {}
    with tempfile.TemporaryDirectory() as directory:
        write_input = sys.executable, "-m", "tools.benchmark.inputs", input_name, directory
        subprocess.run(write_input, check=True)
        for name, command in _COMMANDS.items():
            arguments = sys.executable, *(x.format(graph=directory) for x in command.split())
            start_time = time.perf_counter()
            process = subprocess.Popen(arguments, cwd=directory, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"{name} failed on {input_name}")
            seconds, gigabytes = time.perf_counter() - start_time, usage.ru_maxrss * 1024 / 1e9
            results[name] = round(seconds, 2), round(gigabytes, 3)
            print(f"{input_name}, {name}: {seconds:.1f} s, {gigabytes:.2f} GB", file=sys.stderr)
    return results


if __name__ == "__main__":
    main()
