"""The interface of an objective term."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import tensorflow as tf

from kbtext.config import Settings
from kbtext.data.graph import Field, Graph
from kbtext.text.corpus import Corpus
from kbtext.training.examples import Examples
from kbtext.training.forward_pass import ForwardPass
from kbtext.training.samplers.negatives import Negatives, NegativeSampler
from kbtext.utils.arrays import Int32Array

Losses = dict[str, tf.Tensor]
"""Scalar losses, by the names that a run's history stores."""


@dataclass(frozen=True)
class StepContext:
    """What the terms of one step sample from.

    Attributes:
        triples: The step's slice of the shuffled training split, of shape `(n, 3)`.
        rows: The index in the training split of each of `triples`.
        weights: Shape `(n,)`: 1 for a triple, and 0 for the padding of a block.
        seeds: Yields a new stateless seed for each random operation. All terms share it.
        negative_sampler: The sampler that the settings select.
    """

    triples: tf.Tensor
    rows: tf.Tensor
    weights: tf.Tensor
    seeds: Iterator[tf.Tensor]
    negative_sampler: NegativeSampler

    def sample_negatives(
        self, triples: tf.Tensor, targets: Iterable[Field]
    ) -> dict[Field, tuple[Negatives, ...]]:
        """Sample one set of negatives for each of the `targets` of `triples`."""
        return {
            target: (self.negative_sampler.sample(triples, target, next(self.seeds)),)
            for target in targets
        }


ExampleSampler = Callable[[StepContext], Examples]


class ObjectiveTerm(ABC):
    """Samples one part of each batch, and computes its losses.

    To add a term, subclass this and append the subclass to `objective.TERMS`.

    Attributes:
        name: The key of the term's examples in a batch.
        known_negatives: The triples of train that are known to be false, if there are any.
    """

    name: ClassVar[str]

    def __init__(
        self,
        graph: Graph,
        corpus: Corpus | None,
        settings: Settings,
        known_negatives: Int32Array | None = None,
    ) -> None:
        self.graph, self.corpus, self.settings = graph, corpus, settings
        self.known_negatives = known_negatives

    @property
    def block_size(self) -> int:
        """The number of consecutive examples that must stay together on one replica."""
        return 1

    @property
    @abstractmethod
    def loss_weights(self) -> dict[str, float]:
        """The weight of each of the term's losses. If all are 0, the term is disabled."""

    @abstractmethod
    def create_sampler(self) -> ExampleSampler:
        """Build any indexes, and return a function that `tf.data` traces to sample each step."""

    @abstractmethod
    def compute_losses(self, examples: Examples, forward: ForwardPass) -> Losses:
        """Compute the mean over `examples` of each loss whose weight is not 0."""
