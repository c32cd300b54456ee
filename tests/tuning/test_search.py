"""Most tests replace training with a function whose optimum is known."""

import json
import math
from types import SimpleNamespace

import pytest

import kbtext
from kbtext import tune as command
from kbtext.config import Settings
from kbtext.errors import CorruptRunError, DivergedError, InvalidArgumentError
from kbtext.registry import SCORERS
from kbtext.runs.run import Run
from kbtext.runs.settings import resolve_settings
from kbtext.storage.checkpoint import Epoch
from kbtext.tuning import search, trial
from kbtext.tuning.search import tune
from kbtext.tuning.space import build_search_space
from tests.reference import create_random_graph, write_graph

EPOCHS = 6


def compute_mrr(learning_rate):
    return 1 / (1 + math.log(learning_rate / 0.3) ** 2)


@pytest.fixture
def fit_calls(monkeypatch):
    """Record each trial's settings and epoch count. An epoch advances the clock by one minute."""
    fit_calls = []
    clock = SimpleNamespace(monotonic=lambda: 60 * sum(epochs for _, epochs in fit_calls))

    def fit(*, progress, on_check, **overrides):
        settings = resolve_settings(overrides)
        fit_calls.append([settings, 0])
        for number in range(1, settings.epochs + 1):
            fit_calls[-1][1] = number
            progress(number / settings.epochs, "")
            if settings.dropout > 0.45:
                raise DivergedError(number, settings.learning_rate)
            mrr = compute_mrr(settings.learning_rate) * number / settings.epochs
            on_check(Epoch(number, 60, {}, {"mrr": mrr}))

    monkeypatch.setattr(trial, "fit", fit)
    monkeypatch.setattr(trial, "time", clock)
    monkeypatch.setattr(search, "time", clock)
    monkeypatch.setattr(search, "gc", SimpleNamespace(collect=lambda: None))
    return fit_calls


@pytest.fixture
def options(tmp_path):
    dataset = write_graph(create_random_graph(), tmp_path / "data")
    settings = {"dataset": dataset, "scorer": "modele-x", "epochs": EPOCHS}
    return {"out": tmp_path / "search", "minutes": 1000, **settings}


def test_tune_writes_best_trial_and_prunes_poor_trials(fit_calls, options):
    recipe = resolve_settings({}, recipe=tune(trials=20, dim=12, **options))
    finished = [settings for settings, epochs in fit_calls if epochs == EPOCHS]
    assert len(fit_calls) == 20
    assert recipe == max(finished, key=lambda settings: compute_mrr(settings.learning_rate))
    assert 0.2 < recipe.learning_rate < 0.45
    assert fit_calls[0][0].learning_rate == Settings().learning_rate
    assert {settings.dim for settings, _ in fit_calls} == {12}
    assert {epochs for _, epochs in fit_calls} >= {1, 3, EPOCHS}  # diverged, pruned and finished


def test_tune_without_scorer_starts_from_defaults_and_recipe_keeps_their_stages(fit_calls, options):
    del options["scorer"]
    recipe = resolve_settings({}, recipe=tune(trials=1, **options))
    [(trial_settings, _)] = fit_calls
    assert (trial_settings.sources, trial_settings.rerank) == ((), False)
    assert (recipe.scorer, recipe.rerank, "rules" in recipe.sources) == ("complex", True, True)
    assert recipe.n3 == trial_settings.n3


def test_tune_stops_running_trial_at_deadline(fit_calls, options):
    recipe = resolve_settings({}, recipe=tune(**options | {"minutes": EPOCHS + 1.5, "dropout": 0}))
    assert [epochs for _, epochs in fit_calls] == [EPOCHS, 2]
    assert recipe == fit_calls[0][0]


def test_tune_stops_when_memory_runs_low(fit_calls, options, monkeypatch):
    monkeypatch.setattr(search, "get_available_memory", iter([100, 50, 5]).__next__)
    tune(**options)
    assert len(fit_calls) == 2


def test_tune_raises_on_first_trial_timeout_and_allows_retry(fit_calls, options):
    with pytest.raises(InvalidArgumentError, match="raise --minutes"):
        tune(**options | {"minutes": 2})
    assert tune(trials=1, **options).exists()


def test_resumed_search_equals_uninterrupted_search(fit_calls, options, tmp_path):
    tune(trials=11, **options | {"out": tmp_path / "uninterrupted"})
    tune(trials=4, **options)
    journal = options["out"] / "trials.jsonl"
    with journal.open("a") as file:
        file.write('{"op_code": 4, "wor')  # A partial line, as after a full disk.
    tune(out=options["out"], minutes=1000, trials=11, resume=True)
    assert fit_calls[11:] == fit_calls[:11]
    assert all(json.loads(line) for line in journal.read_text().splitlines())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"resume": False}, "already contains a search"),
        ({"seed": 1}, "seed was 0"),
        ({"dropout": 0}, "dropout is being searched"),
        ({"dataset": None}, "other data"),
    ],
)
def test_tune_rejects_conflicts_with_existing_search(fit_calls, options, changes, message):
    recipe = tune(trials=1, **options)
    original_text = recipe.read_text()
    with pytest.raises(InvalidArgumentError, match=message):
        tune(**options | {"resume": True} | changes)
    assert recipe.read_text() == original_text


def test_resume_raises_on_corrupt_journal(options):
    options["out"].mkdir()
    (options["out"] / "trials.jsonl").write_text("not JSON\n" * 2)
    with pytest.raises(CorruptRunError, match=r"trials\.jsonl is corrupt"):
        tune(resume=True, **options)


def test_tune_rejects_directory_without_search(options):
    with pytest.raises(InvalidArgumentError, match="not a search"):
        tune(**options | {"out": options["dataset"]})
    with pytest.raises(InvalidArgumentError, match="no search to resume"):
        tune(resume=True, **options)


@pytest.mark.parametrize("config", [None, "thesis"])
def test_search_space_contains_initial_values_and_has_valid_bounds(config):
    for scorer in SCORERS.built_in:
        settings = resolve_settings({"scorer": scorer}, recipe=config).resolve_data_defaults(1000)
        for name, distribution in build_search_space(settings, ()).items():
            bounds = getattr(distribution, "choices", None) or (distribution.low, distribution.high)
            assert min(bounds) <= getattr(settings, name) <= max(bounds)
            assert all(resolve_settings({name: value}, base=settings) for value in bounds)


@pytest.mark.slow
def test_tune_command_skips_test_split_and_writes_reproducible_recipe(options, monkeypatch, capsys):
    monkeypatch.delattr(Run, "evaluate")
    flags = options | {"trials": 1, "epochs": 2, "dim": 4}
    command.main([str(x) for name, value in flags.items() for x in (f"--{name}", value)])
    recipe = options["out"] / "recipe.yaml"
    assert f"kbtext train --config {recipe}" in capsys.readouterr().out
    mrr = kbtext.fit(config=recipe).history[-1].valid["mrr"]
    assert f"valid MRR {mrr:.4f}" in recipe.read_text()


@pytest.mark.parametrize("resume", [False, True])
def test_second_tune_is_rejected_while_first_trial_runs(fit_calls, options, resume):
    def start_second_tune(fraction, message):
        original_bytes = (options["out"] / "trials.jsonl").read_bytes()
        with pytest.raises(InvalidArgumentError, match="another search is writing"):
            tune(trials=1, resume=resume, **options)
        assert (options["out"] / "trials.jsonl").read_bytes() == original_bytes

    assert tune(trials=1, progress=start_second_tune, **options).exists()


def test_tune_keeps_journal_with_results_but_no_recipe(fit_calls, options):
    tune(trials=1, **options).unlink()
    with pytest.raises(InvalidArgumentError, match="already contains a search"):
        tune(trials=1, **options)
