"""The losses on the training triples."""

import numpy as np
import tensorflow as tf

from kbtext.data.graph import COLUMN, RELATION, SIDES, Field
from kbtext.scorers.base import Parameters, Scorer
from kbtext.training.examples import FACT_WEIGHTS, Examples
from kbtext.training.forward_pass import EmbeddedTriples, ForwardPass, arrange_in_blocks
from kbtext.training.samplers.negatives import NeighborSampler
from kbtext.training.samplers.seeds import advance_seed
from kbtext.training.terms.base import ExampleSampler, Losses, ObjectiveTerm, StepContext

PENALTY = "penalty"


class KnowledgeGraphTerm(ObjectiveTerm):
    """Ranks each field of a training triple against negatives, and penalizes its embeddings."""

    name = "knowledge_graph"

    @property
    def block_size(self) -> int:
        return self.settings.block_size

    @property
    def loss_weights(self) -> dict[str, float]:
        return {
            "kb_head": 1.0,
            "kb_tail": 1.0,
            "kb_relation": self.settings.relation_weight,
            PENALTY: float(bool(self.settings.n3 or self.settings.relation_l2)),
        }

    def create_sampler(self) -> ExampleSampler:
        targets = list(COLUMN if self.settings.relation_weight else SIDES)
        neighbor_count = self.settings.near_negatives
        neighbor_sampler = NeighborSampler(self.graph, neighbor_count) if neighbor_count else None
        columns = {}
        if (weights := self.graph.train_weights) is not None:
            # With a mean of 1, the weights' unit affects neither the step size nor the other terms.
            mean = weights.mean(dtype=np.float64) or 1.0
            columns[FACT_WEIGHTS] = tf.constant(weights / mean, tf.float32)

        def sample_examples(step: StepContext) -> Examples:
            negatives = step.sample_negatives(step.triples, targets)
            if neighbor_sampler:
                for side in SIDES:
                    neighbors = neighbor_sampler.sample(step.triples, side, next(step.seeds))
                    negatives[side] += (neighbors,)
            shared = {"dropout_seed": next(step.seeds)}
            features = {key: tf.gather(column, step.rows) for key, column in columns.items()}
            return Examples(step.triples, step.weights, negatives, features, shared)

        return sample_examples

    def compute_losses(self, examples: Examples, forward: ForwardPass) -> Losses:
        parameters = forward.embed_relations(examples.triples[:: self.block_size, RELATION])
        embedded = forward.embed_triples(examples, parameters)
        if rate := self.settings.dropout:
            with_dropout = _apply_dropout(embedded, rate, examples.shared["dropout_seed"])
            losses: dict[Field, tf.Tensor] = {}
            for target in examples.negatives:
                # The answer is exempt from dropout, as its negatives are.
                inputs = with_dropout | {target: embedded[target]}
                losses |= forward.compute_ranking_losses(examples, inputs, [target])
        else:
            losses = forward.compute_ranking_losses(examples, embedded, examples.negatives)
        penalty = examples.compute_mean(self._compute_penalties(forward.scorer, embedded))
        return {f"kb_{target}": loss for target, loss in losses.items()} | {PENALTY: penalty}

    def _compute_penalties(self, scorer: Scorer, embedded: EmbeddedTriples) -> tf.Tensor:
        head, parameters, tail = arrange_in_blocks(embedded)
        penalties = tf.zeros(head.shape[:2])
        if self.settings.n3:
            # N3 is counted once for each side's loss, so that published values of `n3` apply.
            weight = len(SIDES) * self.settings.n3
            penalties += weight * scorer.compute_n3_penalty(head, parameters, tail)
        if self.settings.relation_l2:
            penalties += self.settings.relation_l2 * _compute_squared_norms(parameters)[:, None]
        return tf.reshape(penalties, [-1])


def _compute_squared_norms(parameters: Parameters) -> tf.Tensor:
    matrices = [tf.reshape(x, [x.shape[0], -1]) for x in tf.nest.flatten(parameters)]
    return tf.add_n([tf.reduce_sum(tf.square(x), axis=1) for x in matrices])


def _apply_dropout(embedded: EmbeddedTriples, rate: float, seed: tf.Tensor) -> EmbeddedTriples:
    dropout = tf.nn.experimental.stateless_dropout
    return embedded | {
        side: dropout(embedded[side], rate, advance_seed(seed, COLUMN[side])) for side in SIDES
    }
