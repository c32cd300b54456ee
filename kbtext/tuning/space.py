"""The search space. Each range contains the setting's initial value."""

from collections.abc import Collection

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from kbtext.config import Settings

SearchSpace = dict[str, BaseDistribution]


def build_search_space(settings: Settings, fixed_names: Collection[str]) -> SearchSpace:
    """Return ranges around those `settings` that affect this model, except `fixed_names`."""
    space: SearchSpace = {
        "learning_rate": _create_log_range(settings.learning_rate, factor=5),
        "init_scale": _create_log_range(settings.init_scale, factor=10),
        "dropout": FloatDistribution(0, max(0.5, settings.dropout)),
    }
    if not (settings.entity_vectors or settings.name_vectors):
        half_dim = 2 * max(1, settings.dim // 4)  # Even, as complex-valued scorers require.
        space["dim"] = CategoricalDistribution(sorted({half_dim, settings.dim, 2 * settings.dim}))
    if settings.loss_spec.uses_margin:
        space["margin"] = _create_log_range(settings.margin, factor=5)
    elif settings.unit_entities:  # Otherwise the norms of the vectors can learn the scale.
        space["logit_scale"] = _create_log_range(settings.logit_scale, factor=3)
    if settings.shared_negatives:
        space["frequent_share"] = FloatDistribution(0, max(0.9, settings.frequent_share))
    for name in ("n3", "relation_l2", "text_weight"):
        if weight := getattr(settings, name):
            space[name] = _create_log_range(weight, factor=10)
    if settings.text_weight:
        space["text_mix"] = FloatDistribution(0, 1)
    return {name: distribution for name, distribution in space.items() if name not in fixed_names}


def _create_log_range(center: float, *, factor: float) -> FloatDistribution:
    return FloatDistribution(center / factor, center * factor, log=True)
