"""The input of every evidence source, with the intermediate results that sources share."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kbtext.data.graph import Graph
from kbtext.data.textual import TextualTriples
from kbtext.evidence.path_signals import Aggregator, build_path_signals, update_path_signals
from kbtext.evidence.signals import Signal
from kbtext.evidence.updates import SignalUpdate
from kbtext.registry import SOURCES, SourceSpec
from kbtext.relation_paths.adjacency import RelationAdjacency
from kbtext.relation_paths.mining import mine_paths
from kbtext.relation_paths.paths import RelationPaths, collect_observed_facts
from kbtext.utils.arrays import Int64Array

if TYPE_CHECKING:
    from kbtext.scorers.composition import PathComposer
    from kbtext.text.corpus import Corpus
    from kbtext.text.relation_classifier import RelationClassifier

_MAX_TEXTUAL_PATH_LENGTH = 2  # Longer textual paths are so numerous that some would fit by chance.


@dataclass(frozen=True, eq=False)
class EvidenceContext:
    """What an evidence source may read.

    Attributes:
        source_names: The enabled sources, as names in `registry.SOURCES`.
        graph: The knowledge graph. Sources read only its training split.
        text: Textual triples, which become additional relations of `adjacency`.
        composer: The trained relations, for a source with `requires_composition`.
        corpus: The tokenized text, for a source with `requires_text`.
        classifier: The trained relation classifier, for a source with `requires_text`.
        has_reranker: Whether the evidence will retrieve the candidates of a reranker.
        update: If given, a source may keep its earlier entries about the unchanged entities.
    """

    source_names: Collection[str]
    graph: Graph
    text: TextualTriples | None
    composer: PathComposer | None
    corpus: Corpus | None = None
    classifier: RelationClassifier | None = None
    has_reranker: bool = False
    update: SignalUpdate | None = None
    _rules_by_length: dict[int, tuple[Int64Array, RelationPaths]] = field(
        default_factory=dict, init=False, repr=False
    )

    @property
    def source_specs(self) -> list[SourceSpec]:
        """The specifications of the enabled sources, in the registry's order."""
        return [SOURCES[name] for name in SOURCES.names if name in self.source_names]

    @cached_property
    def adjacency(self) -> RelationAdjacency:
        """The training facts and the textual triples."""
        facts = collect_observed_facts(self.graph, self.text)
        return RelationAdjacency(facts, len(self.graph.entities))

    @cached_property
    def multi_hop_signals(self) -> dict[str, Signal]:
        """The signals of all enabled `MultiHopSource`s, from one pass over their features."""
        specs = self.source_specs
        sources = [x for spec in specs if isinstance(x := spec.load(), MultiHopSource)]
        aggregators = {source.signal_name: source.aggregator for source in sources}
        lengths = (1, 2, 3) if any(spec.enables_single_hop_paths for spec in specs) else (2, 3)
        return self.compute_path_signals(aggregators, lengths, keeps_weak_entries=self.has_reranker)

    def compute_path_signals(
        self,
        aggregators: Mapping[str, Aggregator],
        lengths: Collection[int],
        *,
        keeps_weak_entries: bool = False,
    ) -> dict[str, Signal]:
        """Apply `update` to the signals of `aggregators`, or mine rules of `lengths` for them."""
        updated = self.update and update_path_signals(self.adjacency, self.update, aggregators)
        return updated or build_path_signals(
            self.adjacency,
            *self.mine_rules(*lengths),
            aggregators,
            keeps_weak_entries=keeps_weak_entries,
        )

    def mine_rules(self, *lengths: int) -> tuple[Int64Array, RelationPaths]:
        """Return the heads and bodies of the rules of these `lengths`. Each is mined only once."""
        relations = np.arange(self.graph.count_trained("relation"))
        for length in lengths:
            if length not in self._rules_by_length:
                adjacency = self.adjacency
                if length > _MAX_TEXTUAL_PATH_LENGTH:
                    adjacency = RelationAdjacency(self.graph.train, len(self.graph.entities))
                self._rules_by_length[length] = mine_paths(adjacency, relations, length)
        heads, bodies = zip(*(self._rules_by_length[length] for length in lengths), strict=True)
        return np.concatenate(heads), np.concatenate(bodies)


@dataclass(frozen=True)
class MultiHopSource:
    """An evidence source that applies `aggregator` to the features of all mined paths.

    Those features are slow to compute and too large to cache. Declaring the aggregator lets the
    context apply those of all enabled sources to one relation's features before it frees them.
    """

    signal_name: str
    aggregator: Aggregator

    def __call__(self, context: EvidenceContext) -> dict[str, Signal]:
        return {self.signal_name: context.multi_hop_signals[self.signal_name]}
