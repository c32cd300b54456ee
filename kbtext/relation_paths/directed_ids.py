"""Directed relation ids: relation `r` has the id `2r` forwards, and its inverse has `2r + 1`.

These functions use operators only, so they accept integers, NumPy arrays and tensors alike.
"""

from typing import Any


def to_directed_ids(relation_ids: Any, is_inverse: Any = 0) -> Any:
    """Return the directed ids of `relation_ids`, inverted where `is_inverse` is 1."""
    return 2 * relation_ids + is_inverse


def to_relation_ids(directed_ids: Any) -> Any:
    """Return the relation of each of `directed_ids`, without its direction."""
    return directed_ids // 2


def is_inverse(directed_ids: Any) -> Any:
    """Test which of `directed_ids` lead from a tail to a head."""
    return directed_ids % 2 == 1


def invert_direction(directed_ids: Any) -> Any:
    """Return the same relations as `directed_ids`, each in the opposite direction."""
    return directed_ids ^ 1


def count_directed_ids(relation_count: int) -> int:
    """Count the directed ids of `relation_count` relations."""
    return 2 * relation_count
