"""Horn rules whose body is a relation path."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from kbtext.relation_paths.paths import MAX_PATH_LENGTH, RelationPaths
from kbtext.utils.arrays import BoolArray, Float64Array, Int64Array, IntArray

MIN_SUPPORT = 2


class RuleTable(NamedTuple):
    """Rules of the form body(a, z) ⇒ head(a, z). Each array has one row for each rule.

    Attributes:
        heads: The relation ids that the rules imply.
        bodies: The relation paths that imply them.
        supports: The number of entity pairs that both the body and the head connect.
        body_sizes: The number of entity pairs that the body connects.
    """

    heads: Int64Array
    bodies: RelationPaths
    supports: Int64Array
    body_sizes: Int64Array

    @property
    def confidences(self) -> Float64Array:
        """The fraction of each body's pairs that the head connects too."""
        return self.supports / self.body_sizes

    def select_rows(self, rows: BoolArray | IntArray) -> RuleTable:
        """Return the rules at `rows`, which is a mask or an array of indices."""
        return RuleTable(*(array[rows] for array in self))

    def sort_by_confidence(self) -> RuleTable:
        """Return the rules by descending confidence, and then by descending support."""
        return self.select_rows(np.lexsort((-self.supports, -self.confidences)))


def concatenate_rules(tables: Iterable[RuleTable]) -> RuleTable:
    """Concatenate any number of `tables`, including zero."""
    empty = np.zeros(0, np.int64)
    empty_table = RuleTable(empty, empty.reshape(0, MAX_PATH_LENGTH), empty, empty)
    return RuleTable(*map(np.concatenate, zip(empty_table, *tables, strict=True)))
