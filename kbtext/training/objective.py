"""The training objective: the weighted sum of the losses of all enabled terms.

L = L_kb + text_weight · (text_mix · L_text_regularization + (1 − text_mix) · L_text_relation)
    + path_weight · L_path + chain_weight · L_chain + known_negative_weight · L_known + penalty
"""

import tensorflow as tf

from kbtext.config import Settings
from kbtext.data.graph import Graph
from kbtext.text.corpus import Corpus
from kbtext.training.examples import Batch
from kbtext.training.forward_pass import ForwardPass
from kbtext.training.terms.base import Losses, ObjectiveTerm
from kbtext.training.terms.knowledge_graph import PENALTY, KnowledgeGraphTerm
from kbtext.training.terms.known_negatives import KnownNegativeTerm
from kbtext.training.terms.paths import RandomWalkTerm, SupportingPathTerm
from kbtext.training.terms.text import TextTerm
from kbtext.utils.arrays import Int32Array

# Terms consume a step's seeds in this order, so append new terms: reordering changes all results.
TERMS: list[type[ObjectiveTerm]] = [
    KnowledgeGraphTerm,
    TextTerm,
    RandomWalkTerm,
    SupportingPathTerm,
    KnownNegativeTerm,
]
TOTAL_LOSS = "loss"


class Objective:
    """The terms that `settings` enable. Some also require a `corpus` or `known_negatives`.

    Attributes:
        terms: The enabled terms, in the order of `TERMS`.
        loss_weights: The weight of each loss, where it is not 0.
    """

    def __init__(
        self,
        graph: Graph,
        corpus: Corpus | None,
        settings: Settings,
        known_negatives: Int32Array | None,
    ) -> None:
        terms = [term_class(graph, corpus, settings, known_negatives) for term_class in TERMS]
        self.terms = [term for term in terms if any(term.loss_weights.values())]
        weights = {name: x for term in terms for name, x in term.loss_weights.items() if x}
        # The order of the sum affects rounding, so the penalty keeps its position at the end.
        self.loss_weights = dict(sorted(weights.items(), key=lambda item: item[0] == PENALTY))

    def compute_losses(self, batch: Batch, forward: ForwardPass) -> Losses:
        """Return each loss's mean over its examples, and their weighted sum as `TOTAL_LOSS`."""
        losses: Losses = {}
        for term in self.terms:
            losses |= term.compute_losses(batch[term.name], forward)
        total = tf.add_n([weight * losses[name] for name, weight in self.loss_weights.items()])
        return {TOTAL_LOSS: total} | {name: losses[name] for name in self.loss_weights}
