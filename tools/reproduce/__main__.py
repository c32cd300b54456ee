"""Train each trial that has no current result, and regenerate docs/reference/results.md.

Run this from the repository root. A trial is trained again only if its settings have changed.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor, as_completed
from fnmatch import fnmatch
from multiprocessing import Manager
from pathlib import Path

from tools.reproduce.descriptions import prepare_description_files
from tools.reproduce.discovery import prepare_fact_files
from tools.reproduce.page import list_trials, render_files
from tools.reproduce.store import MEASUREMENT_DIRECTORY, ResultStore
from tools.reproduce.text import prepare_text_files
from tools.reproduce.trials import Trial, get_entity_metric, run_on_idle_core


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.reproduce", description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--only",
        nargs="*",
        default=["*"],
        metavar="PATTERN",
        help="Glob patterns for the names of the trials to run, such as 'yang/wn18-*'.",
    )
    mode.add_argument(
        "--render", action="store_true", help="Only regenerate the page from the stored results."
    )
    parser.add_argument(
        "--results",
        type=Path,
        default=MEASUREMENT_DIRECTORY,
        metavar="DIRECTORY",
        help="Where results are stored. With an empty directory, every trial is trained again.",
    )
    arguments = parser.parse_args()

    store, trials = ResultStore(arguments.results), list_trials()
    patterns = [] if arguments.render else arguments.only
    for pattern in patterns:
        if not any(fnmatch(trial.name, pattern) for trial in trials):
            parser.error(f"argument --only: no trial name matches {pattern!r}")
    selected = [trial for trial in trials if any(fnmatch(trial.name, p) for p in patterns)]
    if pending := [trial for trial in selected if not store.get_result(trial)]:
        prepare_text_files(pending)
        prepare_fact_files(pending)
        prepare_description_files(pending)
        _run_trials(pending, store)
    for path, content in render_files(store).items():
        path.write_text(content, encoding="utf-8")


def _run_trials(trials: list[Trial], store: ResultStore) -> None:
    """Run one trial per core. A second core gives little speedup, and may change the rounding."""
    cores = os.sched_getaffinity(0)
    with Manager() as manager, ProcessPoolExecutor(len(cores), max_tasks_per_child=1) as pool:
        idle_cores = manager.Queue()
        for core in cores:
            idle_cores.put(core)
        futures = {pool.submit(run_on_idle_core, idle_cores, trial): trial for trial in trials}
        for future in as_completed(futures):
            if not future.exception():
                trial, result = futures[future], future.result()
                store.save_result(trial, result)
                print(f"{trial.name}: MRR {get_entity_metric(result['test']):.3f}", flush=True)
    # A failure is raised last, so that it does not discard the results of the other trials.
    for future in futures:
        future.result()


if __name__ == "__main__":
    main()
