"""The result of an alignment: its counters, and its coverage of the knowledge base."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from kbtext.align.counters import CounterName, Counters
from kbtext.data.dependency_paths import NEGATION_ARC
from kbtext.data.graph import HEAD, SPLITS, TAIL, Graph, Split
from kbtext.data.sentences import AlignedTriple, get_sentences_path
from kbtext.errors import InvalidDataError


@dataclass(frozen=True)
class AlignmentSummary:
    """What `align_text` wrote and counted.

    Attributes:
        text_path: The file of textual triples.
        sentences_path: The file with an example sentence for each textual triple.
        counters: A count for every `CounterName`, such as `"documents"`, `"mentions"`,
            `"sentences"` and `"textual_triples"`.
        coverage: For each split, the fraction of its triples whose head and tail are joined by a
            textual triple that is not negated, in either direction.
    """

    text_path: Path
    sentences_path: Path
    counters: dict[str, int]
    coverage: dict[Split, float]


class SummaryBuilder:
    """Summarizes a stream of triples, in memory that depends only on the size of `graph`."""

    def __init__(self, graph: Graph, counters: Counters) -> None:
        self._counters = counters
        self._pairs_by_split = {
            split: [
                _sort_pair(graph.entities[head], graph.entities[tail])
                for head, tail in graph.get_split(split)[:, [HEAD, TAIL]].tolist()
            ]
            for split in SPLITS
        }
        self._uncovered_pairs = {pair for pairs in self._pairs_by_split.values() for pair in pairs}

    def record_triples(self, triples: Iterable[AlignedTriple]) -> Iterator[AlignedTriple]:
        """Count and yield `triples`. Raise `InvalidDataError` with the cause if there is none."""
        for triple in triples:
            self._counters[CounterName.TEXTUAL_TRIPLES] += 1
            if NEGATION_ARC in triple.path:
                self._counters[CounterName.NEGATED_TRIPLES] += 1
            else:
                self._uncovered_pairs.discard(_sort_pair(triple.head, triple.tail))
            yield triple
        if not self._counters[CounterName.TEXTUAL_TRIPLES]:
            cause = _explain_empty_result(self._counters)
            raise InvalidDataError(f"found no textual triples: {cause}")

    def build_summary(self, text_path: Path) -> AlignmentSummary:
        counters = {name.value: self._counters[name] for name in CounterName}
        coverage = {
            split: sum(pair not in self._uncovered_pairs for pair in pairs) / len(pairs)
            for split, pairs in self._pairs_by_split.items()
        }
        return AlignmentSummary(text_path, get_sentences_path(text_path), counters, coverage)


def _explain_empty_result(counters: Counters) -> str:
    if not counters[CounterName.MENTIONS]:
        return (
            "the text mentions no entity of the dataset. Check --dataset; if its labels are ids, "
            "its directory needs a names file"
        )
    if not counters[CounterName.SENTENCES]:
        return "no sentence mentions two different entities"
    if counters[CounterName.LONG_SENTENCES] == counters[CounterName.SENTENCES]:
        return "every sentence with two entities is too long. Check that the text has punctuation"
    return "every path between two entities is longer than --max_arcs"


def _sort_pair(first: str, second: str) -> tuple[str, str]:
    return min(first, second), max(first, second)
