"""Rejects a model that cannot fit in memory, before any of it is allocated."""

from kbtext.config import Settings
from kbtext.data.graph import Graph
from kbtext.errors import InvalidArgumentError
from kbtext.scorers import ScorerOptions, build_scorer
from kbtext.training.devices import get_gpu_memory
from kbtext.utils.memory import get_available_memory

_BYTES_PER_FLOAT = 4


def check_memory(settings: Settings, graph: Graph) -> None:
    """Raise `InvalidArgumentError` if training on `graph` needs more memory than is available.

    The estimate is a lower bound, so no model that would fit is rejected.
    """
    scorer = build_scorer(settings.select(ScorerOptions))
    entity_size, relation_size = scorer.entity_size, scorer.relation_size
    row_count = len(graph.entities) // settings.shards
    weight_count = row_count * entity_size + len(graph.relations) * relation_size
    # The device has the weights and Adagrad's accumulators, and the host the best and the average.
    device_floats = weight_count * (1 + (settings.optimizer == "adagrad"))
    host_floats = weight_count * (1 + settings.average_weights)

    if settings.shared_negatives:
        negative_floats = min(settings.negatives, graph.count_trained("tail"))
    else:
        negative_floats = settings.negatives * entity_size
    negative_floats += settings.near_negatives * entity_size
    triple_floats = negative_floats + entity_size + relation_size // settings.block_size
    step_floats = 2 * settings.count_triples_per_batch(len(graph.train)) * triple_floats

    def check_limit(name: str, available_bytes: int, table_floats: int, step_floats: int) -> None:
        required_bytes = _BYTES_PER_FLOAT * (table_floats + step_floats)
        if required_bytes > available_bytes:
            step_flags = "--batch_size, --negatives or --near_negatives"
            table_flags = f"--dim (now {settings.dim}), or use --shards"
            raise InvalidArgumentError(
                f"this model needs at least {required_bytes / 1e9:,.1f} GB of {name}, and "
                f"{available_bytes / 1e9:,.1f} GB is available: lower "
                + (table_flags if table_floats > step_floats else step_flags)
            )

    if gpu_bytes := get_gpu_memory():
        check_limit("GPU memory", gpu_bytes, device_floats, step_floats // settings.devices)
        step_floats = 0
    # With a GPU, the host still copies the device's state for each checkpoint.
    check_limit("memory", get_available_memory(), device_floats + host_floats, step_floats)
