"""Figure 1 of Yang et al. (2015): the precision of rules against their number of predictions."""

import sys
import time
from math import log10

import numpy as np

from kbtext.data.graph import Graph
from kbtext.relation_paths.adjacency import RelationAdjacency
from kbtext.relation_paths.mining import find_supported_paths
from kbtext.relation_paths.rule_bodies import iterate_pairs, measure_rules, plan_traversals
from kbtext.relation_paths.rules import RuleTable
from kbtext.runs.run import Run
from tools.reproduce.markdown import format_metric, format_table
from tools.reproduce.store import ResultStore
from tools.reproduce.trials import Result, Trial

_RECIPES = {
    "DistMult": "yang/fb15k-401-distmult",
    "Bilinear": "yang/fb15k-401-bilinear",
    "TransE": "yang/fb15k-401-transe",
    "ModelE-X": None,
}
_LENGTHS = 2, 3
_MIN_SUPPORT = 5
_NEAREST_PATH_COUNT = 100
# The numbers of predictions at which precision is measured: ten per decade, from 100 to 100,000.
_CUTOFFS = [round(10 ** (tenths / 10)) for tenths in range(20, 51)]
_TABLE_CUTOFFS = 1000, 10_000, 100_000
_COLORS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#555555"


def list_trials() -> list[Trial]:
    return [_build_trial(scorer) for scorer in _RECIPES]


def render_tables(store: ResultStore) -> dict[str, str]:
    headers = [f"length {n}, top {cutoff:,}" for n in _LENGTHS for cutoff in _TABLE_CUTOFFS]
    rows = []
    for method, curves in _get_curves(store).items():
        cells = []
        for curve in curves.values():
            precisions = dict(zip(_CUTOFFS, curve["precision"], strict=False))
            cells += [format_metric(precisions.get(cutoff)) for cutoff in _TABLE_CUTOFFS]
        rows.append([method, *cells, f"{sum(x['cpu_seconds'] for x in curves.values()):.0f}"])
    return {"rules": format_table(["method", *headers, "CPU seconds"], rows)}


def render_chart(store: ResultStore) -> str:
    """Return an SVG chart of the precision curves, with one panel for each rule length."""
    elements, methods = ['<rect width="900" height="330" fill="white"/>'], _get_curves(store)

    def add_text(
        x: float, y: float, text: str, color: str = "#222", anchor: str = "middle"
    ) -> None:
        elements.append(
            f'<text x="{x}" y="{y}" fill="{color}" text-anchor="{anchor}">{text}</text>'
        )

    for length, left in zip(_LENGTHS, (50, 430), strict=True):
        xs = [round(left + 110 * (log10(cutoff) - 2)) for cutoff in _CUTOFFS]
        add_text(left + 165, 22, f"Precision, rules of length {length}")
        add_text(left + 165, 320, "predictions that are not in train")
        for x, cutoff in zip(xs[::10], _CUTOFFS[::10], strict=True):
            add_text(x, 298, f"{cutoff:,}")
        for tick in range(6):
            elements.append(f'<path d="M{left} {280 - 48 * tick}h330" stroke="#ddd"/>')
            add_text(left - 6, 284 - 48 * tick, f"{tick / 5:.1f}", anchor="end")
        for curves, color in zip(methods.values(), _COLORS, strict=False):
            points = zip(xs, curves[str(length)]["precision"], strict=False)
            line = " ".join(f"{x},{280 - 240 * precision:.0f}" for x, precision in points)
            elements.append(
                f'<polyline points="{line}" fill="none" stroke="{color}" stroke-width="2"/>'
            )
    for index, (method, color) in enumerate(zip(methods, _COLORS, strict=False)):
        add_text(790, 60 + 22 * index, method, color, "start")
    attributes = 'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 330" font-family="sans-serif"'
    return "\n".join([f'<svg {attributes} font-size="13">', *elements, "</svg>\n"])


def _get_curves(store: ResultStore) -> dict[str, Result]:
    """Return the stored precision curves, by method and then by rule length."""
    results = {scorer: store.get_result(_build_trial(scorer)) for scorer in _RECIPES}
    curves = {scorer: result["rules"] for scorer, result in results.items() if result}
    return curves | ({"counting": results["ModelE-X"]["counted"]} if results["ModelE-X"] else {})


def _build_trial(scorer: str) -> Trial:
    name = f"rules/{scorer.lower()}"
    if recipe := _RECIPES[scorer]:
        return Trial(name, recipe, extra_measurements=(_measure_embedding_rules,))
    # Counting uses no embeddings, so it is measured in this trial only.
    measurements = _measure_embedding_rules, _measure_counted_rules
    return Trial(
        name, None, {"dataset": "FB15k-401", "scorer": "modele-x"}, extra_measurements=measurements
    )


def _measure_embedding_rules(run: Run) -> Result:
    from kbtext.prediction.rule_search import find_rules
    from kbtext.scorers.composition import PathComposer

    composer = PathComposer(run.ranker.scorer, run.embeddings.relations)
    relations, curves = np.arange(run.graph.trained_relation_count), {}
    for length in _LENGTHS:
        start_time = time.process_time()
        rules = find_rules(run.graph, composer, relations, [length], _NEAREST_PATH_COUNT)
        curves[length] = _measure_precision(run.graph, rules, time.process_time() - start_time)
    return {"rules": curves}


def _measure_counted_rules(run: Run) -> Result:
    """Use every relation path of length 2 that has support, and sample those of length 3."""
    from kbtext.prediction.rule_search import find_rules

    graph, start_time = run.graph, time.process_time()
    adjacency = RelationAdjacency(graph.train, len(graph.entities))
    relations = np.arange(graph.trained_relation_count)
    candidates = find_supported_paths(
        adjacency, relations, 2, max_fact_count=sys.maxsize, max_edge_count=sys.maxsize
    )
    rules = measure_rules(adjacency, candidates.heads, candidates.bodies).sort_by_confidence()
    curves = {2: _measure_precision(graph, rules, time.process_time() - start_time)}

    start_time = time.process_time()
    rules = find_rules(graph, None, relations, [3], 0)
    curves[3] = _measure_precision(graph, rules, time.process_time() - start_time)
    return {"counted": curves}


def _measure_precision(graph: Graph, rules: RuleTable, mining_seconds: float) -> Result:
    """Measure the fraction of the distinct new predictions of `rules` that is in valid or test."""
    rules = rules.select_rows(rules.supports >= _MIN_SUPPORT)
    # These rules reach the last cutoff even if each prediction is repeated many times.
    rules = rules.select_rows(np.cumsum(rules.body_sizes - rules.supports) < 100 * _CUTOFFS[-1])
    adjacency = RelationAdjacency(graph.train, len(graph.entities))
    chunks = iterate_pairs(adjacency, plan_traversals(adjacency, rules.bodies))
    rule_indices, heads, tails, _ = map(np.concatenate, zip(*chunks, strict=True))
    keys = graph.pack_triples(np.stack([heads, rules.heads[rule_indices], tails], axis=1))
    # The predictions are in rule order, and in random order within a rule.
    keys = keys[np.lexsort((np.random.default_rng(0).random(len(keys)), rule_indices))]
    keys = keys[~np.isin(keys, graph.pack_triples(graph.train))]
    _, first_indices = np.unique(keys, return_index=True)
    is_true = np.isin(keys[np.sort(first_indices)], graph.pack_triples(graph.concatenate_splits()))
    precision = [float(is_true[:cutoff].mean()) for cutoff in _CUTOFFS if cutoff <= len(is_true)]
    return {"precision": precision, "rules": len(rules.heads), "cpu_seconds": mining_seconds}
