"""All that training produces."""

from dataclasses import dataclass
from typing import NamedTuple

from kbtext.evidence.evidence import Evidence
from kbtext.storage.checkpoint import ClassifierState, History, Weights


class Refit(NamedTuple):
    """A model that was trained on train, valid and test. Its fields are those of `RunArtifacts`."""

    weights: Weights
    evidence: Evidence | None
    held_out_model: Weights


@dataclass(frozen=True, eq=False)
class RunArtifacts:
    """The immutable output of a run.

    Attributes:
        history: The record of each epoch.
        weights: The model weights with the highest valid MRR.
        evidence: The signals and their fitted weights, if the run has evidence sources.
        classifier: The relation classifier, if text is among those sources.
        reranker: The weights of the reranker. Empty if there were too few triples to fit one.
        held_out_model: The weights of the classifier that probabilities are computed from. If
            None, it is fitted when a probability is first needed.
        refit: The model that predictions use instead of `weights` and `evidence`, if any.
        retriever: The description vectors and the weights of their retriever, if there are any.
    """

    history: History
    weights: Weights
    evidence: Evidence | None = None
    classifier: ClassifierState | None = None
    reranker: Weights | None = None
    held_out_model: Weights | None = None
    refit: Refit | None = None
    retriever: Weights | None = None
