"""The settings of a run that names neither a scorer nor a recipe. They depend on the data."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from kbtext.config import Settings
from kbtext.registry import SCORERS

if TYPE_CHECKING:
    from kbtext.data.training_data import TrainingData

DEFAULT_SCORER = "complex"
DISTANCE_SCORER = "modele-x"

# Settings that have no effect on the default scorer, or that its defaults do not suit.
_DISTANCE_SETTINGS = {"distance", "reverse_sign", "unit_entities", "init_head", "loss", "margin"}
_BATCH_SIZE = 512
_MIN_STEP_COUNT = 500
_MAX_SAMPLED_TRIPLES = 3_000_000  # Over all epochs, as long as that leaves the minimum of epochs.
_MIN_EPOCH_COUNT, _MAX_EPOCH_COUNT = 10, 24
_SPARSE_TRIPLES_PER_ENTITY = 4
_MIN_REDUNDANT_FRACTION = 0.5
_MIN_EXPECTED_LINK_COUNT = 100  # In valid. A lower count is too noisy.
_MAX_SHIFTED_LINK_RATIO = 0.25  # Of the observed count to that one.
_MEDIUM_TRIPLE_COUNT = 200_000  # Above it, fewer negatives make an epoch faster.
# Above these sizes, a smaller dim bounds the memory, and cheaper evidence bounds the time.
_LARGE_ENTITY_COUNT, _LARGE_TRIPLE_COUNT, _LARGE_RELATION_COUNT = 100_000, 3_000_000, 3000


def choose_scorer(overrides: Mapping[str, Any]) -> str:
    """Choose the default scorer, unless `overrides` make sense only for a distance model."""
    has_odd_dim = str(overrides.get("dim", 0)).strip()[-1:] in set("13579")
    defaults = Settings().model_dump() | dict(SCORERS[DEFAULT_SCORER].defaults)
    has_distance_setting = any(
        str(overrides[name]).lower() != str(defaults[name]).lower()
        for name in _DISTANCE_SETTINGS & {*overrides}
    )
    return DISTANCE_SCORER if has_odd_dim or has_distance_setting else DEFAULT_SCORER


def choose_pipeline_settings(data: TrainingData) -> dict[str, Any]:
    """Choose the stages that follow the embeddings for `data`."""
    graph = data.graph
    sources = ["nodes", "links"]
    if len(graph.train) <= _LARGE_TRIPLE_COUNT and len(graph.relations) <= _LARGE_RELATION_COUNT:
        sources += ["peers", "paths", "rules"]
    if data.text is not None:
        sources.append("text")
    return {"evidence": "+".join(sources), "rerank": True, "refit": not data.is_presplit}


def enable_description_stages(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    """Add the stages that read descriptions to any `settings`, unless `overrides` decide them."""
    values = {"evidence": "+".join([*settings.sources, "mentions"]), "rerank": True}
    changes = {name: value for name, value in values.items() if name not in overrides}
    return Settings.model_validate(settings.model_dump() | changes)


def choose_training_settings(data: TrainingData) -> dict[str, Any]:
    """Choose the size, the regularization and the schedule of the default scorer for `data`."""
    triple_count, entity_count = len(data.graph.train), data.graph.trained_entity_count
    is_sparse = triple_count < _SPARSE_TRIPLES_PER_ENTITY * entity_count
    epoch_count = min(max(_MAX_SAMPLED_TRIPLES // triple_count, _MIN_EPOCH_COUNT), _MAX_EPOCH_COUNT)
    batch_count = max(20, triple_count // _BATCH_SIZE)
    epoch_count = max(epoch_count, _MIN_STEP_COUNT // batch_count)
    return {
        "dim": 400 if entity_count <= _LARGE_ENTITY_COUNT else 200,
        "n3": 0.1 if is_sparse else _choose_n3(data),
        "relation_weight": 0.05 if is_sparse else 0.125,
        "negatives": 1024 if triple_count <= _MEDIUM_TRIPLE_COUNT else 512,
        "frequent_share": 0.1 if is_sparse else 0.5,
        "batch_size": _BATCH_SIZE,
        "epochs": epoch_count,
        "validate_every": -(-epoch_count // 4),
        "average_weights": True,
    }


def _choose_n3(data: TrainingData) -> float:
    """Choose the penalty of a dense graph by how far memorizing entity pairs helps."""
    import numpy as np  # Slow to import, and invalid settings are reported without it.

    from kbtext.utils.arrays import isin_sorted, pack_pairs

    train_keys, valid_keys = (
        pack_pairs(*np.sort(triples[:, ::2], axis=1).T)
        for triples in (data.graph.train, data.graph.valid)
    )
    train_keys, counts = np.unique(train_keys, return_counts=True)
    shared_fraction = counts[counts > 1].sum() / counts.sum()
    # A split of kbtext's own also has few linked pairs, but only because it groups mirrors.
    if data.is_presplit:
        expected_count = shared_fraction * len(valid_keys)
        linked_count = isin_sorted(valid_keys, train_keys).sum()
        if (
            expected_count >= _MIN_EXPECTED_LINK_COUNT
            and linked_count < _MAX_SHIFTED_LINK_RATIO * expected_count
        ):
            return 0.04
    return 0.004 if shared_fraction >= _MIN_REDUNDANT_FRACTION else 0.007
