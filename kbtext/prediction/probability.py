"""The probability that a triple is one of the facts that the graph is missing.

The graph is assumed to miss a fraction `f` of all true facts at random, which makes
`m = known facts × f / (1 - f)` missing ones. They resemble the `h` held-out facts. If `p` is the
probability that a triple is held out, the chance that it is missing is `(m / h) × p / (1 - p)`.
"""

from collections.abc import Callable

import numpy as np

from kbtext.data.graph import RELATION
from kbtext.data.mirrors import NO_MIRROR, find_mirror_relations, mirror_triples
from kbtext.data.training_data import TrainingData
from kbtext.utils.arrays import Float64Array, Int32Array, Int64Array, isin_sorted

_MAX_PROBABILITY = 0.99  # Only a known fact is certain.
_PSEUDOCOUNT = 20  # In held-out facts. It shrinks a rare relation toward the overall ratio.


class ProbabilityModel:
    """Converts held-out odds to probabilities for the triples of `data`.

    A symmetric or an inverse relation needs more than those odds, because a fact is held out
    together with its mirror, but goes missing alone. If `u` of a relation's `n` facts lack their
    mirror, and `f × n` are expected to, each absent mirror has the probability `f × n / u`. The
    relation's other triples share the remainder of its missing facts.

    Args:
        compute_log_odds: Gives `log(p / (1 - p))` for each row of an array of triples.
        data: The graph with its original splits, and the known negatives.

    Attributes:
        absent_mirrors: The mirrors of known facts that are not known themselves.
    """

    def __init__(
        self, compute_log_odds: Callable[[Int32Array], Float64Array], data: TrainingData
    ) -> None:
        self._compute_log_odds, self._graph = compute_log_odds, (graph := data.graph)
        facts, relation_count = graph.concatenate_splits(), len(graph.relations)
        self._fact_keys, first_rows = np.unique(graph.pack_triples(facts), return_index=True)
        facts, is_held_out = facts[first_rows], first_rows >= len(graph.train)
        fact_counts, held_out_counts = (
            np.bincount(x[:, RELATION], minlength=relation_count)
            for x in (facts, graph.select_embedded(facts[is_held_out]))
        )
        # A split need not hold out the same fraction of every relation.
        ratio = len(facts) / max(int(held_out_counts.sum()), 1)
        self._facts_per_held_out = (fact_counts + ratio * _PSEUDOCOUNT) / (
            held_out_counts + _PSEUDOCOUNT
        )
        negatives = np.concatenate([facts[:0], *data.negatives.values()])
        self._negative_keys = np.sort(graph.pack_triples(negatives))

        self._mirror_ids = mirror_ids = find_mirror_relations(facts, relation_count)
        self._has_mirror = mirror_ids != NO_MIRROR
        rows = self._has_mirror[facts[:, RELATION]]
        relations, is_held_out = facts[rows, RELATION], is_held_out[rows]
        mirrors = mirror_triples(facts[rows], mirror_ids)
        mirror_keys = graph.pack_triples(mirrors)
        is_absent = ~isin_sorted(mirror_keys, self._fact_keys)
        is_unseen = ~isin_sorted(mirror_keys, np.sort(graph.pack_triples(graph.train)))

        def count_by_relation(mask: np.ndarray | slice) -> Int64Array:
            return np.bincount(relations[mask], minlength=relation_count)

        self._absent_rates = count_by_relation(is_absent) / count_by_relation(slice(None)).clip(1)
        # The fraction of held-out facts whose mirror is not in train, with add-one smoothing.
        self._unseen_rates = (count_by_relation(is_held_out & is_unseen) + 1) / (
            count_by_relation(is_held_out) + 1
        )
        self._mirror_keys, first_rows = np.unique(mirror_keys[is_absent], return_index=True)
        self.absent_mirrors = mirrors[is_absent][first_rows]
        self._mirror_absent_rates = self._absent_rates[relations[is_absent][first_rows]]

    def estimate_probabilities(self, triples: Int32Array, missing_fraction: float) -> Float64Array:
        """Return a value for each of `triples` that `clip_estimates` turns into its probability.

        The values order even the most probable triples. A known fact has infinity, and a known
        negative has 0.
        """
        missing_odds = missing_fraction / (1 - missing_fraction)
        keys = self._graph.pack_triples(triples)
        is_new = ~isin_sorted(keys, self._fact_keys)
        estimates = missing_odds * self._facts_per_held_out[triples[:, RELATION]]
        estimates[is_new] *= self._compute_odds(triples[is_new])

        # Of a relation's missing facts, this fraction are the absent mirrors of known ones.
        mirror_fractions = np.minimum(self._absent_rates / missing_odds, 1 - missing_fraction)
        factors = np.where(self._has_mirror, (1 - mirror_fractions) / self._unseen_rates, 1)
        estimates *= factors[triples[:, RELATION]]

        is_mirror = isin_sorted(keys, self._mirror_keys)
        absent_rates = self._mirror_absent_rates[
            np.searchsorted(self._mirror_keys, keys[is_mirror])
        ]
        estimates[is_mirror] = np.minimum(missing_fraction / absent_rates, _MAX_PROBABILITY)
        estimates[isin_sorted(keys, self._negative_keys)] = 0
        estimates[~is_new] = np.inf
        return estimates

    def _compute_odds(self, triples: Int32Array) -> Float64Array:
        """Compute the held-out odds. A triple and its mirror share the mean of theirs."""
        rows = self._has_mirror[triples[:, RELATION]]
        mirrors = mirror_triples(triples[rows], self._mirror_ids)
        odds = np.exp(self._compute_log_odds(np.concatenate([triples, mirrors])))
        odds, mirror_odds = np.split(odds, [len(triples)])
        odds[rows] = (odds[rows] + mirror_odds) / 2
        return odds


def clip_estimates(estimates: Float64Array) -> Float64Array:
    """Convert the `estimates` of `ProbabilityModel` to probabilities."""
    return np.where(np.isinf(estimates), 1, np.minimum(estimates, _MAX_PROBABILITY))
