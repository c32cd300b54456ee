"""Features that compare the entities of a candidate with each other, and with known answers."""

import numpy as np

from kbtext.evidence.graph_statistics import GraphStatistics
from kbtext.relation_paths.directed_triples import DirectedTriples
from kbtext.utils.arrays import Float32Array, IntArray, expand_ranges

_MAX_ANSWER_COUNT = 8  # The number of known answers that a candidate is compared with.
_CHUNK_SIZE = 1 << 10  # Keeps the gathered vectors in the cache.


def compare_with_answers(
    vectors: Float32Array, statistics: GraphStatistics, candidates: DirectedTriples
) -> list[np.ndarray]:
    """Return the maximum and the mean cosine of each target with its query's known answers."""
    sources, directed_ids, targets = candidates
    roles = statistics.find_roles(sources, directed_ids)
    counts = statistics.count_answers(roles)
    sample_sizes = np.minimum(counts, _MAX_ANSWER_COUNT)
    rows, indices = expand_ranges(0 * sample_sizes, sample_sizes)
    offsets = indices * counts[rows] // sample_sizes[rows]
    entries = statistics.role_answers.indptr[roles[rows]] + offsets
    cosines = compute_cosines(vectors, targets[rows], statistics.role_answers.indices[entries])
    maxima = np.zeros(len(targets), np.float32)
    np.maximum.at(maxima, rows, cosines)
    return [maxima, np.bincount(rows, cosines, len(targets)) / np.maximum(sample_sizes, 1)]


def compute_cosines(
    vectors: Float32Array, first_ids: IntArray, second_ids: IntArray
) -> Float32Array:
    """Compute the dot product of each pair of rows of `vectors`, which have unit length."""
    cosines = np.empty(len(first_ids), np.float32)
    for start in range(0, len(cosines), _CHUNK_SIZE):
        chunk = slice(start, start + _CHUNK_SIZE)
        first, second = (vectors.take(ids[chunk], axis=0) for ids in (first_ids, second_ids))
        cosines[chunk] = np.vecdot(first, second)
    return cosines
