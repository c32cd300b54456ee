"""Path query accuracy, after training on single facts, and on relation paths as well."""

from itertools import product

from kbtext.runs.run import Run
from tools.reproduce.markdown import NOT_RUN, format_metric, format_minutes, format_table
from tools.reproduce.store import ResultStore
from tools.reproduce.trials import Result, Trial, get_entity_metric

_ROWS = list(product(("modele-x", "transe", "complex"), ("edges", "paths")))


def list_trials() -> list[Trial]:
    return [_build_trial(*row) for row in _ROWS]


def render_tables(store: ResultStore) -> dict[str, str]:
    headers = ["scorer", "trained on", "1 hop", "2 hops", "3 hops", "link prediction MRR"]
    rows = (
        [f"`{scorer}`", examples, *_format_cells(store.get_result(_build_trial(scorer, examples)))]
        for scorer, examples in _ROWS
    )
    return {"paths": format_table([*headers, "CPU minutes"], rows)}


def _format_cells(result: Result | None) -> list[str]:
    if not result:
        return [NOT_RUN]
    cells_by_length = (
        f"{format_metric(metrics['mean_quantile'])} / {format_metric(metrics['hits@10'])}"
        for metrics in result["paths"].values()
    )
    mrr = format_metric(get_entity_metric(result["test"]))
    return [*cells_by_length, mrr, format_minutes(result["cpu_seconds"])]


def _build_trial(scorer: str, examples: str) -> Trial:
    overrides = {"scorer": scorer} | ({"path_weight": 0} if examples == "edges" else {})
    name = f"paths/{scorer}-{examples}"
    return Trial(name, "fb15k-237-paths", overrides, extra_measurements=(_measure_path_queries,))


def _measure_path_queries(run: Run) -> Result:
    return {"paths": run.evaluate_paths()}
