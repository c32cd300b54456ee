"""The best recipe for each dataset, with an ablation of each evidence source; and PTransE."""

from dataclasses import replace

import numpy as np

from kbtext.evidence.evidence import Evidence
from kbtext.registry import SOURCES
from kbtext.runs.run import Run
from kbtext.storage import keys
from tools.reproduce.markdown import NOT_RUN, format_metric, format_minutes, format_table
from tools.reproduce.store import ResultStore
from tools.reproduce.text import get_text_path
from tools.reproduce.trials import Result, Trial, get_entity_metric, replace_evidence

# For each recipe, the best published MRR of an embedding model, or else of the same model.
_PUBLISHED_MRR = {
    "fb15k-node-link": 0.822,
    "fb15k-best": 0.86,
    "fb15k-237-best": 0.388,
    "wn18rr-best": 0.488,
    "codex-s-best": 0.473,
}


def list_trials() -> list[Trial]:
    return [*map(_build_trial, _PUBLISHED_MRR), _build_ptranse_trial()]


def render_tables(store: ResultStore) -> dict[str, str]:
    results = {recipe: store.get_result(_build_trial(recipe)) for recipe in _PUBLISHED_MRR}
    return {
        "best_recipes": _render_best_recipes(results),
        "ablation": _render_ablation({recipe: x for recipe, x in results.items() if x}),
        "ptranse": _render_ptranse(store.get_result(_build_ptranse_trial())),
    }


def _render_best_recipes(results: dict[str, Result | None]) -> str:
    def format_cells(result: Result, published_mrr: float) -> list[str]:
        values = (
            get_entity_metric(result["test"]),
            get_entity_metric(result["test"], "hits@10"),
            result["without"]["all"],
            result.get("fitted_on_valid"),
            published_mrr,
        )
        return [*map(format_metric, values), format_minutes(result["cpu_seconds"])]

    headers = ["recipe", "MRR", "Hits@10", "MRR without evidence"]
    headers += ["MRR with weights fitted on valid", "published MRR", "CPU minutes"]
    rows = (
        [f"`{recipe}`", *(format_cells(result, _PUBLISHED_MRR[recipe]) if result else [NOT_RUN])]
        for recipe, result in results.items()
    )
    return format_table(headers, rows)


def _render_ablation(results: dict[str, Result]) -> str:
    def format_decrease(result: Result, source: str) -> str:
        if source not in result["without"]:
            return ""
        decrease = get_entity_metric(result["test"]) - result["without"][source]
        return ("−" if decrease < 0 else "") + format_metric(abs(decrease))

    sources = [
        name for name in SOURCES.names if any(name in x["without"] for x in results.values())
    ]
    rows = (
        [f"`{recipe}`", *(format_decrease(result, source) for source in sources)]
        for recipe, result in results.items()
    )
    return format_table(["recipe", *(f"`{source}`" for source in sources)], rows)


def _render_ptranse(result: Result | None) -> str:
    cells = [NOT_RUN]
    if result:
        protocols = [result["test"]["entity"][name]["micro"] for name in ("raw", "filtered")]
        cells = [
            " / ".join(format_metric(metrics[name], digits) for metrics in protocols)
            for name, digits in (("mean_rank", 0), ("hits@10", 3), ("mrr", 3))
        ]
        cells += [format_metric(result["without"]["all"]), format_minutes(result["cpu_seconds"])]
    return format_table(
        ["source", "mean rank", "Hits@10", "MRR", "filtered MRR without evidence", "CPU minutes"],
        [["thesis", "207 / 58", ".514 / .846"], ["kbtext", *cells]],
    )


def _build_trial(recipe: str) -> Trial:
    overrides = {"text": get_text_path("CoDEx-S")} if recipe.startswith("codex") else {}
    measurements = _measure_ablation, _measure_with_weights_fitted_on_valid
    return Trial(f"records/{recipe}", recipe, overrides, extra_measurements=measurements)


def _build_ptranse_trial() -> Trial:
    return Trial("records/ptranse", "thesis/ptranse", extra_measurements=(_measure_ablation,))


def _measure_ablation(run: Run) -> Result:
    """Measure the test MRR with all sources disabled, and with each one disabled in turn."""
    evidence, mrr_without = run.artifacts.evidence, {"all": _compute_mrr(run, None)}
    for source in sorted(run.settings.sources):
        is_enabled = np.array([name.partition(":")[0] != source for name in evidence.signals])
        ablated = replace(evidence, weights=evidence.weights * is_enabled[:, None])
        mrr_without[source] = _compute_mrr(run, ablated)
    return {"without": mrr_without}


def _measure_with_weights_fitted_on_valid(run: Run) -> Result:
    if run.settings.evidence_fit == "valid":
        return {}
    from kbtext.reranking.evidence_weights import fit_evidence_weights

    # Leave-one-out corrections affect only training facts, which filtered ranks exclude.
    all_signals = run.artifacts.evidence.signals.items()
    signals = {name: x for name, x in all_signals if not name.endswith(keys.CORRECTION_SUFFIX)}
    embedding_ranker = replace_evidence(run, None).ranker
    weights, cross_validated_mrr = fit_evidence_weights(signals, embedding_ranker, run.graph)
    evidence = Evidence(run.graph, signals, weights, cross_validated_mrr)
    return {"fitted_on_valid": _compute_mrr(run, evidence)}


def _compute_mrr(run: Run, evidence: Evidence | None) -> float:
    return get_entity_metric(replace_evidence(run, evidence).evaluate(only="entities"))
