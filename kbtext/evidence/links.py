"""The sources `links` and `model-n`: the other relations that directly connect an entity pair."""

from kbtext.evidence.context import EvidenceContext
from kbtext.evidence.path_signals import build_path_signals
from kbtext.evidence.paths import REGRESSION
from kbtext.evidence.signals import Signal
from kbtext.relation_paths.directed_ids import is_inverse


def compute_link_signals(context: EvidenceContext) -> dict[str, Signal]:
    """Regress each relation on the relations that connect a pair in either direction."""
    return context.compute_path_signals({"links": REGRESSION}, lengths=[1])


def compute_model_n_signals(context: EvidenceContext) -> dict[str, Signal]:
    """Regress on the relations from head to tail only: model N of Riedel et al. (2013)."""
    heads, bodies = context.mine_rules(1)
    is_forward = ~is_inverse(bodies[:, 0])
    aggregators = {"model-n": REGRESSION}
    return build_path_signals(context.adjacency, heads[is_forward], bodies[is_forward], aggregators)
