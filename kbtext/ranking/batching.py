"""How queries and candidates are divided to bound memory.

TensorFlow is called once for each *batch* of queries and each *chunk* of candidates. Scores are
consumed one *block* of queries at a time. Where CPU kernels compute them, a batch is large and its
blocks fit the cache. Otherwise a batch is one block.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kbtext.data.graph import RELATION, Field
from kbtext.scorers import Scorer
from kbtext.utils.arrays import Float32Array, Int32Array
from kbtext.utils.threads import THREAD_COUNT

MAX_CHUNK_SIZE = 1 << 16
_SCORES_PER_BLOCK = 1 << 22
_SCORES_PER_KERNEL_BLOCK = 1 << 20
_MIN_BLOCK_SIZE = 64  # With fewer queries, a matrix product is bound by memory bandwidth.
_MAX_BLOCK_SIZE = 1024
_KERNEL_BATCH_SIZE = 4096
# Chunks are padded to a multiple of this, so that no candidate goes through the remainder loop of a
# vectorized kernel, which may round differently and break a tie. Block sizes are multiples too,
# which fills a kernel's vectors and leaves few shapes to compile.
_ALIGNMENT = 32


@dataclass(frozen=True)
class BatchPlan:
    """How to score a list of queries.

    Attributes:
        target: The field to predict.
        shares_relation: Whether the queries of a batch have one relation, which is passed once.
        is_compiled: Whether XLA computes the scores. Each new shape then costs a compilation.
        block_size: The maximum number of queries in a block.
        batch_size: The maximum number of queries in a batch.
    """

    target: Field
    shares_relation: bool
    is_compiled: bool
    block_size: int
    batch_size: int

    def pad_batch(self, queries: Int32Array) -> Int32Array:
        """Repeat `queries` where their number would cost a compilation or change the rounding."""
        if self.is_compiled:
            size = self.block_size if len(queries) > _ALIGNMENT else _ALIGNMENT
            return np.resize(queries, (size, 3))
        if len(queries) == 1 and not self.shares_relation:
            # Scorers and products select their algorithm by shape. Those for one query, or for one
            # set of parameters, round differently from those for several.
            return np.resize(queries, (2, 3))
        return queries


def plan_batches(
    scorer: Scorer, target: Field, query_count: int, candidate_count: int, *, has_kernels: bool
) -> BatchPlan:
    """Select the fastest way to run `scorer`: CPU kernels if `has_kernels`, XLA, or eagerly."""
    shares_relation = target != "relation" and scorer.prefers_shared_relation
    uses_kernels = has_kernels and scorer.is_factorized(target, shares_relation=shares_relation)
    if uses_kernels:
        is_compiled = False
    elif shares_relation:
        # Batches of one relation come in every size, so padding usually costs more than XLA saves.
        is_compiled = scorer.prefers_compilation
    else:
        is_compiled = not (has_kernels and scorer.prefers_cpu_kernel)

    if shares_relation and is_compiled:
        block_size = _ALIGNMENT
    else:
        score_count = _SCORES_PER_KERNEL_BLOCK if uses_kernels else _SCORES_PER_BLOCK
        aligned_size = score_count // candidate_count // _ALIGNMENT * _ALIGNMENT
        block_size = int(np.clip(aligned_size, _MIN_BLOCK_SIZE, _MAX_BLOCK_SIZE))

    batch_size = block_size
    # Deferred scores retain their candidate factors, such as squares. For several chunks that is
    # too much memory, so those scores are computed immediately, one block per batch.
    if uses_kernels and candidate_count <= MAX_CHUNK_SIZE:
        # Whole blocks, and the same number of batches for each thread.
        batch_count = THREAD_COUNT * (1 + query_count // (THREAD_COUNT * _KERNEL_BATCH_SIZE))
        batch_size *= 1 + query_count // (batch_count * block_size)
    return BatchPlan(target, shares_relation, is_compiled, block_size, batch_size)


def split_rows(triples: Int32Array, max_size: int, *, by_relation: bool = False) -> Iterator[slice]:
    """Yield slices of at most `max_size` rows. With `by_relation`, each has only one relation."""
    bounds = [0, len(triples)]
    if by_relation:
        bounds[1:1] = np.flatnonzero(np.diff(triples[:, RELATION])) + 1
    for start, end in pairwise(bounds):
        yield from (slice(i, min(i + max_size, end)) for i in range(start, end, max_size))


def compute_chunk_size(candidate_count: int) -> int:
    """Compute the aligned size that divides `candidate_count` into the fewest equal chunks."""
    chunk_count = -(-candidate_count // MAX_CHUNK_SIZE)
    return -(-candidate_count // (chunk_count * _ALIGNMENT)) * _ALIGNMENT


def pad_chunk(vectors: Float32Array, chunk_size: int) -> Float32Array:
    """Repeat the last row of `vectors` until there are `chunk_size` rows."""
    if len(vectors) == chunk_size:
        return vectors
    return vectors.take(np.arange(chunk_size), axis=0, mode="clip")
