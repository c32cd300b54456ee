"""What the objective terms of one step share: embedding lookups, and the ranking loss."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from kbtext.config import Settings
from kbtext.data.graph import COLUMN, HEAD, OTHER_SIDE, SIDES, TAIL, Field
from kbtext.errors import InvalidArgumentError
from kbtext.ops.grids import count_parameter_sets, expand_as_rows, split_into_blocks
from kbtext.scorers.base import Parameters, Scorer
from kbtext.training.examples import Examples

EmbeddedTriples = dict[Field, Any]
"""Head vectors, relation parameters and tail vectors, in that order. The triples of a block share
one set of relation parameters."""


@dataclass(frozen=True)
class ForwardPass:
    """Computes losses from ids, through lookups that the step's gradient tape records.

    Attributes:
        embed_entities: Maps entity ids to vectors.
        embed_relations: Maps relation ids to the scorer's parameters.
        encode_tokens: Maps rows of token ids to the scorer's parameters.
    """

    scorer: Scorer
    settings: Settings
    embed_entities: Callable[[tf.Tensor], tf.Tensor]
    embed_relations: Callable[[tf.Tensor], Parameters]
    encode_tokens: Callable[[tf.Tensor], Parameters]

    def embed_triples(self, examples: Examples, parameters: Parameters) -> EmbeddedTriples:
        """Look up the entities of `examples`, and use `parameters` as their relations."""
        head, tail = (self.embed_entities(examples.triples[:, column]) for column in (HEAD, TAIL))
        return {"head": head, "relation": parameters, "tail": tail}

    def compute_ranking_losses(
        self, examples: Examples, embedded: EmbeddedTriples, targets: Iterable[Field]
    ) -> dict[Field, tf.Tensor]:
        """For each of `targets`, compute the mean loss of the answers against their negatives."""
        loss_function = self.settings.loss_spec.load()
        positive_scores = self.scorer.score_fields(*arrange_in_blocks(embedded))
        losses = {}
        for target in targets:
            negative_sets = zip(*self._score_negative_sets(examples, embedded, target), strict=True)
            negative_scores, log_weights = (tf.concat(parts, axis=1) for parts in negative_sets)
            answer_scores = tf.reshape(positive_scores[target], [-1])
            values = loss_function(answer_scores, negative_scores, log_weights, self.settings)
            if values.shape != answer_scores.shape:
                raise InvalidArgumentError(
                    f"loss {self.settings.loss!r}: expected one value for each triple, of shape "
                    f"{answer_scores.shape}; got shape {values.shape}"
                )
            losses[target] = examples.compute_mean(values)
        return losses

    def compute_entity_loss(self, examples: Examples, parameters: Parameters) -> tf.Tensor:
        """Sum the head and tail losses of `examples`, using `parameters` as their relations."""
        embedded = self.embed_triples(examples, parameters)
        losses = self.compute_ranking_losses(examples, embedded, SIDES)
        return losses["head"] + losses["tail"]

    def _score_negative_sets(
        self, examples: Examples, embedded: EmbeddedTriples, target: Field
    ) -> Iterator[tuple[tf.Tensor, tf.Tensor]]:
        """Yield scores and log weights of shape `(n, negative_count)` for each set of negatives."""
        for ids, log_weights in examples.negatives[target]:
            is_answer = ids == examples.triples[:, COLUMN[target], None]
            scores = tf.reshape(self._score_negatives(embedded, target, ids), is_answer.shape)
            yield scores, tf.where(is_answer, -np.inf, log_weights)
            if target == "relation" and self.settings.inverse_negatives:
                swapped = embedded | {side: embedded[OTHER_SIDE[side]] for side in SIDES}
                scores = self._score_negatives(swapped, target, ids)
                yield scores, tf.broadcast_to(log_weights, scores.shape)

    def _score_negatives(
        self, embedded: EmbeddedTriples, target: Field, ids: tf.Tensor
    ) -> tf.Tensor:
        if ids.shape.rank == 1:  # All triples share the negatives.
            head, parameters, tail = embedded.values()
            if target == "relation":
                return self.scorer.score_relations(head, self.embed_relations(ids), tail)
            query_entities, negatives = embedded[OTHER_SIDE[target]], self.embed_entities(ids)
            return self.scorer.score_entities(target, query_entities, parameters, negatives)

        # The shape becomes `(negative_count, block_count, block_size)`, because XLA sums a
        # gradient fastest over the first axis.
        block_count = count_parameter_sets(embedded["relation"])
        ids = tf.transpose(split_into_blocks(ids, block_count), [2, 0, 1])
        head, parameters, tail = arrange_in_blocks(embedded)
        if target == "relation":
            scores = self.scorer.score(head, self.embed_relations(ids[..., :1]), tail)
        else:
            query_entities, negatives = head if target == "tail" else tail, self.embed_entities(ids)
            scores = self.scorer.score_answers(target, query_entities, parameters, negatives)
        return tf.transpose(scores, [1, 2, 0])


def arrange_in_blocks(embedded: EmbeddedTriples) -> tuple[tf.Tensor, Parameters, tf.Tensor]:
    """Return head, parameters and tail, broadcastable over the axes `(block_count, block_size)`."""
    head, parameters, tail = embedded.values()
    block_count = count_parameter_sets(parameters)
    return (
        split_into_blocks(head, block_count),
        expand_as_rows(parameters),
        split_into_blocks(tail, block_count),
    )
