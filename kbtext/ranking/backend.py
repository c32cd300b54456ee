"""The interface between `Ranker` and the device that holds the scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from threading import Lock
from typing import Any, ClassVar, NamedTuple

import numpy as np
import tensorflow as tf

from kbtext.data.graph import Field
from kbtext.ranking.batching import BatchPlan, pad_chunk
from kbtext.ranking.evidence_scores import BatchEvidence
from kbtext.ranking.ranks import BlockAnswers
from kbtext.scorers import Scorer
from kbtext.utils.arrays import BoolArray, Float32Array, Float64Array, Int32Array, IntArray

Exclusions = tuple[IntArray, IntArray]
"""`(row_indices, candidate_ids)` of the scores in a block that become `-inf`."""


class CandidateChunk(NamedTuple):
    """Consecutive candidates on the device. The rows of `vectors` after `size` are padding."""

    vectors: tf.Tensor
    size: int


class RankingBackend[Scores](ABC):
    """Computes blocks of scores, and reduces them to ranks or top-k lists, on one device.

    `Scores` is the device's array type. A block has a row for each query and a column for each
    candidate, which may be followed by padding columns. A backend is thread-safe and holds no
    weights, so its compiled functions serve any number of rankers.

    Attributes:
        has_kernels: Whether it evaluates factorizations with CPU kernels.
    """

    has_kernels: ClassVar[bool] = False

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self._compiled_functions: dict[Hashable, Callable[..., tf.Tensor]] = {}
        self._tracing_lock = Lock()

    @abstractmethod
    def score_batch(
        self,
        plan: BatchPlan,
        query_rows: tuple[Float32Array, Float32Array],
        chunks: Sequence[CandidateChunk],
    ) -> Any:
        """Score a batch of queries against all candidates.

        Args:
            plan: The target and the mode of execution.
            query_rows: The embeddings of the heads and the tails if the target is the relation.
                Otherwise, those of the query entities and the relations.
            chunks: All candidates, from `load_chunk`.

        Returns:
            An object that gives `Scores` when it is indexed by a slice of the queries.
        """

    @abstractmethod
    def add_evidence(self, scores: Scores, evidence: BatchEvidence, block: slice) -> Scores:
        """Return `scores` plus `evidence` for the queries `block`. It may overwrite `scores`."""

    @abstractmethod
    def add_scores(self, scores: Scores, addend: tf.Tensor) -> Scores:
        """Return `scores` plus `addend`, which has no padding. It may overwrite `scores`."""

    @abstractmethod
    def compute_ranks(
        self,
        scores: Scores,
        candidate_count: int,
        answers: BlockAnswers,
        is_in_domain: BoolArray | None,
    ) -> Float64Array:
        """Rank `answers` among the first `candidate_count` columns of `scores`.

        Candidates for which the mask `is_in_domain` is false get `OUT_OF_DOMAIN_SCORE`.

        Returns:
            The columns of `Ranks`, of shape `(answer_count, 3)`, with NaN if a score is not finite.
        """

    @abstractmethod
    def find_top_k(
        self, scores: Scores, candidate_count: int, top_k: int, exclusions: Exclusions | None
    ) -> tuple[Int32Array, Float32Array]:
        """Return the `(ids, scores)` of each row's `top_k` best candidates, lower id first in ties.

        Only the first `candidate_count` columns are candidates. The `(row_indices, candidate_ids)`
        in `exclusions` get the score `-inf`.
        """

    @abstractmethod
    def assign_scores(self, scores: Scores, entries: Exclusions, values: Float32Array) -> Scores:
        """Return `scores` with `values` at the distinct `entries`. It may overwrite `scores`."""

    @abstractmethod
    def is_finite(self, scores: Scores, candidate_count: int) -> bool:
        """Test whether the first `candidate_count` columns of `scores` are all finite."""

    def copy_to_host(self, scores: Scores, candidate_count: int) -> Float32Array:
        """Return the first `candidate_count` columns of `scores`, as a view if on the CPU."""
        return np.asarray(scores)[:, :candidate_count]

    def load_chunk(self, vectors: Float32Array, chunk_size: int) -> CandidateChunk:
        """Pad the candidates `vectors` to `chunk_size` rows, and copy them to the device."""
        return CandidateChunk(tf.constant(pad_chunk(vectors, chunk_size)), len(vectors))

    def score_triples(self, *rows: Float32Array, is_compiled: bool = False) -> Float32Array:
        """Score the `rows` of heads, relations and tails, whose two leading axes broadcast."""
        tensors = map(tf.constant, rows)
        if is_compiled:
            return np.asarray(self._call_compiled("triples", self._score_rows, *tensors))
        return np.asarray(self._score_rows(*tensors))

    def _score_rows(self, heads: tf.Tensor, relations: tf.Tensor, tails: tf.Tensor) -> tf.Tensor:
        return self.scorer.score(heads, self.scorer.unpack_parameters(relations), tails)

    def _call_scorer(self, target: Field, *rows: tf.Tensor) -> tf.Tensor:
        """Score eagerly. `rows` are the two `query_rows`, and then a chunk of candidates."""
        method = self.scorer.score_relations if target == "relation" else self.scorer.score_entities
        return method(*self._get_scorer_arguments(target, *rows))

    def _call_compiled_scorer(self, target: Field, *rows: tf.Tensor) -> tf.Tensor:
        return self._call_compiled(target, partial(self._call_scorer, target), *rows)

    def _call_compiled(self, name: str, function: Callable[..., Any], *rows: tf.Tensor) -> Any:
        """Run `function` under XLA, tracing it once for each `name` and combination of shapes."""
        key = name, *(tuple(x.shape) for x in rows)
        with self._tracing_lock:
            if key not in self._compiled_functions:
                compiled = tf.function(function, jit_compile=True, autograph=False)
                self._compiled_functions[key] = compiled.get_concrete_function(*rows)
        return self._compiled_functions[key](*rows)

    def _get_scorer_arguments(
        self, target: Field, first: tf.Tensor, second: tf.Tensor, candidates: tf.Tensor
    ) -> tuple[Any, ...]:
        if target == "relation":
            return first, self.scorer.unpack_parameters(candidates), second
        return target, first, self.scorer.unpack_parameters(second), candidates
