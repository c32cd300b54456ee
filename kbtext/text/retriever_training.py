"""Trains the description retriever with a sampled softmax."""

import keras
import numpy as np
import tensorflow as tf

from kbtext.data.graph import Graph
from kbtext.ops.products import apply_linear_map
from kbtext.relation_paths.directed_ids import count_directed_ids, to_directed_ids
from kbtext.storage.checkpoint import Weights
from kbtext.text.description_retriever import RetrieverNetwork
from kbtext.utils.arrays import Float32Array
from kbtext.utils.progress import ProgressCallback

_BATCH_SIZE = 384  # In facts. Each gives two queries.
_UNIFORM_NEGATIVE_COUNT = 256
_EPOCH_COUNT, _MIN_STEP_COUNT, _MAX_STEP_COUNT = 5, 200, 1200
_LEARNING_RATE, _WEIGHT_DECAY = 3e-3, 0.1
_MASKED_LOGIT = -1e4


def train_retriever(
    graph: Graph, vectors: Float32Array, seed: int, progress: ProgressCallback | None = None
) -> Weights:
    """Train a `RetrieverNetwork` to find the heads and the tails of `graph.train`.

    The negatives of a query are the other entities of its batch, some uniformly drawn ones, and the
    query's own entity. A sampled negative is weighted by the inverse of its expected count.

    Args:
        graph: Only its training split is read.
        vectors: The standardized description vector of each entity.
        seed: The seed of the initial weights and of all sampling.
        progress: Called after each step.
    """
    facts, entity_count = graph.train, graph.trained_entity_count
    batch_size = min(_BATCH_SIZE, max(len(facts) // 8, 1))
    step_count = _EPOCH_COUNT * len(facts) // batch_size
    step_count = min(max(step_count, _MIN_STEP_COUNT), _MAX_STEP_COUNT)
    frequencies = np.bincount(facts[:, ::2].ravel(), minlength=entity_count) / len(facts)
    expected_counts = batch_size * frequencies + _UNIFORM_NEGATIVE_COUNT / entity_count
    log_counts = tf.constant(np.log(expected_counts), tf.float32)
    table = tf.Variable(vectors[:entity_count].astype(np.float32), trainable=False)

    directed_id_count = count_directed_ids(len(graph.relations))
    network = RetrieverNetwork.create(vectors.shape[1], directed_id_count, seed)
    variables, warmup_steps = network.trainable_weights, step_count // 20
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, step_count - warmup_steps, warmup_target=_LEARNING_RATE, warmup_steps=warmup_steps
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=_WEIGHT_DECAY, beta_2=0.98)
    optimizer.build(variables)

    @tf.function(jit_compile=True, autograph=False)
    def run_step(candidate_ids: tf.Tensor, directed_ids: tf.Tensor) -> None:
        # The candidates are the tails, the heads, and the uniform negatives.
        query_count, inputs = 2 * batch_size, tf.gather(table, candidate_ids)
        answer_ids = candidate_ids[:query_count, None]
        source_ids = tf.roll(answer_ids, batch_size, axis=0)
        is_exact = (candidate_ids == answer_ids) | (candidate_ids == source_ids)
        offsets = tf.where(is_exact, _MASKED_LOGIT, -tf.gather(log_counts, candidate_ids))
        own_offsets = tf.where(source_ids == answer_ids, _MASKED_LOGIT, 0.0)[:, 0]
        with tf.GradientTape() as tape:
            sources = tf.roll(inputs[:query_count], batch_size, axis=0)
            queries = network.embed_queries(sources, directed_ids)
            candidates = network.embed_candidates(inputs)
            answers = candidates[:query_count]
            answer_logits = tf.reduce_sum(queries * answers, axis=1)
            own_logits = tf.reduce_sum(queries * tf.roll(answers, batch_size, axis=0), axis=1)
            logits = apply_linear_map(queries, tf.transpose(candidates)) + offsets
            parts = answer_logits, own_logits + own_offsets, tf.reduce_logsumexp(logits, axis=1)
            loss = tf.reduce_mean(tf.reduce_logsumexp(tf.stack(parts), axis=0) - answer_logits)
        gradients = [tf.convert_to_tensor(x) for x in tape.gradient(loss, variables)]
        optimizer.apply(gradients, variables)

    rng = np.random.default_rng(seed)
    epoch_count = -(-step_count * batch_size // len(facts))
    order = np.concatenate([rng.permutation(len(facts)) for _ in range(epoch_count)])
    for step, rows in enumerate(np.resize(order, (step_count, batch_size)), 1):
        heads, relations, tails = facts[rows].T
        negatives = rng.integers(entity_count, size=_UNIFORM_NEGATIVE_COUNT)
        directed_ids = np.append(to_directed_ids(relations), to_directed_ids(relations, 1))
        run_step(np.concatenate([tails, heads, negatives]), directed_ids)
        if progress:
            progress(step / step_count, "training the description retriever")
    return network.get_state()
