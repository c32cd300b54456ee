"""The settings that the embedding tables need."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TableOptions:
    """How a table is initialized and updated. Each field is the setting of the same name."""

    seed: int
    init_scale: float
    optimizer: str
    learning_rate: float
    init_identity: bool = False
    init_head: float = 0.0
    tanh_entities: bool = False
    unit_entities: bool = False
