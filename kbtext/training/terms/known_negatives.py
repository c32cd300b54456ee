"""The loss on the triples of train that are known to be false."""

import tensorflow as tf

from kbtext.data.graph import RELATION, SIDES
from kbtext.training.examples import Examples
from kbtext.training.forward_pass import ForwardPass, arrange_in_blocks
from kbtext.training.samplers.known_negatives import KnownNegativeSampler
from kbtext.training.terms.base import ExampleSampler, Losses, ObjectiveTerm, StepContext


class KnownNegativeTerm(ObjectiveTerm):
    """Ranks a known negative below a fact of its relation, once for each side.

    A loss receives that fact as its positive, with one negative, so any loss applies.
    """

    name = "known_negatives"

    @property
    def block_size(self) -> int:
        return self.settings.block_size

    @property
    def loss_weights(self) -> dict[str, float]:
        # Each term is a mean, so without this ratio a few negatives would outweigh all the facts.
        count = 0 if self.known_negatives is None else len(self.known_negatives)
        ratio = min(1.0, count / len(self.graph.train))
        return {self.name: self.settings.known_negative_weight * ratio}

    def create_sampler(self) -> ExampleSampler:
        assert self.known_negatives is not None
        sampler = KnownNegativeSampler(self.graph, self.known_negatives, self.block_size)
        count = self.settings.count_triples_per_batch(len(self.graph.train))
        block_count = -(-min(count, len(self.known_negatives)) // self.block_size)

        def sample_examples(step: StepContext) -> Examples:
            triples, facts = sampler.sample(block_count, next(step.seeds))
            return Examples(triples, tf.ones(triples.shape[0]), {}, features=facts, shared={})

        return sample_examples

    def compute_losses(self, examples: Examples, forward: ForwardPass) -> Losses:
        parameters = forward.embed_relations(examples.triples[:: self.block_size, RELATION])

        def score_triples(triples: tf.Tensor) -> dict[str, tf.Tensor]:
            embedded = forward.embed_triples(examples._replace(triples=triples), parameters)
            scores = forward.scorer.score_fields(*arrange_in_blocks(embedded))
            return {side: tf.reshape(scores[side], [-1]) for side in SIDES}

        loss_function, losses = self.settings.loss_spec.load(), []
        for side, scores in score_triples(examples.triples).items():
            fact_scores, negatives = score_triples(examples.features[side])[side], scores[:, None]
            log_weights = tf.zeros(negatives.shape)
            losses.append(loss_function(fact_scores, negatives, log_weights, self.settings))
        return {self.name: examples.compute_mean(tf.add_n(losses))}
