"""Exports the scoring and the reductions of `TensorFlowBackend`, for one block of test queries."""

import numpy as np
import tensorflow as tf

from kbtext.data.graph import HEAD, RELATION, TAIL, Graph
from kbtext.evaluation.metrics import build_filter_index
from kbtext.ranking.ranks import BlockAnswers
from kbtext.ranking.tensorflow_backend import count_ranks, select_top_k
from kbtext.scorers import ScorerOptions, build_scorer
from tools.replay.step import ExportedStep

_QUERY_COUNT, _DIM, _TOP_K = 256, 32, 10


def export_ranking(graph: Graph, scorer_name: str) -> ExportedStep:
    """Export a program that maps embeddings to filtered ranks, and to the best new answers."""
    scorer, rng = build_scorer(ScorerOptions(scorer_name, _DIM)), np.random.default_rng(0)
    triples, index = graph.test[:_QUERY_COUNT], build_filter_index(graph, "tail")
    rows = np.arange(len(triples))
    answers = BlockAnswers(rows, triples[:, TAIL], index.answers, *index.find_ranges(triples))
    # Small integers make every score exact, so the results must be equal even where scores tie.
    entities, relations = (
        rng.integers(-4, 5, (len(labels), size)).astype(np.float32)
        for labels, size in [(graph.entities, _DIM), (graph.relations, scorer.relation_size)]
    )
    inputs = [entities[triples[:, HEAD]], relations[triples[:, RELATION]], entities]

    @tf.function(jit_compile=True, autograph=False)
    def rank_block(
        heads: tf.Tensor, relations: tf.Tensor, candidates: tf.Tensor
    ) -> list[tf.Tensor]:
        scores = scorer.score_entities(
            "tail", heads, scorer.unpack_parameters(relations), candidates
        )
        ranks = count_ranks(scores, answers, slice(None))
        top_ids, top_scores = select_top_k(
            scores, len(entities), _TOP_K, index.find_answers(triples)
        )
        ranks = tf.pad(ranks, [[0, 0], [0, _TOP_K - ranks.shape[1]]])  # Outputs share one shape.
        return [tf.cast(x, tf.float32) for x in (ranks, top_ids, top_scores)]

    tensors = list(map(tf.constant, inputs))
    program = rank_block.experimental_get_compiler_ir(*tensors)(stage="stablehlo")
    outputs = np.array(rank_block(*tensors))
    return ExportedStep(program, inputs, len(triples), [], outputs, np.zeros(0))
