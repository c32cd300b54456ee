"""The source `model-f`: a low-rank factorization of pairs × relations (Riedel et al. 2013)."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from kbtext.evidence.context import EvidenceContext
from kbtext.evidence.signals import NO_REASONS, Signal
from kbtext.relation_paths.directed_ids import to_directed_ids
from kbtext.utils.arrays import unpack_pairs

_MAX_RANK = 100
_MIN_SCORE = 0.02
_PAIR_CHUNK_SIZE = 20_000


def compute_model_f_signals(context: EvidenceContext) -> dict[str, Signal]:
    """Reconstruct the relations of each connected entity pair.

    A pair's vector is linear in its row, so a fact's contribution to itself is subtracted exactly.
    """
    adjacency = context.adjacency
    pair_keys, rows = np.unique(adjacency.pair_keys, return_inverse=True)
    shape = len(pair_keys), adjacency.directed_id_count
    facts = sparse.csr_array(
        (np.ones(len(rows), np.float32), (rows, adjacency.directed_ids)), shape
    )
    # Columns are scaled to unit norm, or the factors would model only the most frequent relations.
    # A column with one fact is zeroed: it would use up a factor, and predicts no other column.
    counts = facts.sum(axis=0)
    scales = (counts > 1) / np.sqrt(np.maximum(counts, 1))
    scaled_facts = sparse.csr_array(facts * scales)
    rank = min(_MAX_RANK, max(1, int((counts > 1).sum()) // 2))
    factors = randomized_svd(scaled_facts.T @ scaled_facts, rank, random_state=0)[0]
    forward_ids = to_directed_ids(np.arange(context.graph.count_trained("relation")))
    relation_factors = factors[forward_ids].T * np.sqrt(counts[forward_ids])
    self_contributions = (factors[forward_ids] ** 2).sum(axis=1)

    entries = [(np.zeros((0, 3), np.int32), np.zeros(0))]
    for start in range(0, len(pair_keys), _PAIR_CHUNK_SIZE):
        chunk = slice(start, start + _PAIR_CHUNK_SIZE)
        reconstruction = scaled_facts[chunk] @ factors @ relation_factors
        scores = reconstruction - facts[chunk][:, forward_ids] * self_contributions
        rows, relations = np.nonzero(scores > _MIN_SCORE)
        heads, tails = unpack_pairs(pair_keys[chunk][rows], adjacency.entity_count)
        entries.append((np.stack([heads, relations, tails], axis=1), scores[rows, relations]))
    triples, values = map(np.concatenate, zip(*entries, strict=True))
    return {"model-f": Signal(triples.astype(np.int32), values.astype(np.float32), NO_REASONS)}
