"""Trains the relation classifier by distant supervision."""

import numpy as np
import tensorflow as tf

from kbtext.data.graph import Graph
from kbtext.data.indexes import FilterIndex
from kbtext.embeddings.optimizers import Adagrad
from kbtext.embeddings.row_tape import RowTape
from kbtext.text.corpus import Corpus
from kbtext.text.options import TextOptions
from kbtext.text.relation_classifier import RelationClassifier
from kbtext.utils.arrays import SparseRows

_BATCH_SIZE = 256
_LEARNING_RATE = 0.1
_MIN_STEPS, _MAX_STEPS = 300, 20_000


def train_relation_classifier(
    corpus: Corpus, graph: Graph, options: TextOptions, word_vectors: SparseRows | None
) -> RelationClassifier:
    """Train a classifier to predict, from a text, the training facts of its entity pair.

    Args:
        corpus: The texts and their entity pairs.
        graph: Its training split gives the labels.
        options: Gives the architecture, the seed and `reader_epochs`.
        word_vectors: Initial vectors for some tokens.
    """
    relation_count = graph.count_trained("relation")
    classifier = RelationClassifier(corpus.tokens, relation_count, options, word_vectors)
    optimizers = {x.name: Adagrad(x.value, _LEARNING_RATE) for x in classifier.weights}

    @tf.function(jit_compile=True, autograph=False)
    def run_optimizer_step(ids: tf.Tensor, labels: tf.Tensor) -> None:
        with RowTape(classifier.dense_weights) as tape:
            logits = classifier.compute_logits(ids, tape.gather_rows)
            loss = tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(labels, logits))
        tape.compute_gradients(loss).apply(optimizers)

    fact_index, pairs = FilterIndex(graph, graph.train, "relation"), corpus.get_pairs()
    step_count = options.reader_epochs * len(pairs) // _BATCH_SIZE
    step_count = min(max(step_count, _MIN_STEPS), _MAX_STEPS)
    order = np.random.default_rng(options.seed).permutation(len(pairs))
    for rows in np.resize(order, (step_count, _BATCH_SIZE)):
        labels = np.zeros((_BATCH_SIZE, 2, relation_count), np.float32)
        for direction, queries in enumerate((pairs[rows], pairs[rows, ::-1])):
            query_indices, answer_indices = fact_index.find_matches(queries)
            labels[query_indices, direction, fact_index.answers[answer_indices]] = 1
        run_optimizer_step(corpus.tokens.ids[corpus.token_rows[rows]].astype(np.int64), labels)
    return classifier
