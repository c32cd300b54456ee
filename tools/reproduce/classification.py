"""Triple classification on WN11."""

from kbtext.runs.run import Run
from tools.reproduce.markdown import NOT_RUN, format_metric, format_minutes, format_table
from tools.reproduce.store import ResultStore
from tools.reproduce.trials import Result, Trial

_TITLES = {
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "brier": "Brier score",
}


def list_trials() -> list[Trial]:
    return [Trial("classification/wn11", "wn11", extra_measurements=(_measure_classification,))]


def render_tables(store: ResultStore) -> dict[str, str]:
    (trial,) = list_trials()
    rows = [["WN11", NOT_RUN]]
    if result := store.get_result(trial):
        minutes = format_minutes(result["cpu_seconds"])
        rows = [
            [f"WN11, {split}", *(format_metric(metrics[name]) for name in _TITLES), minutes]
            for split, metrics in result["classification"].items()
        ]
    return {"classification": format_table(["split", *_TITLES.values(), "CPU minutes"], rows)}


def _measure_classification(run: Run) -> Result:
    metrics = {split: run.evaluate(split) for split in ("valid", "test")}
    counts = {key: metrics["test"][key] for key in ("triples", "triples_with_unseen_entity")}
    return counts | {"classification": {split: x["classification"] for split, x in metrics.items()}}
