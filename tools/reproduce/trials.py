"""A trial: one training run, and the measurements that are taken on it."""

import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import Queue
from typing import Any

import kbtext
from kbtext.evidence.evidence import Evidence
from kbtext.runs.run import Run
from kbtext.runs.settings import resolve_settings
from kbtext.storage.checkpoint import find_best_epoch

Result = dict[str, Any]

_RUN_DIRECTORY = Path("build/runs")


@dataclass(frozen=True)
class Trial:
    """The specification of a trial.

    Attributes:
        name: What `--only` matches, and the key of the stored result.
        recipe: The value of `--config`.
        overrides: Settings that replace those of `recipe`.
        only: The `only` argument of `Run.evaluate`.
        extra_measurements: Functions of the trained run, whose values are merged into the result.
        saves_run: Write a run directory under `build/runs`, so that the time covers all the work
            of the `train` command.
    """

    name: str
    recipe: str | None
    overrides: dict[str, Any] = field(default_factory=dict)
    only: str | None = "entities"
    extra_measurements: tuple[Callable[[Run], Result], ...] = ()
    saves_run: bool = False

    @property
    def settings(self) -> dict[str, Any]:
        """The non-default settings, so that adding a setting to kbtext invalidates no result."""
        settings = resolve_settings(self.overrides, recipe=self.recipe)
        return settings.model_dump(exclude_defaults=True)


def run_trial(trial: Trial) -> Result:
    """Train `trial`, and return its cost and its test metrics."""
    output_directory = _RUN_DIRECTORY / trial.name if trial.saves_run else None
    if output_directory:
        shutil.rmtree(output_directory, ignore_errors=True)
    start_time = time.process_time()
    run = kbtext.fit(config=trial.recipe, out=output_directory, **trial.overrides)
    result = {
        "seed": run.settings.seed,
        "cpu_seconds": time.process_time() - start_time,
        "epochs": len(run.history),
        "best_epoch": find_best_epoch(run.history),
        "valid_mrr": {epoch.number: epoch.valid["mrr"] for epoch in run.history if epoch.valid},
        "test": summarize_metrics(run.evaluate(only=trial.only)),
    }
    for measure_run in trial.extra_measurements:
        result |= measure_run(run)
    return result


def run_on_idle_core(idle_cores: Queue[int], trial: Trial) -> Result:
    """Pin this process to a core taken from `idle_cores`, and run `trial`."""
    core = idle_cores.get()
    try:
        os.sched_setaffinity(0, {core})
        return run_trial(trial)
    finally:
        idle_cores.put(core)


def summarize_metrics(metrics: dict[str, Any]) -> Result:
    """Return the part of `Run.evaluate`'s `metrics` that is stored."""
    groups = metrics.get("by_mention", {})
    mrr_by_mention = {name: group["entity"]["filtered"]["mrr"] for name, group in groups.items()}
    return mrr_by_mention | {k: metrics[k] for k in ("entity", "relation", "map") if k in metrics}


def get_entity_metric(metrics: Result, name: str = "mrr") -> float:
    """Return the filtered, micro-averaged entity ranking metric `name`."""
    return metrics["entity"]["filtered"]["micro"][name]


def replace_evidence(run: Run, evidence: Evidence | None) -> Run:
    """Return a copy of `run` that ranks with `evidence`, and skips triple classification."""
    data, artifacts = replace(run.data, negatives={}), replace(run.artifacts, evidence=evidence)
    return Run(run.settings, data, artifacts)
