"""Each way of using text, compared with training on the KB alone, over several seeds."""

import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from kbtext.data.datasets import find_dataset_directory
from kbtext.runs.run import Run
from tools.reproduce.markdown import NOT_RUN, format_metric, format_table
from tools.reproduce.store import ResultStore
from tools.reproduce.trials import (
    Result,
    Trial,
    get_entity_metric,
    replace_evidence,
    summarize_metrics,
)

_SEEDS = (0, 1, 2)
_TEXT_DIRECTORY = Path("build/text")

# The dataset and the recipe of each table.
_TABLES = {
    "codex_s_complex": ("CoDEx-S", "codex-s-text"),
    "codex_s_modele_x": ("CoDEx-S", "codex-s-modele-x-text"),
    "fb15k_237": ("FB15k-237", "fb15k-237-text"),
}
# The overrides of each variant. One that keeps the recipe's evidence is evaluated twice: with the
# evidence, and without it.
_COMMON_VARIANTS: dict[str, dict[str, Any]] = {"KB only": {"text_weight": 0}, "joint": {}}
_CODEX_VARIANTS: dict[str, dict[str, Any]] = {
    "joint, shuffled paths": {},
    "regularization only": {"evidence": "none", "text_mix": 1, "text_pull": 1},
    "mostly regularization": {"evidence": "none", "text_mix": 0.75, "text_pull": 1},
    "even mix": {"evidence": "none", "text_mix": 0.5, "text_pull": 1},
    "mostly relation": {"evidence": "none", "text_mix": 0.25, "text_pull": 1},
    "relation only": {"evidence": "none", "text_mix": 0},
}
_LARGER_VARIANT = "KB only, larger"


def list_trials() -> list[Trial]:
    trial_groups = (trials for table in _TABLES for trials in _build_trials(table).values())
    return [trial for trials in trial_groups for trial in trials]


def render_tables(store: ResultStore) -> dict[str, str]:
    def format_row(variant: str, trials: list[Trial], key: str) -> list[str]:
        seed_metrics = [result[key] for result in map(store.get_result, trials) if result]
        if len(seed_metrics) < len(trials):
            return [variant, NOT_RUN]
        seed_mrrs = [(get_entity_metric(x), x["with"], x["without"]) for x in seed_metrics]
        columns = zip(*seed_mrrs, strict=True)
        return [
            variant,
            *(f"{format_metric(mean(x))} ± {format_metric(stdev(x))}" for x in columns),
        ]

    def format_rows(table: str) -> Iterator[list[str]]:
        evidence_rows = []
        for variant, trials in _build_trials(table).items():
            has_evidence = "evidence" not in trials[0].overrides
            yield format_row(variant, trials, "without_evidence" if has_evidence else "test")
            if has_evidence:
                evidence_rows.append(format_row(f"{variant}, with evidence", trials, "test"))
        yield from evidence_rows

    headers = ["variant", "all test triples", "mentioned", "not mentioned"]
    return {table: format_table(headers, format_rows(table)) for table in _TABLES}


def get_text_path(dataset: str, *, shuffled: bool = False) -> str:
    """Return the path of the textual triples that `prepare_text_files` writes for `dataset`."""
    return str(_TEXT_DIRECTORY / f"{dataset.lower()}{'-shuffled' if shuffled else ''}.tsv")


def prepare_text_files(trials: list[Trial]) -> None:
    """Align the extracts that `trials` need, and write the control file with shuffled paths."""
    required_paths = {trial.overrides.get("text") for trial in trials}
    for dataset in dict.fromkeys(dataset for dataset, _ in _TABLES.values()):
        text_path, shuffled_path = get_text_path(dataset), get_text_path(dataset, shuffled=True)
        if required_paths & {text_path, shuffled_path} and not Path(text_path).exists():
            extracts_path = str(find_dataset_directory(dataset) / "extracts.tsv.gz")
            flags = "--dataset", dataset, "--extracts", extracts_path, "--out", text_path
            subprocess.run([sys.executable, "-m", "kbtext.align", *flags], check=True)
        if shuffled_path in required_paths:
            _shuffle_dependency_paths(Path(text_path), Path(shuffled_path))


def _shuffle_dependency_paths(input_path: Path, output_path: Path) -> None:
    rows = [line.split("\t") for line in input_path.read_text("utf-8").splitlines()]
    dependency_paths = random.Random(0).sample([row[1] for row in rows], len(rows))
    lines = (
        f"{head}\t{dependency_path}\t{tail}\t{count}\n"
        for (head, _, tail, count), dependency_path in zip(rows, dependency_paths, strict=True)
    )
    output_path.write_text("".join(lines), "utf-8")


def _build_trials(table: str) -> dict[str, list[Trial]]:
    """Return the trials of `table` by variant, with one trial for each seed."""
    dataset, table_recipe = _TABLES[table]
    variants = _COMMON_VARIANTS | (_CODEX_VARIANTS if dataset == "CoDEx-S" else {})
    if table_recipe == "codex-s-text":
        variants = {_LARGER_VARIANT: {"text_weight": 0, "evidence": "none"}} | variants

    def build_trial(variant: str, seed: int) -> Trial:
        text_path = get_text_path(dataset, shuffled="shuffled" in variant)
        overrides = variants[variant] | {"text": text_path, "seed": seed}
        slug = variant.lower().replace(",", "").replace(" ", "-")
        measurements = () if "evidence" in overrides else (_measure_without_evidence,)
        recipe = "codex-s-kb" if variant == _LARGER_VARIANT else table_recipe
        name = f"text/{table}/{slug}-{seed}"
        return Trial(name, recipe, overrides, only=None, extra_measurements=measurements)

    return {variant: [build_trial(variant, seed) for seed in _SEEDS] for variant in variants}


def _measure_without_evidence(run: Run) -> Result:
    return {"without_evidence": summarize_metrics(replace_evidence(run, None).evaluate())}
