"""Runs that a release saved return the results that the release returned."""

from pathlib import Path

import numpy as np
import pytest
import yaml

import kbtext
from tests.released import scenarios
from tests.released.scenarios import RUN_SETTINGS, assert_close

# Training amplifies rounding differences between processors, and one changed rank moves a metric.
_LOSS_TOLERANCE = 5e-3
_MRR_TOLERANCE = 0.03


def assert_training_close(actual, expected):
    def split_results(results):
        history = results["history"]
        losses = [(epoch["number"], epoch["losses"], sorted(epoch["valid"])) for epoch in history]
        return losses, [results["test"]["mrr"], *(epoch["valid"].get("mrr") for epoch in history)]

    actual_losses, actual_mrr = split_results(actual)
    expected_losses, expected_mrr = split_results(expected)
    assert_close(actual_losses, expected_losses, tolerance=_LOSS_TOLERANCE)
    assert_close(actual_mrr, expected_mrr, tolerance=_MRR_TOLERANCE)


@pytest.mark.parametrize("name", RUN_SETTINGS)
@pytest.mark.usefixtures("probability_models")
def test_queries_return_stored_results(name, expected, subtests):
    run = kbtext.load(name)
    for collect in scenarios.COLLECTORS[name]:
        with subtests.test(collect.__name__):
            assert_close(collect(run), expected[name][collect.__name__])


@pytest.mark.parametrize("name", RUN_SETTINGS)
@pytest.mark.usefixtures("probability_models")
def test_classification_matches_stored_results_and_probabilities_are_valid(name, expected):
    """Release 0.1.0 defined `probability` as classification does, so only the latter is pinned."""
    run = kbtext.load(name)
    actual, stored = scenarios.collect_probabilities(run), expected[name]["collect_probabilities"]
    released_metrics = {key: actual["classification"][key] for key in stored["classification"]}
    assert_close(released_metrics, stored["classification"], tolerance=2e-3)
    for key in ("probabilities", "discovered"):
        assert [x is None for x in actual[key]] == [x is None for x in stored[key]]
        assert all(0 <= x <= 1 for x in actual[key] if x is not None)
    assert actual["discovered"] == sorted(actual["discovered"], reverse=True)
    known, unknown, _ = run.score_triples(scenarios.TRIPLES)
    assert (bool(known.known), known.probability) == (True, 1)
    assert 0 < unknown.probability < 0.5


@pytest.mark.parametrize("name", ["full", "interrupted", "none"])
def test_export_matches_stored_results(name, expected):
    assert_close(scenarios.export_run(name), expected[name]["export_run"])


@pytest.mark.parametrize("names", [["full"], list(RUN_SETTINGS)], ids=["single", "comparison"])
@pytest.mark.usefixtures("probability_models")
def test_write_report_reads_saved_runs(names, release_directory):
    from kbtext.reports.page import write_report

    write_report(runs=names, out="report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    assert all(text in page for text in [*names, "nationality", "MRR"])


def read_checkpoint_keys(name):
    """Omit `best/`, whose presence depends on which epoch had the highest MRR."""
    with np.load(f"{name}/checkpoint.npz") as arrays:
        return {key for key in arrays if not key.startswith("best/")}


@pytest.mark.parametrize("name", RUN_SETTINGS)
def test_resume_matches_stored_results(name, expected):
    """All but `thesis` name their unchanged data again, so the fingerprint must match."""
    released_keys = read_checkpoint_keys(name)
    assert_training_close(scenarios.resume_run(name), expected[name]["resume_run"])
    assert read_checkpoint_keys(name) == released_keys


@pytest.mark.parametrize("file_name", ["train.tsv", "text.tsv"])
def test_resume_rejects_changed_data(file_name, release_directory):
    path = Path("data", file_name)
    path.write_bytes(path.read_bytes().partition(b"\n")[2])
    with pytest.raises(kbtext.KbtextError, match="resume"):
        scenarios.resume_run("full")


@pytest.mark.parametrize("name", scenarios.WARM_START_RUNS)
def test_warm_start_matches_stored_results(name, expected):
    actual = scenarios.warm_start_run(name)
    assert actual["dim"] == expected[name]["warm_start_run"]["dim"]
    assert_training_close(actual, expected[name]["warm_start_run"])


def test_resumed_search_matches_stored_results(expected):
    recipe = Path("search/recipe.yaml")
    released_keys = yaml.safe_load(recipe.read_bytes()).keys()
    actual = scenarios.resume_search()
    assert yaml.safe_load(recipe.read_bytes()).keys() >= released_keys
    assert {path.name for path in Path("search").iterdir()} == {"recipe.yaml", "trials.jsonl"}
    assert_close(actual["settings"], expected["search"]["settings"])
    assert_close(actual["mrr"], expected["search"]["mrr"], tolerance=_MRR_TOLERANCE)
