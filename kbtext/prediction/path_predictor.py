"""Answers path queries: a head entity followed by a sequence of relations."""

import numpy as np

from kbtext.data.graph import SPLITS, Graph, Split
from kbtext.embeddings.representation import EntityRepresentation
from kbtext.evaluation.path_queries import build_path_ranker
from kbtext.prediction.path_syntax import format_path
from kbtext.prediction.results import Prediction
from kbtext.relation_paths.adjacency import RelationAdjacency
from kbtext.scorers.composition import PathComposer


class PathPredictor:
    """Ranks the `entities` of `graph` under relations that `composer` composes."""

    def __init__(
        self, composer: PathComposer, entities: EntityRepresentation, graph: Graph
    ) -> None:
        self._composer, self._entities, self._graph = composer, entities, graph
        # Each adjacency holds a split's facts and those of the splits before it.
        self._adjacencies = {
            split: RelationAdjacency(
                np.concatenate([graph.get_split(name) for name in SPLITS[: index + 1]]),
                len(graph.entities),
                allow_cycles=True,
            )
            for index, split in enumerate(SPLITS)
        }

    def follow_path(
        self, head_id: int, path: list[int], *, top_k: int, new_only: bool
    ) -> list[Prediction]:
        """Return the `top_k` best ends of `path`, a list of directed ids, from `head_id`."""
        graph, heads, paths = self._graph, np.array([head_id], np.int32), np.array([path])
        ranker, queries = build_path_ranker(self._composer, self._entities, heads, paths)
        scores = ranker.score_candidates(queries, "tail")[0, : graph.trained_entity_count]
        splits: dict[int, Split] = {}
        for split, adjacency in self._adjacencies.items():
            reached = adjacency.follow_paths(heads, paths).indices.tolist()
            splits = dict.fromkeys(reached, split) | splits
        order = np.argsort(-scores, kind="stable")
        if new_only:
            order = order[~np.isin(order, list(splits))]
        head, relation = graph.entities[head_id], format_path(path, graph)
        return [
            Prediction(head, relation, graph.entities[i], float(scores[i]), None, splits.get(i))
            for i in order[:top_k].tolist()
        ]
