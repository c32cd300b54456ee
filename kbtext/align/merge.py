"""Merge textual triples. The result does not depend on how the input was partitioned."""

import heapq
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import groupby

from kbtext.data.sentences import AlignedTriple

TripleKey = tuple[str, str, str]


def get_triple_key(triple: AlignedTriple) -> TripleKey:
    return triple.head, triple.path, triple.tail


def merge_duplicates(first: AlignedTriple, second: AlignedTriple) -> AlignedTriple:
    """Add the counts of two triples with one key. Keep the shorter, more readable sentence."""
    # Ties are broken by the offsets and the sentence, so that the order of merging has no effect.
    shorter = min(first, second, key=lambda triple: (len(triple.sentence), triple[4:]))
    return shorter._replace(count=first.count + second.count)


def merge_sorted_streams(streams: Iterable[Iterable[AlignedTriple]]) -> Iterator[AlignedTriple]:
    """Merge sorted `streams` and their duplicates, holding one triple per stream in memory."""
    for _, duplicates in groupby(heapq.merge(*streams), key=get_triple_key):
        yield reduce(merge_duplicates, duplicates)
