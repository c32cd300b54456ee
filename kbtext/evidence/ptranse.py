"""The source `ptranse`: the path score of PTransE (Lin et al. 2015)."""

import numpy as np
from scipy import sparse

from kbtext.evidence.context import EvidenceContext
from kbtext.evidence.path_features import PathFeatures
from kbtext.evidence.path_signals import Aggregator, build_path_signals
from kbtext.evidence.signals import Signal
from kbtext.relation_paths.directed_ids import count_directed_ids
from kbtext.relation_paths.paths import PADDING_ID
from kbtext.utils.arrays import Float64Array


def compute_ptranse_signals(context: EvidenceContext) -> dict[str, Signal]:
    """Sum path probability × rule confidence × the composed path's similarity to the relation."""
    composer = context.composer
    assert composer is not None

    def compute_weights(features: PathFeatures) -> tuple[Float64Array, float]:
        return features.smoothed_confidences * composer.compute_rule_similarities(features.rules), 0

    def sum_paths(
        matrix: sparse.csr_array, weights: Float64Array, _: float
    ) -> tuple[Float64Array, sparse.csr_array]:
        contributions = matrix * weights
        return np.sqrt(contributions.sum(axis=1)), contributions

    heads, bodies = context.mine_rules(1, 2)
    # Textual relations have no row in the relation table, so they cannot be composed.
    kb_id_count = count_directed_ids(len(context.graph.relations))
    rows = bodies.max(axis=1, initial=PADDING_ID) < kb_id_count
    return build_path_signals(
        context.adjacency,
        heads[rows],
        bodies[rows],
        {"ptranse": Aggregator(compute_weights, sum_paths)},
        as_probabilities=True,
    )
