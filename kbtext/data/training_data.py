"""All the data that a run is trained and evaluated on."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kbtext.data.graph import Graph, Split
from kbtext.data.sentences import Sentences
from kbtext.data.textual import TextualTriples
from kbtext.utils.arrays import Int32Array


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The immutable input of a run.

    Attributes:
        graph: The labels and the three splits.
        text: The textual triples, if there are any.
        sentences: An example sentence for each textual triple, if the aligner's file was found.
        negatives: Triples known to be false, by split, each of shape `(triple_count, 3)`.
        is_presplit: Whether the user supplied the splits. Otherwise kbtext split one table.
        source: The graph to train on, if `graph` is an inference graph. It is not stored.
    """

    graph: Graph
    text: TextualTriples | None = None
    sentences: Sentences | None = None
    negatives: Mapping[Split, Int32Array] = field(default_factory=dict)
    is_presplit: bool = True
    source: TrainingData | None = None

    @property
    def calibration_negatives(self) -> Int32Array | None:
        """The known negatives of valid, or else those of train, if there are any."""
        return self.negatives.get("valid", self.negatives.get("train"))
