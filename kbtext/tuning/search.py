"""The search loop. Optuna proposes settings, and prunes the trials that are below the median."""

import gc
import logging
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState

from kbtext.config import STORED_DEFAULTS, Settings
from kbtext.errors import InvalidArgumentError, KbtextError
from kbtext.runs.inputs import (
    DATA_SETTINGS,
    compute_data_fingerprint,
    has_unmodified_files,
    read_training_data,
)
from kbtext.runs.settings import resolve_settings
from kbtext.tuning.search_directory import (
    TRIAL_SETTINGS_ATTRIBUTE,
    SearchDescription,
    SearchDirectory,
)
from kbtext.tuning.space import SearchSpace, build_search_space
from kbtext.tuning.trial import TrialTimeoutError, train_trial
from kbtext.utils.logs import silence_logger
from kbtext.utils.memory import get_available_memory
from kbtext.utils.progress import ProgressCallback

log = logging.getLogger(__name__)

_SAMPLER_STARTUP_TRIALS = 8  # Sampled at random, before TPE uses the results.
_MIN_MEMORY_FRACTION = 0.1
_PRUNER_STARTUP_TRIALS = 3
_PRUNER_WARMUP_VALIDATIONS = 2  # A trial with a low learning rate improves slowly at first.


@silence_logger("optuna")
def tune(
    *,
    out: str | Path,
    minutes: float,
    trials: int | None = None,
    config: str | Path | None = None,
    resume: bool = False,
    progress: ProgressCallback | None = None,
    **fixed: Any,
) -> Path:
    """Search for the settings with the highest validation MRR. The test split is never evaluated.

    Args:
        out: The search directory. It must be new or empty, unless `resume` is true.
        minutes: The time limit of this call. A trial that exceeds it is discarded.
        trials: The maximum number of trials, including those before a resume.
        config: The recipe of the first trial, as a bundled name or the path of a YAML file.
        resume: Whether to continue the search in `out`.
        progress: Receives the completed fraction of the current trial, and a description.
        **fixed: Settings that override `config` and are not searched.

    Returns:
        The path of the recipe of the best trial.

    Raises:
        InvalidArgumentError: If a setting or `out` is invalid, no setting can be searched, no trial
            completes within `minutes`, or the settings or data differ from the resumed search's.
        InvalidDataError: If an input file is missing or malformed.
        CorruptRunError: If the journal in `out` cannot be decoded.
        DivergedError: If the first trial diverges.
    """
    deadline = time.monotonic() + 60 * minutes
    open_search = _resume_search if resume else _create_search
    with closing(SearchDirectory(out)) as directory:
        search = open_search(directory, config, fixed)
        return _run_search(directory, search, deadline, minutes, trials, progress)


def _run_search(
    directory: SearchDirectory,
    search: tuple[optuna.Study, Settings, SearchSpace],
    deadline: float,
    minutes: float,
    trials: int | None,
    progress: ProgressCallback | None,
) -> Path:
    study, initial_settings, space = search
    study.pruner = optuna.pruners.MedianPruner(
        _PRUNER_STARTUP_TRIALS, _PRUNER_WARMUP_VALIDATIONS + 1
    )
    log.info("Searching %s", ", ".join(space))

    initial_memory = get_available_memory()
    while time.monotonic() <= deadline and not (trials and _count_finished_trials(study) >= trials):
        _run_trial(study, initial_settings, space, deadline, progress)
        if _has_complete_trial(study):
            _write_recipe(directory, study, initial_settings)
        gc.collect()  # A model contains reference cycles, and its tables are large.
        # TensorFlow never frees all that it compiled for a trial.
        if get_available_memory() < _MIN_MEMORY_FRACTION * initial_memory:
            log.warning("Stopping, as little memory is left: pass --resume for more trials")
            break
    if not _has_complete_trial(study):
        raise InvalidArgumentError(
            f"no trial completed within minutes={minutes:g}: raise --minutes, or lower --epochs"
        )
    log.info("%s", _write_recipe(directory, study, initial_settings))
    return directory.recipe_path


def _create_search(
    directory: SearchDirectory, config: str | Path | None, fixed: Mapping[str, Any]
) -> tuple[optuna.Study, Settings, SearchSpace]:
    settings = resolve_settings(fixed, recipe=config)
    if not settings.has_embeddings:
        raise InvalidArgumentError(
            f"there is nothing to search: scorer={settings.scorer!r} has no embeddings"
        )
    directory.check_available()
    data = read_training_data(settings)
    settings = resolve_settings(fixed, recipe=config, data=data)
    fingerprint = compute_data_fingerprint(settings, data)
    if not (space := build_search_space(settings, fixed)):
        raise InvalidArgumentError("there is nothing to search: every searchable setting is fixed")
    description = SearchDescription(settings.model_dump(), list(fixed), fingerprint)
    return directory.create_study(description), settings, space


def _resume_search(
    directory: SearchDirectory, config: str | Path | None, fixed: Mapping[str, Any]
) -> tuple[optuna.Study, Settings, SearchSpace]:
    study, description = directory.load_study()
    stored_settings = resolve_settings(STORED_DEFAULTS | description.initial_settings)
    settings = resolve_settings(fixed, recipe=config, base=stored_settings)
    settings, fingerprint = _resolve_with_data(settings)
    space = build_search_space(stored_settings, description.fixed_names)
    conflicts = []
    for name, stored_value in stored_settings:
        value = getattr(settings, name)
        if name in space and (name in fixed or value != stored_value):
            conflicts.append(f"{name} is being searched")
        elif value != stored_value and name not in DATA_SETTINGS:
            conflicts.append(f"{name} was {stored_value}, not {value}")
    if conflicts:
        raise InvalidArgumentError(f"cannot resume {directory.path}: {'; '.join(conflicts)}")
    if fingerprint != description.data_fingerprint:
        start_times = [x.datetime_start.timestamp() for x in study.trials if x.datetime_start]
        if not has_unmodified_files(settings, stored_settings, min(start_times, default=0)):
            raise InvalidArgumentError(
                f"cannot resume {directory.path}: its trials used other data"
            )
        log.warning(
            "%s is unmodified, but is now read differently. The earlier trials may not be "
            "comparable with the new ones.",
            settings.dataset,
        )
    return study, settings, space


def _resolve_with_data(settings: Settings) -> tuple[Settings, str]:
    """Return `settings` with the data-dependent defaults filled in, and the data's fingerprint."""
    data = read_training_data(settings)
    fingerprint = compute_data_fingerprint(settings, data)
    return settings.resolve_data_defaults(len(data.graph.train)), fingerprint


def _run_trial(
    study: optuna.Study,
    initial_settings: Settings,
    space: SearchSpace,
    deadline: float,
    progress: ProgressCallback | None,
) -> None:
    # The initial settings are tried first, so the recipe's validation MRR is never below theirs.
    if is_first := not _has_complete_trial(study):
        study.enqueue_trial({name: getattr(initial_settings, name) for name in space})
    # Each trial has a seed of its own, so a resumed search equals an uninterrupted one.
    seed = (initial_settings.seed + len(study.trials)) % 2**32
    study.sampler = optuna.samplers.TPESampler(n_startup_trials=_SAMPLER_STARTUP_TRIALS, seed=seed)
    trial = study.ask(space)
    values = {name: x if is_first else _round_value(x) for name, x in trial.params.items()}
    trial.set_user_attr(TRIAL_SETTINGS_ATTRIBUTE, values)
    try:
        mrr = train_trial(trial, initial_settings.model_dump() | values, deadline, progress)
    except TrialTimeoutError:
        study.tell(trial, state=TrialState.FAIL)
        outcome = "timed out"
    except (optuna.TrialPruned, KbtextError) as error:  # A model may diverge or exceed the memory.
        if is_first:
            raise
        study.tell(trial, state=TrialState.PRUNED)
        outcome = str(error)
    else:
        study.tell(trial, mrr)
        outcome = f"valid MRR {mrr:.4f}"
    formatted_values = ", ".join(f"{name} {value}" for name, value in values.items())
    log.info("trial %d: %s (%s)", trial.number, outcome, formatted_values)


def _write_recipe(
    directory: SearchDirectory, study: optuna.Study, initial_settings: Settings
) -> str:
    """Write the recipe of the best trial, and return the summary in its first line."""
    best_trial, first_trial = study.best_trial, study.get_trials(states=[TrialState.COMPLETE])[0]
    summary = (
        f"Best of {_count_finished_trials(study)} trials: valid MRR {best_trial.value:.4f}, "
        f"against {first_trial.value:.4f} with the initial settings."
    )
    best_values = best_trial.user_attrs[TRIAL_SETTINGS_ATTRIBUTE]
    directory.write_recipe(best_values, initial_settings.model_dump(), summary)
    return summary


def _has_complete_trial(study: optuna.Study) -> bool:
    return bool(study.get_trials(states=[TrialState.COMPLETE]))


def _count_finished_trials(study: optuna.Study) -> int:
    """Count the complete and pruned trials, but not the interrupted ones."""
    return len(study.get_trials(states=[TrialState.COMPLETE, TrialState.PRUNED]))


def _round_value(value: float) -> float:
    """Round to three significant digits before training, so the recipe is readable and exact."""
    return value if isinstance(value, int) else float(f"{value:.3g}")
