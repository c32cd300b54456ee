"""The losses on textual triples."""

import tensorflow as tf

from kbtext.data.graph import RELATION, SIDES
from kbtext.ops.products import sum_dot_products
from kbtext.scorers.base import Parameters, Scorer
from kbtext.scorers.comparisons import safe_sqrt
from kbtext.training.examples import Examples
from kbtext.training.forward_pass import ForwardPass
from kbtext.training.samplers.mentions import MentionSampler
from kbtext.training.samplers.negatives import NO_RELATION
from kbtext.training.terms.base import ExampleSampler, Losses, ObjectiveTerm, StepContext


class TextTerm(ObjectiveTerm):
    """Uses each encoded text in two losses, which `text_mix` interpolates.

    `text_relation` scores the text as a relation between its two entities. `text_regularization`
    minimizes its distance to a relation that links those entities in train.
    """

    name = "text"

    @property
    def loss_weights(self) -> dict[str, float]:
        weight = (self.settings.text_weight or 0.0) if self.corpus else 0.0
        return {
            "text_regularization": weight * self.settings.text_mix,
            "text_relation": weight * (1 - self.settings.text_mix),
        }

    def create_sampler(self) -> ExampleSampler:
        assert self.corpus is not None
        mention_sampler = MentionSampler(self.graph, self.corpus, self.settings)

        def sample_examples(step: StepContext) -> Examples:
            triples, tokens = mention_sampler.sample(next(step.seeds))
            # A text's negatives are not restricted by the relation that links its entities.
            unlabeled = triples * [1, 0, 1] + [0, NO_RELATION, 0]
            negatives = step.sample_negatives(unlabeled, SIDES)
            negative_relations = mention_sampler.sample_negative_relations(next(step.seeds))
            return Examples(
                triples,
                tf.ones(triples.shape[0]),
                negatives,
                features={"tokens": tokens},
                shared={"negative_relations": negative_relations},
            )

        return sample_examples

    def compute_losses(self, examples: Examples, forward: ForwardPass) -> Losses:
        encoded = forward.encode_tokens(examples.features["tokens"])
        return {
            "text_relation": forward.compute_entity_loss(examples, encoded),
            "text_regularization": examples.compute_mean(
                self._compute_regularization(examples, forward, encoded)
            ),
        }

    def _compute_regularization(
        self, examples: Examples, forward: ForwardPass, encoded: Parameters
    ) -> tf.Tensor:
        """Return each text's mean loss over both directions, or 0 if it has no relation."""

        def embed_relations(ids: tf.Tensor) -> tf.Tensor:
            parameters = _scale_gradient(forward.embed_relations(ids), self.settings.text_pull)
            return self._pack_directions(forward.scorer, parameters)

        ids = examples.triples[:, RELATION]
        relations = embed_relations(tf.maximum(ids, 0))
        texts = self._pack_directions(forward.scorer, encoded)
        squared_distances = tf.reduce_sum(tf.square(relations - texts), axis=-1)
        if self.settings.text_regularization == "distance":
            return tf.reduce_mean(tf.where(ids >= 0, safe_sqrt(squared_distances), 0.0), axis=0)

        # Equation 2.6 of Rosset (2017), as a mean over a sample of negative relations.
        negative_ids = examples.shared["negative_relations"]
        negatives, texts = embed_relations(negative_ids)[:, None], texts[:, :, None]
        negative_squared_distances = sum_dot_products(
            [(-2 * texts, negatives), (texts, texts), (negatives, negatives)]
        )
        hinges = tf.nn.relu(
            self.settings.text_margin + squared_distances[..., None] - negative_squared_distances
        )
        mask = (ids[:, None] >= 0) & (ids[:, None] != negative_ids)
        return tf.reduce_mean(tf.where(mask, hinges, 0.0), axis=[0, 2])

    def _pack_directions(self, scorer: Scorer, parameters: Parameters) -> tf.Tensor:
        """Pack `parameters` into the shape `(direction_count, n, size of one direction)`."""
        directions = parameters.values() if self.settings.reciprocal else [parameters]
        return tf.stack([scorer.pack_parameters(direction) for direction in directions])


def _scale_gradient(parameters: Parameters, factor: float) -> Parameters:
    """Return the same values, with their gradient multiplied by `factor`."""

    def scale_tensor_gradient(tensor: tf.Tensor) -> tf.Tensor:
        constant = tf.stop_gradient(tensor)
        return constant + factor * (tensor - constant) if factor else constant

    return tf.nest.map_structure(scale_tensor_gradient, parameters)
