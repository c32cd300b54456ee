"""Accuracy with no setting but the dataset."""

from kbtext.runs.run import Run
from tools.reproduce.markdown import NOT_RUN, format_metric, format_minutes, format_table
from tools.reproduce.store import ResultStore
from tools.reproduce.text import get_text_path
from tools.reproduce.trials import Result, Trial, get_entity_metric

STAGE_HEADERS = "MRR", "Hits@10", "without the reranker", "embeddings alone", "CPU minutes"

# By trial name: the row's title, and the settings.
_ROWS = {
    "fb15k-237": ("FB15k-237", {"dataset": "FB15k-237"}),
    "fb15k-237-train": (
        "FB15k-237, `--evidence_fit train`",
        {"dataset": "FB15k-237", "evidence_fit": "train"},
    ),
    "fb15k": ("FB15k", {"dataset": "FB15k"}),
    "wn18rr": ("WN18RR", {"dataset": "WN18RR"}),
    "codex-s": ("CoDEx-S", {"dataset": "CoDEx-S"}),
    "codex-s-text": (
        "CoDEx-S, with [its text](#text)",
        {"dataset": "CoDEx-S", "text": get_text_path("CoDEx-S")},
    ),
    "umls": ("UMLS", {"dataset": "UMLS"}),
}


def list_trials() -> list[Trial]:
    return [_build_trial(name) for name in _ROWS]


def render_tables(store: ResultStore) -> dict[str, str]:
    rows = (
        [title, *format_stage_cells(store.get_result(_build_trial(name)))]
        for name, (title, _) in _ROWS.items()
    )
    return {"defaults": format_table(["dataset", *STAGE_HEADERS], rows)}


def format_stage_cells(result: Result | None) -> list[str]:
    """Format the columns `STAGE_HEADERS` of a `result` that includes `measure_stages`."""
    if not result:
        return [NOT_RUN]
    metrics = (
        *(get_entity_metric(result["test"], name) for name in ("mrr", "hits@10")),
        result["first_stage_mrr"],
        result["embedding_mrr"],
    )
    return [*map(format_metric, metrics), format_minutes(result["cpu_seconds"])]


def _build_trial(name: str) -> Trial:
    overrides, measurements = _ROWS[name][1], (measure_stages,)
    return Trial(
        f"defaults/{name}", None, overrides, extra_measurements=measurements, saves_run=True
    )


def measure_stages(run: Run) -> Result:
    """Return the test MRR of the earlier stages of `run`."""
    from kbtext.evaluation.metrics import evaluate_split  # Imports TensorFlow.

    model = run.trained_model
    first_stage, embeddings = (
        get_entity_metric(evaluate_split(ranker, run.graph, "test", None, only="entities"))
        for ranker in (model.first_stage, model.embedding_ranker)
    )
    return {
        "first_stage_mrr": first_stage,
        "embedding_mrr": embeddings,
        "resolved_settings": run.settings.model_dump(exclude_defaults=True),
    }
