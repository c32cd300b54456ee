"""Metrics from ranks, overall and by group: one split's section of `metrics.json`.

Importing this module does not load TensorFlow.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from kbtext.data.domains import Domains, TypeSource, find_domains
from kbtext.data.graph import HEAD, RELATION, SIDES, TAIL, Field, Graph, Split
from kbtext.data.indexes import FilterIndex
from kbtext.data.textual import TextualTriples
from kbtext.evaluation.overlap import Overlap, find_overlaps
from kbtext.ranking.ranks import Ranks
from kbtext.utils.arrays import (
    Float64Array,
    Int32Array,
    Int64Array,
    IntArray,
    pack_pairs,
    unpack_pairs,
)

if TYPE_CHECKING:
    from kbtext.ranking.ranker import Ranker

CATEGORIES = ("1-1", "1-N", "N-1", "N-N")
METRICS = ("mean_rank", "median_rank", "mrr", "hits@1", "hits@3", "hits@10")
_PROTOCOLS = ("raw", "filtered")
# What each tied candidate adds to the mean rank under each of the other tie policies.
_TIE_OFFSETS = {"optimistic": -0.5, "pessimistic": 0.5}
# A side is "N" if its queries have at least this many answers on average (Bordes et al. 2013).
_MANY_ANSWERS_THRESHOLD = 1.5

Metrics = dict[str, Any]
Only = Literal["entities", "tails"]
RanksCallback = Callable[[Int32Array, Mapping[Field, Ranks]], None]
_TARGETS: dict[Only | None, Sequence[Field]] = {
    None: (*SIDES, "relation"),
    "entities": SIDES,
    "tails": ("tail",),
}
_MetricTable = Float64Array  # Shape `(group_count, len(METRICS))`.


def evaluate_split(
    ranker: Ranker,
    graph: Graph,
    split: Split,
    text: TextualTriples | None,
    *,
    only: Only | None = None,
    types: TypeSource | None = None,
    on_ranks: RanksCallback | None = None,
) -> Metrics:
    """Rank the triples of `split`, and compute their metrics.

    Args:
        ranker: Scores the candidates.
        graph: Supplies the split, and the known facts for the filtered protocol.
        split: The split to evaluate.
        text: If given, the metrics are also broken down by whether the entity pair has a mention.
        only: Ranks only heads and tails, or only tails, and omits the breakdowns and the overlap.
        types: If given, the source of type constraints on the candidate entities.
        on_ranks: Receives the split's triples, and their ranks by target.

    Raises:
        NotFiniteError: If a score is NaN or infinite.
        InvalidDataError: If `types` is `"file"` and `graph` has no entity types.
    """
    triples = graph.get_split(split)
    relation_ids = triples[:, RELATION]
    filter_indexes = {target: build_filter_index(graph, target) for target in _TARGETS[only]}
    domains: Mapping[Any, Domains] = find_domains(graph, types) if types else {}
    ranks = {
        target: _rank_relations(ranker, graph, triples, index)
        if target == "relation"
        else ranker.compute_ranks(triples, target, index, domains.get(target))
        for target, index in filter_indexes.items()
    }
    if on_ranks:
        on_ranks(triples, ranks)

    is_seen = graph.is_trained("head", triples[:, HEAD]) & graph.is_trained(
        "tail", triples[:, TAIL]
    )
    metrics: Metrics = {
        "triples": len(triples),
        "triples_with_unseen_entity": int(np.sum(~is_seen)),
        "triples_with_unseen_relation": int(np.sum(~graph.is_trained("relation", relation_ids))),
    }
    metrics |= summarize_ranks(ranks, relation_ids)
    precisions: dict[str, float] = {
        target: _compute_mean_average_precision(ranks[target].filtered, index.pack_queries(triples))
        for target, index in filter_indexes.items()
    }
    if "head" in precisions:
        precisions = {"entity": (precisions["head"] + precisions["tail"]) / 2} | precisions
    metrics["map"] = precisions
    metrics["tie_policies"] = _summarize_tie_policies(ranks)
    if only:
        return metrics

    has_many_heads, has_many_tails = (
        filter_indexes[side].compute_answers_per_query(len(graph.relations))
        >= _MANY_ANSWERS_THRESHOLD
        for side in SIDES
    )
    category_ids = (2 * has_many_heads + has_many_tails)[relation_ids]
    metrics["by_relation"] = summarize_by_group(ranks, relation_ids, graph.relations)
    metrics["by_category"] = summarize_by_group(ranks, category_ids, CATEGORIES)
    if text is not None:
        lacks_mention = ~text.has_mention(triples)
        metrics["by_mention"] = summarize_by_group(ranks, lacks_mention, ("with", "without"))
    return metrics | _summarize_overlaps(find_overlaps(graph, split), ranks)


def build_filter_index(graph: Graph, target: Field) -> FilterIndex:
    """Index the answers that the filtered protocol removes: the facts of all three splits."""
    return FilterIndex(graph, graph.concatenate_splits(), target)


def summarize_ranks(ranks: Mapping[Field, Ranks], relation_ids: IntArray) -> Metrics:
    """Average `ranks` over triples (micro), and over the triples' `relation_ids` (macro).

    Returns:
        Values indexed as `[task][protocol]["micro" or "macro"][metric]`. A task is a target field,
        or `"entity"` for the mean of head and tail. A protocol is `"raw"` or `"filtered"`.
    """
    micro = _compute_tables(ranks, np.zeros_like(relation_ids))
    macro = _compute_tables(ranks, relation_ids)
    return {
        task: {
            protocol: {
                "micro": _label_metrics(table[0].tolist()),
                "macro": _label_metrics(macro[task][protocol].mean(axis=0).tolist()),
            }
            for protocol, table in tables.items()
        }
        for task, tables in micro.items()
    }


def summarize_by_group(
    ranks: Mapping[Field, Ranks], group_ids: NDArray[Any], labels: Sequence[str]
) -> Metrics:
    """Return micro averages as `[label][task][protocol][metric]`, for each non-empty group."""
    sizes = np.bincount(group_ids)
    result: Metrics = {
        labels[index]: {"triples": int(sizes[index])} for index in np.flatnonzero(sizes).tolist()
    }
    for task, tables in _compute_tables(ranks, group_ids).items():
        for protocol, table in tables.items():
            for group, row in zip(result.values(), table.tolist(), strict=True):
                group.setdefault(task, {})[protocol] = _label_metrics(row)
    return result


def _rank_relations(
    ranker: Ranker, graph: Graph, triples: Int32Array, filter_index: FilterIndex
) -> Ranks:
    """Rank among the trained relations. An answer that is untrained ranks just below them all."""
    is_trained = graph.is_trained("relation", np.arange(len(graph.relations)))
    if is_trained.all():
        return ranker.compute_ranks(triples, "relation", filter_index)
    facts = graph.concatenate_splits()
    filter_index = FilterIndex(graph, facts[is_trained[facts[:, RELATION]]], "relation")
    domains = Domains(np.zeros(len(is_trained), np.int64), is_trained[None])
    ranks = ranker.compute_ranks(triples, "relation", filter_index, domains)
    # The untrained relations tie last, which adds half a rank for each of the others.
    tie_penalties = ~is_trained[triples[:, RELATION]] * (np.sum(~is_trained) - 1) / 2
    raw, filtered, tie_counts = ranks
    return Ranks(raw - tie_penalties, filtered - tie_penalties, tie_counts - 2 * tie_penalties)


def _summarize_tie_policies(ranks: Mapping[Field, Ranks]) -> Metrics:
    """Return filtered micro averages as `[policy][task][metric]`."""
    result = {}
    for policy, offset in _TIE_OFFSETS.items():
        shifted: dict[Field, Ranks] = {
            target: x._replace(filtered=x.filtered + offset * x.tie_counts)
            for target, x in ranks.items()
        }
        tables = _compute_tables(shifted, np.zeros(len(ranks["tail"].raw), np.int64))
        result[policy] = {
            task: _label_metrics(table["filtered"][0].tolist()) for task, table in tables.items()
        }
    return result


def _summarize_overlaps(overlaps: Mapping[Split, Overlap], ranks: Mapping[Field, Ranks]) -> Metrics:
    if not overlaps:
        return {}
    is_new = ~(overlaps["train"]["mirrored"] | overlaps["train"]["repeated"])
    reciprocals = np.array([1 / ranks[side].filtered[is_new] for side in SIDES])
    return {
        "overlap": {
            split: {key: int(mask.sum()) for key, mask in overlap.items()}
            for split, overlap in overlaps.items()
        },
        "without_mirrors": {
            "triples": int(is_new.sum()),
            "mrr": float(reciprocals.mean()) if is_new.any() else None,
        },
    }


def _compute_tables(
    ranks: Mapping[Field, Ranks], group_ids: NDArray[Any]
) -> dict[str, dict[str, _MetricTable]]:
    tables: dict[str, dict[str, _MetricTable]] = {
        target: {
            protocol: _compute_table(getattr(target_ranks, protocol), group_ids)
            for protocol in _PROTOCOLS
        }
        for target, target_ranks in ranks.items()
    }
    if "head" not in tables:
        return tables
    entity = {name: (tables["head"][name] + tables["tail"][name]) / 2 for name in _PROTOCOLS}
    return {"entity": entity} | tables


def _compute_table(ranks: Float64Array, group_ids: NDArray[Any]) -> _MetricTable:
    sorted_ranks, starts, sizes = _sort_within_groups(ranks, group_ids)

    def compute_means(values: NDArray[Any]) -> Float64Array:
        return np.add.reduceat(values, starts, dtype=np.float64) / sizes

    medians = (sorted_ranks[starts + (sizes - 1) // 2] + sorted_ranks[starts + sizes // 2]) / 2
    hits = (compute_means(sorted_ranks <= k) for k in (1, 3, 10))
    columns = [compute_means(sorted_ranks), medians, compute_means(1 / sorted_ranks), *hits]
    return np.stack(columns, axis=1)


def _compute_mean_average_precision(filtered_ranks: Float64Array, query_keys: Int64Array) -> float:
    query_ids = np.unique(query_keys, return_inverse=True)[1]
    sorted_ranks, starts, sizes = _sort_within_groups(filtered_ranks, query_ids)
    # A filtered rank excludes the query's other answers, so the better ones are added back.
    better_counts = np.arange(len(sorted_ranks)) - np.repeat(starts, sizes)
    precisions = (better_counts + 1) / (sorted_ranks + better_counts)
    return float(np.mean(np.add.reduceat(precisions, starts) / sizes))


def _sort_within_groups(
    ranks: Float64Array, group_ids: NDArray[Any]
) -> tuple[Float64Array, Int64Array, Int64Array]:
    """Sort `ranks` by group, then by value. Also return each non-empty group's start and size."""
    sizes = np.bincount(group_ids)
    sizes = sizes[sizes > 0]
    # Ranks are multiples of 0.5, so one integer sort is enough.
    _, doubled_ranks = unpack_pairs(np.sort(pack_pairs(group_ids, (2 * ranks).astype(np.int64))))
    return doubled_ranks / 2, np.cumsum(sizes) - sizes, sizes


def _label_metrics(row: list[float]) -> dict[str, float]:
    return dict(zip(METRICS, row, strict=True))
