"""Chooses how much the description retriever adds to the embedding score."""

from itertools import product

import numpy as np

from kbtext.data.graph import SIDES, Graph, Side
from kbtext.data.indexes import FilterIndex
from kbtext.ranking.ranker import Ranker
from kbtext.relation_paths.directed_triples import DirectedTriples
from kbtext.text.description_retriever import DescriptionRetriever
from kbtext.utils.arrays import Float32Array, Int32Array, Int64Array

_MAX_TRIPLE_COUNT = 1000
_MIN_QUERY_COUNT = 30
_TOP_COUNT = 64  # The number of competitors that each of four orders contributes.
# In the unit that gives both scores the same spread.
_WEIGHTS, _DEFAULT_WEIGHT = 2.0 ** np.arange(-3, 4.5, 0.5), 0.5
_BIASES = np.array([0, 1, 2, 3, 4, 6, 8, 12, 16, 24])  # In standard deviations of the scores.


def fit_mixture(ranker: Ranker, retriever: DescriptionRetriever, graph: Graph) -> Float32Array:
    """Search a grid for the `mixture` of `DescriptionScores` that ranks `graph.valid` best.

    Args:
        ranker: Gives the embedding scores.
        retriever: It must not have been trained on the validation split.
        graph: Its test split is not read.
    """
    triples = np.random.default_rng(0).permutation(graph.select_valid_for_fitting())
    triples = triples[:_MAX_TRIPLE_COUNT]
    blocks = [x for side in SIDES for x in _score_sets(ranker, retriever, graph, triples, side)]
    groups, spreads, gaps = map(np.concatenate, zip(*blocks, strict=True))
    embedding_spread, retriever_spread = spreads.mean(axis=0)
    unit = (embedding_spread or 1) / (retriever_spread or 1)

    mixture = [(unit * _DEFAULT_WEIGHT, 0.0)]
    for group in range(2):
        embedding_gaps, retriever_gaps, untrained_gaps = gaps[groups == group].transpose(1, 0, 2)
        # Without enough answers outside train, a bias could only be fitted to noise.
        has_untrained_answers = (untrained_gaps < 0).any(axis=1).sum() >= _MIN_QUERY_COUNT
        biases = _BIASES * (embedding_spread or 1) if has_untrained_answers else [0.0]
        utilities = {mixture[-1]: 0.0}
        if len(embedding_gaps) >= _MIN_QUERY_COUNT:
            for weight, bias in product(unit * _WEIGHTS, biases):
                totals = embedding_gaps + weight * retriever_gaps + bias * untrained_gaps
                # A reranker follows, so this values recall more than the MRR does.
                utilities[weight, bias] = np.mean((1 + np.sum(totals > 0, axis=1)) ** -0.5)
        mixture.append(max(utilities, key=utilities.__getitem__))
    return np.array(mixture[1:], np.float32)


def _score_sets(
    ranker: Ranker, retriever: DescriptionRetriever, graph: Graph, triples: Int32Array, side: Side
) -> list[tuple[np.ndarray, ...]]:
    """Compare each answer with its strongest competitors, in blocks of queries.

    A block holds whether each query's entity is untrained; the spreads of both scores; and, in the
    shape `(query_count, 3, competitor_count)`, how far each competitor exceeds the answer in the
    embedding score, in the retriever's score, and in being untrained.
    """
    known_index = FilterIndex(graph, np.concatenate([graph.train, graph.valid]), side)
    is_untrained = np.arange(len(graph.entities)) >= graph.trained_entity_count
    top_count = min(_TOP_COUNT, len(graph.entities))

    def score_block(rows: Int64Array, scores: Float32Array) -> tuple[np.ndarray, ...]:
        sources, directed_ids, answers = DirectedTriples.from_triples(triples[rows], side)
        retrieved = retriever.embed_queries(sources, directed_ids) @ retriever.get_candidates().T
        spreads = np.column_stack([scores.std(axis=1), retrieved.std(axis=1)])
        penalties = np.zeros_like(retrieved)
        penalties[known_index.find_answers(triples[rows])] = -np.inf
        total = scores * spreads[:, 1:] + retrieved * spreads[:, :1]
        orders = scores, retrieved, total, np.where(is_untrained, total, -np.inf)
        tops = [np.argpartition(x + penalties, -top_count)[:, -top_count:] for x in orders]
        ids, indices = np.sort(np.hstack(tops)), np.arange(len(rows))[:, None]
        values = scores, retrieved, np.broadcast_to(is_untrained.astype(np.float32), scores.shape)
        gaps = np.stack([x[indices, ids] - x[indices, answers[:, None]] for x in values], axis=1)
        is_competitor = (np.diff(ids, prepend=-1) > 0) & (penalties[indices, ids] == 0)
        return is_untrained[sources], spreads, gaps * is_competitor[:, None]

    return ranker.map_scores(score_block, triples, side)
