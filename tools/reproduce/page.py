"""Renders the results page and its charts from the stored results."""

from pathlib import Path

from tools.reproduce import (
    classification,
    defaults,
    descriptions,
    discovery,
    evidence,
    papers,
    paths,
    rules,
    text,
)
from tools.reproduce.store import ResultStore
from tools.reproduce.trials import Trial

_OUTPUT_DIRECTORY = Path(__file__).parents[2] / "docs/reference"
_TEMPLATE_PATH = Path(__file__).with_name("results_template.md")
# Each module has `list_trials()`, and `render_tables(store)`, keyed by template placeholder.
_SECTIONS = defaults, descriptions, discovery, papers, text, evidence, rules, paths, classification


def list_trials() -> list[Trial]:
    """Return every trial that the page shows."""
    return [trial for section in _SECTIONS for trial in section.list_trials()]


def render_files(store: ResultStore) -> dict[Path, str]:
    """Return the content of each generated file, by path."""
    tables = {}
    for section in _SECTIONS:
        tables |= section.render_tables(store)
    template = _TEMPLATE_PATH.read_text(encoding="utf-8")
    return {
        _OUTPUT_DIRECTORY / "results.md": template.format(**tables),
        _OUTPUT_DIRECTORY / "rules.svg": rules.render_chart(store),
        _OUTPUT_DIRECTORY / "reliability.svg": discovery.render_chart(store),
    }
