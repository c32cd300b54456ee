"""Splitting one table of facts into train, valid and test."""

import hashlib
import logging
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from kbtext.data.graph import HEAD, RELATION, TAIL, Graph, Split
from kbtext.data.mirrors import NO_MIRROR, find_mirror_relations, group_mirrored_facts
from kbtext.data.triples import encode_labels
from kbtext.errors import InvalidDataError
from kbtext.utils.arrays import Int32Array, Int64Array, pack_pairs, sort_keys

log = logging.getLogger(__name__)

_HELD_OUT_FRACTION = 0.1  # Applies to valid and to test separately.
_MAX_HELD_OUT_COUNT = 20_000  # A larger split would only make evaluation slower.


@dataclass(frozen=True)
class SplitOptions:
    """The settings of the same names. A fraction of None means 10%, but at most 20,000 facts."""

    valid_fraction: float | None = None
    test_fraction: float | None = None
    group_mirrors: bool = True


def split_triples(
    triples: pa.Table, options: SplitOptions, *, seed: int, source: str, has_test: bool = False
) -> dict[Split, pa.Table]:
    """Remove duplicates, and hold out facts whose labels all remain in train.

    Args:
        triples: Head, relation and tail labels, then any other columns. Each split preserves their
            order. Of duplicates, the first row is kept.
        options: The sizes of the splits, and whether a fact and its mirror share a split.
        seed: Determines which facts are held out.
        source: The dataset's name in messages.
        has_test: Whether the dataset has a test split already, so that only valid is held out.

    Raises:
        InvalidDataError: If a split would be empty.
    """
    ids, labels, entity_count = _encode_triples(triples)
    rows = _order_unique_rows_by_hash(ids, labels, entity_count, seed)
    facts, groups = ids[rows], None
    if options.group_mirrors:
        groups = _find_mirror_groups(facts, labels, entity_count)
    valid_count = _compute_held_out_count(len(rows), options.valid_fraction)
    test_count = 0 if has_test else _compute_held_out_count(len(rows), options.test_fraction)
    held_out_groups = _find_removable_groups(facts, valid_count + test_count, groups)

    # Test comes first, so it does not depend on the size of valid.
    ends = np.cumsum([0, *map(len, held_out_groups)])
    boundary = int(np.searchsorted(ends * (valid_count + test_count), ends[-1] * test_count))
    boundary = min(boundary, len(held_out_groups) - 1)
    if boundary < (0 if has_test else 1):
        advice = "" if groups is None else ", or pass --group_mirrors false"
        raise InvalidDataError(
            f"{source} is too sparse to split: valid and test need a triple each, but only "
            f"{ends[-1]} of its {len(rows):,} can be held out with every entity and relation still "
            f"in train. Add facts, or pass a directory with train, valid and test files{advice}."
        )
    held_out_rows = rows[np.concatenate(held_out_groups)]
    test, valid = np.split(held_out_rows, [ends[boundary]])
    if len(held_out_rows) < valid_count + test_count:
        log.warning(
            "%s is sparse: keeping every entity and relation in train allows only %s valid and "
            "%s test triples, not %s and %s",
            *(source, *(f"{x:,}" for x in (len(valid), len(test), valid_count, test_count))),
        )
    log.info(
        "Split %s with seed %d, keeping every entity and relation in train; duplicates removed: %s",
        *(source, seed, f"{len(ids) - len(rows):,}"),
    )
    is_train = np.zeros(len(ids), bool)
    is_train[rows], is_train[held_out_rows] = True, False
    return {
        "train": triples.filter(is_train),
        "valid": triples.take(np.sort(valid)),
        "test": triples.take(np.sort(test)),
    }


def split_negatives(
    negatives: pa.Table, fact_counts: dict[Split, int], *, seed: int
) -> dict[Split, pa.Table]:
    """Split the distinct rows of `negatives` in the proportions of `fact_counts`."""
    ids, labels, entity_count = _encode_triples(negatives)
    rows = _order_unique_rows_by_hash(ids, labels, entity_count, seed)
    splits: dict[Split, Int64Array] = {}
    negatives_per_fact = len(rows) / sum(fact_counts.values())
    for split in ("test", "valid"):
        if fact_counts.get(split) and len(rows) > 1:
            count = min(max(1, round(negatives_per_fact * fact_counts[split])), len(rows) - 1)
            splits[split], rows = rows[:count], rows[count:]
    splits["train"] = rows
    return {split: negatives.take(np.sort(indices)) for split, indices in splits.items()}


def hold_out_train_slice(graph: Graph, *, seed: int) -> Graph:
    """Hold out a random slice of `graph.train`, drawn with `seed`, keeping every label in train.

    Returns:
        A graph whose valid split is the slice, and whose test split is the original valid and test.

    Raises:
        InvalidDataError: If no triple can be held out.
    """
    rows = np.random.default_rng(seed).permutation(
        np.unique(graph.train, axis=0, return_index=True)[1]
    )
    facts, weights = graph.train[rows], graph.train_weights
    ids = facts + np.array([0, len(graph.entities), 0], np.int32)
    held_out_rows = [
        row for (row,) in _find_removable_groups(ids, _compute_held_out_count(len(facts)))
    ]
    if not held_out_rows:
        raise InvalidDataError("train is too sparse to hold out a triple: use --evidence_fit valid")
    return replace(
        graph,
        train=np.delete(facts, held_out_rows, axis=0),
        train_weights=None if weights is None else np.delete(weights[rows], held_out_rows),
        valid=facts[held_out_rows],
        test=np.concatenate([graph.valid, graph.test]),
    )


def _compute_held_out_count(fact_count: int, fraction: float | None = None) -> int:
    if fraction is not None:
        return max(1, round(fraction * fact_count))
    return min(max(1, round(_HELD_OUT_FRACTION * fact_count)), _MAX_HELD_OUT_COUNT)


def _encode_triples(triples: pa.Table) -> tuple[Int32Array, list[str], int]:
    """Return `(ids, labels, entity_count)`, with one id space for entities and then relations."""
    entities, (heads, tails) = encode_labels([triples[HEAD], triples[TAIL]])
    relations, (relation_ids,) = encode_labels([triples[RELATION]])
    ids = np.column_stack([heads, relation_ids + len(entities), tails])
    return ids, entities.to_pylist() + relations.to_pylist(), len(entities)


def _order_unique_rows_by_hash(
    ids: Int32Array, labels: list[str], entity_count: int, seed: int
) -> Int64Array:
    """Return the index of each distinct triple's first row, ordered by a hash of its labels.

    Unlike a shuffle, this gives the same split for a reordered file, and nearly the same for a file
    with added rows, so former training facts rarely move to test.
    """
    keys = pack_pairs(ids[:, TAIL], ids[:, RELATION] - entity_count, len(labels) - entity_count)
    rows, keys = sort_keys(pack_pairs(keys, ids[:, HEAD], entity_count))
    rows = rows[np.diff(keys, prepend=-1) != 0]
    digests = (hashlib.blake2b(f"{seed} {label}".encode(), digest_size=24) for label in labels)
    hashes = np.frombuffer(b"".join(x.digest() for x in digests), "<u8").reshape(-1, 3)
    head, relation, tail = (hashes[ids[rows, column], column] for column in (HEAD, RELATION, TAIL))
    return rows[np.argsort((head ^ relation) * (tail | 1), kind="stable")]


def _find_mirror_groups(
    facts: Int32Array, labels: list[str], entity_count: int
) -> Int64Array | None:
    triples = facts - np.array([0, entity_count, 0], np.int32)
    relations = labels[entity_count:]
    mirrors = find_mirror_relations(triples, len(relations))
    if not len(mirrored := np.flatnonzero(mirrors != NO_MIRROR)):
        return None
    log.info(
        "Each fact shares a split with its mirror for %s relations, such as %r (mirrored by %r)",
        *(f"{len(mirrored):,}", relations[mirrored[0]], relations[mirrors[mirrored[0]]]),
    )
    return group_mirrored_facts(triples, mirrors)


def _find_removable_groups(
    ids: Int32Array, min_count: int, groups: Int64Array | None = None
) -> list[list[int]]:
    """Greedily select rows whose removal leaves every label in some triple, until `min_count`.

    Rows with the same value in `groups` are selected together. Otherwise each row is a group.
    """
    candidates = ([row] for row in range(len(ids)))
    if groups is not None:
        rows, sorted_groups = sort_keys(groups)
        bounds = np.flatnonzero(np.diff(sorted_groups, prepend=-1, append=-1))
        # A group's first row is the minimum of several uniform draws. Its quantile is uniform
        # again, so that a fact with a mirror is held out no more often than one without.
        quantiles = 1 - (1 - rows[bounds[:-1]] / len(rows)) ** np.diff(bounds)
        order = np.argsort(quantiles, kind="stable")
        candidates = (rows[bounds[index] : bounds[index + 1]].tolist() for index in order)
    label_counts, removable_groups, row_count = np.bincount(ids.ravel()).tolist(), [], 0
    for group in candidates:
        labels = [label for row in group for label in ids[row].tolist()]
        if all(label_counts[label] > labels.count(label) for label in labels):
            removable_groups.append(group)
            if (row_count := row_count + len(group)) >= min_count:
                break
            for label in labels:
                label_counts[label] -= 1
    return removable_groups
