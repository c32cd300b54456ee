"""The losses on relation paths. They require a scorer that can compose relations."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from kbtext.data.graph import RELATION, SIDES, Field
from kbtext.ops.grids import expand_as_rows
from kbtext.ops.products import sum_dot_products
from kbtext.scorers.base import Parameters
from kbtext.scorers.comparisons import safe_sqrt
from kbtext.scorers.composition import compose_paths
from kbtext.training.examples import Examples
from kbtext.training.forward_pass import ForwardPass
from kbtext.training.losses import compute_margin_loss
from kbtext.training.samplers.paths import PathPool, build_random_walk_pool, build_supporting_pool
from kbtext.training.terms.base import ExampleSampler, Losses, ObjectiveTerm, StepContext


class RandomWalkTerm(ObjectiveTerm):
    """`path_weight`: scores a random walk as a fact of its composed relations (Guu et al. 2015)."""

    name = "path"

    @property
    def loss_weights(self) -> dict[str, float]:
        return {"path": self.settings.path_weight}

    def create_sampler(self) -> ExampleSampler:
        return _create_path_sampler(build_random_walk_pool(self.graph, self.settings), SIDES)

    def compute_losses(self, examples: Examples, forward: ForwardPass) -> Losses:
        return {"path": forward.compute_entity_loss(examples, _embed_paths(examples, forward))}


class SupportingPathTerm(ObjectiveTerm):
    """`chain_weight`: PTransE's margin loss (Lin et al. 2015).

    A path from the head of a fact to its tail must be nearer to the fact's relation than to
    negative relations.
    """

    name = "chain"

    @property
    def loss_weights(self) -> dict[str, float]:
        return {"chain": self.settings.chain_weight}

    def create_sampler(self) -> ExampleSampler:
        return _create_path_sampler(build_supporting_pool(self.graph, self.settings), ["relation"])

    def compute_losses(self, examples: Examples, forward: ForwardPass) -> Losses:
        [(negative_ids, log_weights)] = examples.negatives["relation"]
        answer_ids = examples.triples[:, RELATION, None]
        compute_signature = forward.scorer.compute_signature
        paths = expand_as_rows(compute_signature(_embed_paths(examples, forward)))

        def score_relations(ids: tf.Tensor) -> tf.Tensor:
            signatures = compute_signature(forward.embed_relations(tf.reshape(ids, [-1])))
            relations = tf.reshape(signatures, [-1, ids.shape[-1], signatures.shape[-1]])
            pairs = [(-2 * paths, relations), (paths, paths), (relations, relations)]
            return -safe_sqrt(sum_dot_products(pairs))

        log_weights = tf.where(negative_ids == answer_ids, -np.inf, log_weights)
        positive_scores = score_relations(answer_ids)[:, 0]
        negative_scores = score_relations(negative_ids)
        losses = compute_margin_loss(positive_scores, negative_scores, log_weights, self.settings)
        return {"chain": examples.compute_mean(losses)}


def _create_path_sampler(pool: PathPool, targets: Sequence[Field]) -> ExampleSampler:
    def sample_examples(step: StepContext) -> Examples:
        triples, paths = pool.sample(next(step.seeds))
        weights, negatives = tf.ones(triples.shape[0]), step.sample_negatives(triples, targets)
        return Examples(triples, weights, negatives, features={"paths": paths}, shared={})

    return sample_examples


def _embed_paths(examples: Examples, forward: ForwardPass) -> Parameters:
    return compose_paths(forward.scorer, forward.embed_relations, examples.features["paths"])
