"""The input and the result of computing ranks. This module needs no TensorFlow."""

from typing import NamedTuple

import numpy as np

from kbtext.utils.arrays import Float64Array, Int32Array, Int64Array

OUT_OF_DOMAIN_SCORE = np.finfo(np.float32).min
"""Replaces the score of a candidate that violates a type constraint, so that all such tie last."""


class Ranks(NamedTuple):
    """One rank for each triple, from 1. A tie takes the mean of its best and its worst rank.

    Attributes:
        raw: The rank among all candidates.
        filtered: The rank after removing the other known answers to the triple's query.
        tie_counts: The number of other candidates with the answer's score, after that removal.
    """

    raw: Float64Array
    filtered: Float64Array
    tie_counts: Float64Array


class BlockAnswers(NamedTuple):
    """The answers to rank within one block of scores. A query may have several.

    Attributes:
        row_indices: The row of each answer's query in the block.
        answer_ids: The candidate id of each answer.
        known_ids: `known_ids[known_starts[i]:known_ends[i]]` are all known answers to the query of
            answer `i`. They may include that answer itself.
        known_starts: See `known_ids`.
        known_ends: See `known_ids`.
    """

    row_indices: Int64Array
    answer_ids: Int32Array
    known_ids: Int32Array
    known_starts: Int64Array
    known_ends: Int64Array
