"""Builds the scorer that a run's settings describe."""

from dataclasses import dataclass

import tensorflow as tf

from kbtext import registry
from kbtext.scorers.base import Distance, Scorer
from kbtext.scorers.composites import Negated, Reciprocal, Sum


@dataclass(frozen=True)
class ScorerOptions:
    """The settings that define a scorer.

    Attributes:
        scorer: A registered name, or several joined by `+` to sum their scores.
        dim: The size of an entity vector, for each member of a sum.
        distance: The norm, for scorers that compare by distance.
        slices: The number of hidden units, for the neural scorers.
        reverse_sign: Whether to negate every score.
        reciprocal: Whether each relation has separate parameters for its inverse.
    """

    scorer: str
    dim: int
    distance: Distance = "l2"
    slices: int = 4
    reverse_sign: bool = False
    reciprocal: bool = True


def build_scorer(options: ScorerOptions) -> Scorer:
    """Build the scorer that `options` describe.

    Raises:
        MissingComponentError: If a name in `options.scorer` is not registered.
    """
    # A GPU's TF32 has too little precision for distances that are expanded into dot products.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    classes = [registry.SCORERS[name].load() for name in options.scorer.split("+")]
    members = [
        scorer_class(options.dim, distance=options.distance, slices=options.slices)
        for scorer_class in classes
    ]
    scorer = members[0] if len(members) == 1 else Sum(members)
    if options.reverse_sign:
        scorer = Negated(scorer)
    return Reciprocal(scorer) if options.reciprocal else scorer
