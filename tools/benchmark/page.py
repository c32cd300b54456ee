"""Renders the performance page from the stored measurements."""

from collections.abc import Iterator
from pathlib import Path

from tools.benchmark import scaling
from tools.benchmark.cases import CASES, CASES_BY_SECTION, BenchmarkCase
from tools.benchmark.measurements import CaseResults, Measurement, MeasurementStore

PAGE_PATH = Path(__file__).parents[2] / "docs/reference/performance.md"
_TEMPLATE_PATH = Path(__file__).with_name("performance_template.md")
_TABLE_HEADER = (
    "| job | target | implementation | median (range), s | kbtext is | peak GB | MRR "
    "| configuration |\n| --- | --- | --- | --: | --: | --: | --: | --- |"
)


def render_page(store: MeasurementStore) -> str:
    """Return the page's Markdown, with one table for each section of `CASES_BY_SECTION`."""
    tables = {}
    for section, cases in CASES_BY_SECTION.items():
        rows = (row for case in cases for row in _build_rows(case, store.get_results(case.name)))
        tables[section] = "\n".join([_TABLE_HEADER, *(f"| {' | '.join(row)} |" for row in rows)])
    versions = {
        result.version for case in CASES for result in store.get_results(case.name).values()
    }
    (main_hardware, _), *others = store.group_cases_by_hardware().items()
    hardware = [main_hardware]
    hardware += [f"For {', '.join(f'`{x}`' for x in names)}: {text}" for text, names in others]
    return _TEMPLATE_PATH.read_text(encoding="utf-8").format(
        hardware=". ".join(hardware),
        scaling=scaling.render_table(),
        versions="; ".join(sorted(versions, key=str.lower)),
        **tables,
    )


def _build_rows(case: BenchmarkCase, results: CaseResults) -> Iterator[list[str]]:
    title = f"`{case.name}`: {case.title}"
    if not results:
        yield [title, "not measured"]
        return
    (kbtext_name, kbtext), *baselines = results.items()
    outcomes = (target.evaluate_target(kbtext, results) for target in case.targets)
    targets = "; ".join(f"{text}: {'met' if is_met else '**missed**'}" for text, is_met in outcomes)
    yield [title, targets, kbtext_name, *_format_cells(kbtext, comparison="")]
    for name, baseline in baselines:
        yield ["", "", name, *_format_cells(baseline, _format_comparison(kbtext, baseline))]


def format_seconds(measurement: Measurement) -> str:
    """Return the median time, followed by the range if there are several timings."""
    text = f"{'timed out at ' if measurement.timed_out else ''}{measurement.median_seconds:.3g}"
    if len(measurement.seconds) == 1:
        return text
    return f"{text} ({min(measurement.seconds):.3g} to {max(measurement.seconds):.3g})"


def _format_comparison(kbtext: Measurement, baseline: Measurement) -> str:
    speedup = baseline.median_seconds / kbtext.median_seconds
    if speedup < 1:
        return f"{1 / speedup:.2f}x slower"
    digits = 2 if speedup < 2 else 1
    return f"{'over ' if baseline.timed_out else ''}{speedup:.{digits}f}x faster"


def _format_cells(measurement: Measurement, comparison: str) -> list[str]:
    mrr = "" if measurement.mrr is None else f"{measurement.mrr:.3f}".removeprefix("0")
    memory = f"{measurement.peak_gigabytes:.1f}"
    return [format_seconds(measurement), comparison, memory, mrr, measurement.note]
