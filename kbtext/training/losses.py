"""The built-in ranking losses.

A loss, whether built in or added with `kbtext.register_loss`, is a function

    compute_loss(positive_scores, negative_scores, log_weights, settings) -> losses

It is called once for each target (head, tail or relation) of a batch of `n` triples, each of which
has `k` negatives. All tensors are float32 and have static shapes.

- `positive_scores`, shape `(n,)`: the score of each triple. Higher is better.
- `negative_scores`, shape `(n, k)`: the scores with the target replaced by each negative.
- `log_weights`, shape `(n, k)`: the log of each negative's importance weight, which is the number
  of candidates that it represents. **It is −∞ for a masked negative, which must not contribute.**
  The true answer is masked when it is sampled, and all `k` negatives of a triple may be masked.
- `settings`: the run's `Settings`, for hyperparameters such as `margin` and `logit_scale`.
- `losses`, shape `(n,)`: one finite value for each triple, to be minimized. The caller averages it.

The function is traced and compiled by XLA without AutoGraph, so Python control flow may depend on
`settings` but not on the values of tensors. For example:

    def compute_pairwise_loss(positive_scores, negative_scores, log_weights, settings):
        losses = tf.nn.softplus(negative_scores - positive_scores[:, None])
        return compute_masked_mean(losses, log_weights)

Below, a logit is `logit_scale · score + logit_offset`, after the optional `square_scores`.
"""

import tensorflow as tf

from kbtext.config import Settings


def compute_softmax_loss(
    positive_scores: tf.Tensor,
    negative_scores: tf.Tensor,
    log_weights: tf.Tensor,
    settings: Settings,
) -> tf.Tensor:
    """Compute the cross-entropy of a sampled softmax over logits. `logit_offset` cancels."""
    positive = settings.logit_scale * _apply_signed_square(positive_scores, settings)
    negative = settings.logit_scale * _apply_signed_square(negative_scores, settings) + log_weights
    maximum = tf.stop_gradient(tf.maximum(positive, tf.reduce_max(negative, axis=1)))
    total = tf.exp(positive - maximum) + tf.reduce_sum(tf.exp(negative - maximum[:, None]), axis=1)
    return tf.math.log(total) + maximum - positive


def compute_margin_loss(
    positive_scores: tf.Tensor,
    negative_scores: tf.Tensor,
    log_weights: tf.Tensor,
    settings: Settings,
) -> tf.Tensor:
    """Compute the mean over the negatives of max(0, margin − positive score + negative score)."""
    offsets = settings.margin - _apply_signed_square(positive_scores, settings)[:, None]
    hinges = tf.nn.relu(offsets + _apply_signed_square(negative_scores, settings))
    return compute_masked_mean(hinges, log_weights)


def compute_logistic_loss(
    positive_scores: tf.Tensor,
    negative_scores: tf.Tensor,
    log_weights: tf.Tensor,
    settings: Settings,
) -> tf.Tensor:
    """Compute −log σ(logit) plus the negatives' mean −log σ(−logit) (Rosset 2017, eq. 1.1)."""
    negative_losses = tf.nn.softplus(_compute_logits(negative_scores, settings))
    positive_losses = tf.nn.softplus(-_compute_logits(positive_scores, settings))
    return positive_losses + compute_masked_mean(negative_losses, log_weights)


def compute_squared_loss(
    positive_scores: tf.Tensor,
    negative_scores: tf.Tensor,
    log_weights: tf.Tensor,
    settings: Settings,
) -> tf.Tensor:
    """Compute (1 − σ(logit))² plus the negatives' mean σ(logit)² (Rosset 2017, eq. 1.2)."""
    negative_losses = tf.square(tf.sigmoid(_compute_logits(negative_scores, settings)))
    positive_losses = tf.square(tf.sigmoid(-_compute_logits(positive_scores, settings)))
    return positive_losses + compute_masked_mean(negative_losses, log_weights)


def compute_self_adversarial_loss(
    positive_scores: tf.Tensor,
    negative_scores: tf.Tensor,
    log_weights: tf.Tensor,
    settings: Settings,
) -> tf.Tensor:
    """Compute the logistic loss, weighting negatives by their logits' softmax (Sun et al. 2019)."""
    logits, mask = _compute_logits(negative_scores, settings), tf.math.is_finite(log_weights)
    scaled_logits = tf.where(mask, settings.adversarial_temperature * logits, tf.float32.min)
    weights = tf.stop_gradient(tf.where(mask, tf.nn.softmax(scaled_logits), 0.0))
    negative_losses = tf.reduce_sum(weights * tf.nn.softplus(logits), axis=1)
    return tf.nn.softplus(-_compute_logits(positive_scores, settings)) + negative_losses


def compute_masked_mean(losses: tf.Tensor, log_weights: tf.Tensor) -> tf.Tensor:
    """Average `losses` of shape `(n, k)` over `k`, counting them as 0 where `log_weights` is −∞."""
    return tf.reduce_mean(tf.cast(tf.math.is_finite(log_weights), tf.float32) * losses, axis=1)


def _compute_logits(scores: tf.Tensor, settings: Settings) -> tf.Tensor:
    return settings.logit_scale * _apply_signed_square(scores, settings) + settings.logit_offset


def _apply_signed_square(scores: tf.Tensor, settings: Settings) -> tf.Tensor:
    return scores * tf.abs(scores) if settings.square_scores else scores
