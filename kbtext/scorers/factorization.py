"""Scores of all queries against all candidates, described by their factors and not yet computed.

A factor is a tensor that depends on the query alone or on the candidate alone. Training evaluates a
factorization with TensorFlow, and ranking on a CPU evaluates it with SIMD kernels.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf

from kbtext.ops.grids import expand_as_columns, expand_as_rows, map_in_chunks
from kbtext.ops.products import Pair, sum_dot_products
from kbtext.scorers.comparisons import compare_l1, safe_sqrt
from kbtext.utils.validation import check_choice


class Factorization(ABC):
    """A matrix of scores, as one of the four classes below. Start from `build_factorization`."""

    @abstractmethod
    def compute_scores(self) -> tf.Tensor:
        """Compute the scores with TensorFlow, with shape `(query_count, candidate_count)`."""


@dataclass(frozen=True, eq=False)
class DotProducts(Factorization):
    """The sum of the dot products of pairs of factors.

    Attributes:
        pairs: A query factor has shape `(*query_shape, 1, width)`, and a candidate factor
            `(1, ..., candidate_count, width)`. A pair may have two of one kind, as a norm does.
        is_squared_distance: Whether the score is the negated square root of the sum.
    """

    pairs: Sequence[Pair]
    is_squared_distance: bool = False

    def compute_scores(self) -> tf.Tensor:
        total = sum_dot_products(self.pairs)
        scores = -safe_sqrt(total) if self.is_squared_distance else total
        return tf.reshape(scores, [-1, total.shape[-1]])


@dataclass(frozen=True, eq=False)
class L1Distances(Factorization):
    """−‖a⊙x − b⊙y‖₁. The number 1 can replace `b` or `x`.

    Attributes:
        query_factors: `(a, b)`, each of shape `(query_count, width)`.
        candidate_factors: `(x, y)`, each of shape `(candidate_count, width)`.
    """

    query_factors: tuple[tf.Tensor, tf.Tensor | int]
    candidate_factors: tuple[tf.Tensor | int, tf.Tensor]

    def compute_scores(self) -> tf.Tensor:
        (a, b), (x, y) = self.query_factors, self.candidate_factors
        return map_in_chunks(
            lambda a, x, b, y: compare_l1(a * x, b * y),
            expand_as_rows(a),
            expand_as_columns(_to_matrix(x)),
            expand_as_rows(_to_matrix(b)),
            expand_as_columns(y),
            floats_per_row=y.shape.num_elements(),
        )


@dataclass(frozen=True, eq=False)
class DenseScores(Factorization):
    """`scores` that are already computed, so that a sum can include a term with no factors."""

    scores: tf.Tensor

    def compute_scores(self) -> tf.Tensor:
        return self.scores


@dataclass(frozen=True, eq=False)
class WeightedSum(Factorization):
    """`weight` times the sum of `terms`. Nest these to give the terms different weights."""

    terms: Sequence[Factorization]
    weight: float = 1.0

    def compute_scores(self) -> tf.Tensor:
        first, *rest = (term.compute_scores() for term in self.terms)
        return self.weight * sum(rest, first)


def build_factorization(
    query_factors: tf.Tensor, candidate_factors: tf.Tensor, similarity: str = "dot"
) -> Factorization:
    """Describe scores that compare one vector for each query with one for each candidate.

    Args:
        query_factors: Shape `(query_count, width)`.
        candidate_factors: Shape `(candidate_count, width)`.
        similarity: `"dot"` for the dot product, or `"l1"` or `"l2"` for the negated distance.

    Raises:
        InvalidArgumentError: If `similarity` is none of these.
    """
    check_choice("similarity", similarity, ("dot", "l1", "l2"))
    if similarity == "l1":
        return L1Distances((query_factors, 1), (1, candidate_factors))
    rows, columns = expand_as_rows(query_factors), expand_as_columns(candidate_factors)
    if similarity == "dot":
        return DotProducts([(rows, columns)])
    pairs = [(-2 * rows, columns), (rows, rows), (columns, columns)]
    return DotProducts(pairs, is_squared_distance=True)


def _to_matrix(factor: tf.Tensor | int) -> tf.Tensor:
    return tf.constant([[factor]], tf.float32) if isinstance(factor, int) else factor
