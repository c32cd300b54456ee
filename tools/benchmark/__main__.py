"""Time kbtext, PyKEEN, AmpliGraph and NumPy, and regenerate docs/reference/performance.md.

Run this from the repository root, on an otherwise idle machine.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from tools.benchmark.cases import CASES, BenchmarkCase
from tools.benchmark.harness import Harness
from tools.benchmark.measurements import MeasurementStore, describe_hardware
from tools.benchmark.page import PAGE_PATH, format_seconds, render_page


def main() -> None:
    arguments = _parse_arguments()
    harness, store = Harness(arguments.work.resolve()), MeasurementStore()
    cases = [case for case in CASES if case.name in arguments.only and not arguments.render]
    if arguments.kbtext_only:
        for case in cases:
            _print_kbtext_timing(harness, case, store)
        return
    for case in cases:
        store.save_results(case.name, harness.measure_case(case), describe_hardware())
    PAGE_PATH.write_text(render_page(store), encoding="utf-8")


def _parse_arguments() -> argparse.Namespace:
    names = [case.name for case in CASES]
    parser = argparse.ArgumentParser("python -m tools.benchmark", description=__doc__)
    parser.add_argument(
        "--only",
        nargs="*",
        choices=names,
        default=names,
        metavar="JOB",
        help="The jobs to time; the others keep their stored results. One of: %(choices)s.",
    )
    parser.add_argument(
        "--work",
        type=Path,
        default=Path("build/benchmark"),
        metavar="DIRECTORY",
        help="Where to cache input files and the other libraries' virtual environments.",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--render", action="store_true", help="Only regenerate the page from the stored results."
    )
    mode.add_argument(
        "--kbtext_only",
        action="store_true",
        help="Time only kbtext, and print its times beside the stored ones without saving them.",
    )
    return parser.parse_args()


def _print_kbtext_timing(harness: Harness, case: BenchmarkCase, store: MeasurementStore) -> None:
    kbtext_case = replace(case, implementations={"kbtext": case.implementations["kbtext"]})
    measured = harness.measure_case(kbtext_case)["kbtext"]
    stored = store.get_results(case.name).get("kbtext")
    for label, measurement in ("measured", measured), ("stored", stored):
        if measurement:
            memory = f"{measurement.peak_gigabytes:.1f} GB"
            mrr = "" if measurement.mrr is None else f", MRR {measurement.mrr:.3f}"
            print(f"{case.name}, {label}: {format_seconds(measurement)} s, {memory}{mrr}")


if __name__ == "__main__":
    main()
