"""Infers the embeddings of new entities, with the relations and all other entities frozen."""

import numpy as np
import tensorflow as tf

from kbtext.data.graph import HEAD, RELATION, SIDES, TAIL
from kbtext.embeddings.optimizers import Adagrad, RowGradient
from kbtext.scorers import Scorer
from kbtext.storage import keys
from kbtext.storage.checkpoint import Weights
from kbtext.training.vector_prior import VectorPrior, fit_prior
from kbtext.utils.arrays import BoolArray, Float32Array, Int32Array, Int64Array

_BATCH_SIZE, _NEGATIVE_COUNT = 256, 256
_EPOCH_COUNT, _MIN_STEP_COUNT = 15, 30
_LEARNING_RATE = 0.3  # In standard deviations of the prior.
_INITIAL_NOISE, _MIN_PRIOR_WEIGHT = 0.03, 0.003


def infer_vectors(
    scorer: Scorer,
    weights: Weights,
    is_known: BoolArray,
    facts: Int32Array,
    description_vectors: Float32Array | None,
) -> Float32Array:
    """Return the entity table of `weights`, with every row that is not `is_known` inferred.

    A row starts at the mean of its prior. If its entity has `facts`, it then maximizes their
    softmax likelihood times that prior.

    Args:
        scorer: The scorer that `weights` were trained with.
        weights: Its entity table has a row for every entity.
        is_known: Marks the rows to keep.
        facts: The triples of known and new entities.
        description_vectors: A row for each entity, if there are descriptions.
    """
    vectors = weights[keys.ENTITIES].copy()
    has_facts = np.bincount(facts[:, ::2].ravel(), minlength=len(vectors)) > 0
    for is_optimized in (False, True):
        if len(new_ids := np.flatnonzero(~is_known & (has_facts == is_optimized))):
            prior = fit_prior(vectors, is_known, new_ids, facts, description_vectors)
            vectors[new_ids] = prior.means
            if is_optimized:
                relations = weights[keys.RELATIONS]
                vectors[new_ids] += _fit_offsets(scorer, vectors, relations, new_ids, facts, prior)
    return vectors


def _fit_offsets(
    scorer: Scorer,
    vectors: Float32Array,
    relations: Float32Array,
    new_ids: Int64Array,
    all_facts: Int32Array,
    prior: VectorPrior,
) -> Float32Array:
    """Optimize the noise of `prior`. The last row of the noise stands for every frozen entity."""
    noise_rows = np.full(len(vectors), len(new_ids))
    noise_rows[new_ids] = np.arange(len(new_ids))
    is_new = noise_rows < len(new_ids)
    facts = all_facts[is_new[all_facts[:, HEAD]] | is_new[all_facts[:, TAIL]]]
    degrees = np.bincount(all_facts[:, ::2].ravel(), minlength=len(vectors))
    batch_size = min(_BATCH_SIZE, len(facts))
    # Negatives are drawn uniformly and by frequency, in equal numbers.
    rates = (degrees / degrees.sum() + (degrees > 0) / np.count_nonzero(degrees)) / 2
    # Neighbors that are new too give no gradient at the prior's mean, which the prior would keep
    # them at. Their fraction therefore adds initial noise, and weakens the prior.
    new_counts = np.bincount(facts[:, ::2].ravel(), is_new[facts[:, ::-2]].ravel(), len(vectors))
    new_fractions, rng = new_counts / np.maximum(degrees, 1), np.random.default_rng(0)
    noise_scales = _INITIAL_NOISE * np.append(new_fractions[new_ids], 0)[:, None]
    noise = tf.Variable(
        np.float32(rng.normal(0, noise_scales, (len(new_ids) + 1, vectors.shape[1])))
    )
    optimizer, scale = Adagrad(noise, _LEARNING_RATE), tf.constant(prior.scale)
    table, relation_table, log_counts, prior_weights, masks = (
        tf.Variable(np.float32(x), trainable=False)
        for x in (
            vectors,
            relations,
            np.log(np.maximum(rates * _NEGATIVE_COUNT, 1e-30)),
            # An epoch applies each entity's prior once.
            _MIN_PRIOR_WEIGHT**new_fractions / np.maximum(degrees, 1),
            is_new[:, None],
        )
    )

    @tf.function(autograph=False)
    def run_step(ids: tf.Tensor, rows: tf.Tensor, relation_ids: tf.Tensor) -> None:
        sizes, latents = [batch_size, batch_size, _NEGATIVE_COUNT], tf.gather(noise, rows)
        *answer_ids, negative_ids = tf.split(ids, sizes)
        parameters = scorer.unpack_parameters(tf.gather(relation_table, relation_ids))
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(latents)
            masked = latents * tf.gather(masks, ids)
            heads, tails, negatives = tf.split(tf.gather(table, ids) + masked @ scale, sizes)
            squares = tf.reduce_sum(tf.square(masked), axis=1) * tf.gather(prior_weights, ids)
            loss = tf.reduce_sum(squares[: 2 * batch_size]) / 2
            scores = scorer.score_fields(heads, parameters, tails)
            for side, sources, answers in zip(SIDES, (tails, heads), answer_ids, strict=True):
                logits = scorer.score_entities(side, sources, parameters, negatives)
                logits -= tf.gather(log_counts, negative_ids)
                logits = tf.where(negative_ids == answers[:, None], -1e4, logits)
                margins = tf.reduce_logsumexp(logits, axis=1) - scores[side]
                loss += tf.reduce_sum(tf.nn.softplus(margins))
        optimizer.apply_sparse([RowGradient(rows, tape.gradient(loss, latents))])

    step_count = _EPOCH_COUNT * len(facts) // batch_size
    shape = max(step_count, _MIN_STEP_COUNT), batch_size
    batches = np.resize(rng.permutation(len(facts)), shape)
    all_negatives = rng.choice(len(vectors), (len(batches), _NEGATIVE_COUNT), p=rates)
    for batch, negatives in zip(batches, all_negatives, strict=True):
        ids = np.concatenate([facts[batch, HEAD], facts[batch, TAIL], negatives])
        run_step(ids, noise_rows[ids], facts[batch, RELATION])
    return noise.numpy()[:-1] @ prior.scale
