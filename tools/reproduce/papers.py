"""The tables of Rosset (2017) and Yang et al. (2015), with kbtext's results beside theirs."""

from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

import yaml

from kbtext.runs.run import Run
from tools.reproduce.markdown import NOT_RUN, format_metric, format_minutes, format_table
from tools.reproduce.store import ResultStore
from tools.reproduce.trials import Result, Trial, get_entity_metric

_PUBLISHED = yaml.safe_load(Path(__file__).with_name("papers.yaml").read_bytes())
_MODELE_X_RECIPES = ["fb15k-modele-x", "fb15k-237-modele-x"]

_THESIS_METRICS = {
    "mean_rank": "mean rank",
    "median_rank": "median rank",
    "mrr": "MRR",
    "hits@10": "Hits@10",
}
_THESIS_COLUMNS = list(product(_THESIS_METRICS, ("relation", "entity")))
_ENTITY_MRR_INDEX = _THESIS_COLUMNS.index(("mrr", "entity"))
_MRR_HEADERS = ["published MRR", "kbtext MRR", "difference"]
_COST_HEADERS = ["best epoch", "CPU minutes"]
_MAX_MRR_DEFICIT = 0.02  # A larger deficit is shown in bold.


def list_trials() -> list[Trial]:
    recipes = [*_PUBLISHED["thesis"]["micro"], *_PUBLISHED["yang"], *_MODELE_X_RECIPES]
    return [_build_trial(recipe) for recipe in recipes]


def render_tables(store: ResultStore) -> dict[str, str]:
    return {
        "modele_x": _render_modele_x(store),
        "thesis_summary": _render_thesis_summary(store),
        "thesis_micro": _render_thesis_metrics(store, "micro"),
        "thesis_macro": _render_thesis_metrics(store, "macro"),
        "yang": _render_yang(store),
        "yang_map": _render_yang_map(store),
    }


def _render_modele_x(store: ResultStore) -> str:
    rows = (
        [f"`{recipe}`", _format_entity_metric(result, "mrr"), *_format_hits_and_cost(result)]
        for recipe, result in _iterate_results(store, _MODELE_X_RECIPES)
    )
    return format_table(["recipe", "MRR", "Hits@10", *_COST_HEADERS], rows)


def _render_thesis_summary(store: ResultStore) -> str:
    rows, published = [], _PUBLISHED["thesis"]["micro"]
    for recipe, result in _iterate_results(store, published):
        _, filtered_percent = published[recipe][_ENTITY_MRR_INDEX].split(" / ")
        comparison = _compare_mrr(float(filtered_percent) / 100, result, digits=3)
        rows.append([f"`{recipe}`", *comparison, *_format_cost(result)])
    return format_table(["recipe", *_MRR_HEADERS, *_COST_HEADERS], rows)


def _render_thesis_metrics(store: ResultStore, average: str) -> str:
    def format_cell(result: Result, metric: str, task: str) -> str:
        scale = 1 if metric.endswith("rank") else 100
        values = (scale * result["test"][task][p][average][metric] for p in ("raw", "filtered"))
        return " / ".join(f"{value:.0f}" if value >= 100 else f"{value:.3g}" for value in values)

    headers = [f"{task} {_THESIS_METRICS[metric]}" for metric, task in _THESIS_COLUMNS]
    rows, published = [], _PUBLISHED["thesis"][average]
    for recipe, result in _iterate_results(store, published):
        # Neither a row that the thesis lacks, nor one that two recipes share, is printed again.
        published_cells = [cell or "" for cell in published[recipe]]
        if any(published_cells) and not any(row[2:] == published_cells for row in rows):
            rows.append([f"`{recipe}`", "thesis", *published_cells])
        cells = [format_cell(result, *column) if result else "" for column in _THESIS_COLUMNS]
        rows.append([f"`{recipe}`", "kbtext", *cells])
    if average == "micro":  # The summary table has the filtered value.
        headers[_ENTITY_MRR_INDEX] += ", raw"
        for row in rows:
            row[2 + _ENTITY_MRR_INDEX] = row[2 + _ENTITY_MRR_INDEX].partition(" / ")[0]
    return format_table(["recipe", "source", *headers], rows)


def _render_yang(store: ResultStore) -> str:
    rows = []
    for recipe, result in _iterate_results(store, _PUBLISHED["yang"]):
        mrr, hits_percent = _PUBLISHED["yang"][recipe]
        comparison = _compare_mrr(mrr, result, digits=2)
        published_hits = format_metric(hits_percent / 100)
        rows.append([f"`{recipe}`", *comparison, published_hits, *_format_hits_and_cost(result)])
    hits_headers = ["published Hits@10", "kbtext Hits@10"]
    return format_table(["recipe", *_MRR_HEADERS, *hits_headers, *_COST_HEADERS], rows)


def _render_yang_map(store: ResultStore) -> str:
    rows = []
    for recipe, result in _iterate_results(store, _PUBLISHED["yang_map"]):
        cells = [NOT_RUN]
        if result:
            variants = result["test"]["map"], result["map_by_file"], result["map_by_train"]
            cells = [format_metric(variant["entity"]) for variant in variants]
        rows.append([f"`{recipe}`", format_metric(_PUBLISHED["yang_map"][recipe] / 100), *cells])
    variant_headers = ["kbtext, no type constraint", "`--types file`", "`--types train`"]
    return format_table(["recipe", "published MAP", *variant_headers], rows)


def _compare_mrr(published_mrr: float, result: Result | None, *, digits: int) -> list[str]:
    """Return the cells under `_MRR_HEADERS`. `digits` is the precision of `published_mrr`."""
    if not result:
        return [format_metric(published_mrr, digits), NOT_RUN, ""]
    mrr = get_entity_metric(result["test"])
    difference = f"{'+' if mrr >= published_mrr else '−'}{format_metric(abs(mrr - published_mrr))}"
    if mrr < published_mrr - _MAX_MRR_DEFICIT:
        difference = f"**{difference}**"
    return [format_metric(published_mrr, digits), format_metric(mrr), difference]


def _format_entity_metric(result: Result | None, name: str) -> str:
    return format_metric(get_entity_metric(result["test"], name)) if result else NOT_RUN


def _format_hits_and_cost(result: Result | None) -> list[str]:
    return [_format_entity_metric(result, "hits@10"), *_format_cost(result)]


def _format_cost(result: Result | None) -> list[str]:
    if not result:
        return []
    return [f"{result['best_epoch']} of {result['epochs']}", format_minutes(result["cpu_seconds"])]


def _iterate_results(
    store: ResultStore, recipes: Iterable[str]
) -> Iterator[tuple[str, Result | None]]:
    return ((recipe, store.get_result(_build_trial(recipe))) for recipe in recipes)


def _build_trial(recipe: str) -> Trial:
    only = None if recipe.startswith("thesis") else "entities"
    extra_measurements = (_measure_typed_map,) if recipe in _PUBLISHED["yang_map"] else ()
    return Trial(recipe, recipe, only=only, extra_measurements=extra_measurements)


def _measure_typed_map(run: Run) -> Result:
    return {
        f"map_by_{source}": run.evaluate(only="entities", types=source)["map"]
        for source in ("train", "file")
    }
