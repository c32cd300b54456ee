"""Path queries, evaluated as in Guu et al. (2015)."""

import numpy as np

from kbtext.data.graph import Graph, Split
from kbtext.embeddings.representation import Embeddings, EntityRepresentation
from kbtext.ranking.ranker import Ranker, create_backend
from kbtext.relation_paths.adjacency import RelationAdjacency
from kbtext.relation_paths.directed_ids import invert_direction
from kbtext.relation_paths.neighbor_index import GroundedPaths, NeighborIndex
from kbtext.relation_paths.paths import MAX_PATH_LENGTH, RelationPaths
from kbtext.scorers.composition import PathComposer
from kbtext.utils.arrays import (
    Float32Array,
    Float64Array,
    Int32Array,
    Int64Array,
    IntArray,
    find_unique_rows,
)

_QUERIES_PER_LENGTH = 2000
_WALKS_PER_ROUND = 1000
_MAX_SAMPLING_ROUNDS = 200


def build_path_ranker(
    composer: PathComposer, entities: EntityRepresentation, heads: IntArray, paths: RelationPaths
) -> tuple[Ranker, Int32Array]:
    """Build a ranker whose relations are the composed `paths`.

    Returns:
        The ranker, and its tail queries: row `i` follows `paths[i]` from `heads[i]`.
    """
    unique_paths, path_ids = find_unique_rows(paths)
    embeddings = Embeddings(entities, composer.compose_rows(unique_paths))
    queries = np.stack([heads, path_ids, np.zeros_like(path_ids)], axis=1).astype(np.int32)
    return Ranker(create_backend(composer.scorer), embeddings), queries


def evaluate_paths(
    composer: PathComposer, entities: EntityRepresentation, graph: Graph, split: Split
) -> dict[str, dict[str, float]]:
    """Rank the ends of random walks that need a fact of `split`.

    An answer competes with the entities that can end the path's last hop, except those that answer
    the query in any split.

    Returns:
        The number of queries, the mean quantile and hits@10, by path length.
    """
    adjacency = _build_adjacency(graph, graph.concatenate_splits())
    metrics = {}
    for length, walks in sample_held_out_walks(graph, split).items():
        if not len(walks.pair_indices):
            continue
        higher_counts, candidate_counts = _count_candidates(composer, entities, adjacency, walks)
        if (mask := candidate_counts > 0).any():
            metrics[str(length)] = {
                "queries": int(mask.sum()),
                "mean_quantile": float(np.mean(1 - higher_counts[mask] / candidate_counts[mask])),
                "hits@10": float(np.mean(1 + higher_counts[mask] <= 10)),
            }
    return metrics


def sample_held_out_walks(graph: Graph, split: Split) -> dict[int, GroundedPaths]:
    """Sample walks on train plus `split` whose ends train alone does not reach, by path length."""
    facts = np.concatenate([graph.train, graph.select_trained(graph.get_split(split))])
    train_adjacency = _build_adjacency(graph, graph.train)
    neighbor_index = NeighborIndex(_build_adjacency(graph, facts))
    return {
        length: _sample_unreachable_walks(train_adjacency, neighbor_index, length)
        for length in range(1, MAX_PATH_LENGTH + 1)
    }


def _count_candidates(
    composer: PathComposer,
    entities: EntityRepresentation,
    adjacency: RelationAdjacency,
    walks: GroundedPaths,
) -> tuple[Float64Array, Float64Array]:
    """Count the candidates that outscore each walk's end (a tie is 0.5), and all its candidates."""
    heads, tails, paths = walks.entities[:, 0], walks.entities[:, -1], walks.directed_ids
    ranker, queries = build_path_ranker(composer, entities, heads, paths)
    higher_counts, candidate_counts = np.zeros((2, len(queries)))

    def count_block(rows: Int64Array, scores: Float32Array) -> None:
        answer_scores = scores[np.arange(len(rows)), tails[rows], None]
        is_candidate = adjacency.degrees[invert_direction(paths[rows, -1])].astype(bool).toarray()
        is_candidate[adjacency.follow_paths(heads[rows], paths[rows]).nonzero()] = False
        comparisons = scores > answer_scores, scores >= answer_scores
        higher_counts[rows] = sum((is_candidate & x).sum(axis=1) for x in comparisons) / 2
        candidate_counts[rows] = is_candidate.sum(axis=1)

    ranker.map_scores(count_block, queries, "tail")
    return higher_counts, candidate_counts


def _sample_unreachable_walks(
    train_adjacency: RelationAdjacency, neighbor_index: NeighborIndex, length: int
) -> GroundedPaths:
    rng = np.random.default_rng(0)
    samples: list[GroundedPaths] = []
    for _ in range(_MAX_SAMPLING_ROUNDS):
        walks = neighbor_index.sample_walks(_WALKS_PER_ROUND, length, rng)
        reached = train_adjacency.follow_paths(walks.entities[:, 0], walks.directed_ids)
        samples.append(walks.select_rows(reached[walks.pair_indices, walks.entities[:, -1]] == 0))
        if sum(len(sample.pair_indices) for sample in samples) >= 2 * _QUERIES_PER_LENGTH:
            break
    walks = GroundedPaths(*map(np.concatenate, zip(*samples, strict=True)))
    # Walks that differ only in their intermediate entities are duplicates.
    _, walk_ids = find_unique_rows(
        np.column_stack([walks.entities[:, [0, -1]], walks.directed_ids])
    )
    first_indices = np.sort(np.unique(walk_ids, return_index=True)[1])
    return walks.select_rows(first_indices[:_QUERIES_PER_LENGTH])


def _build_adjacency(graph: Graph, facts: Int32Array) -> RelationAdjacency:
    return RelationAdjacency(facts, len(graph.entities), allow_cycles=True)
