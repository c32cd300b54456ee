"""Builds a model and its callbacks, and trains it."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path

import tensorflow as tf

from kbtext.config import Settings
from kbtext.data.graph import Graph
from kbtext.embeddings.entity_shard import EntityShard
from kbtext.embeddings.options import TableOptions
from kbtext.embeddings.representation import Embeddings
from kbtext.errors import InvalidArgumentError, KbtextError
from kbtext.ops.gradient_registry import release_custom_gradients
from kbtext.scorers import ScorerOptions, build_scorer
from kbtext.storage.checkpoint import Checkpoint, Epoch, ModelState, Weights, get_stop_reason
from kbtext.text.corpus import Corpus
from kbtext.training.callbacks import (
    Checkpointing,
    DivergenceCheck,
    EarlyStopping,
    HistoryRecorder,
    ModelSnapshot,
    ProgressReporter,
    Validation,
    WeightAveraging,
)
from kbtext.training.initial_weights import InitialWeights
from kbtext.training.loop import run_epochs
from kbtext.training.model import JointModel
from kbtext.training.shards import ShardGroup
from kbtext.training.state import TrainingState
from kbtext.training.tensorboard_logger import TensorBoardLogger
from kbtext.utils.arrays import Int32Array, SparseRows
from kbtext.utils.cluster import is_worker
from kbtext.utils.progress import ProgressCallback

_CONNECTION_ERRORS = tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError


def train_model(
    graph: Graph,
    corpus: Corpus | None,
    settings: Settings,
    initial_weights: InitialWeights,
    *,
    strategy: tf.distribute.Strategy,
    shard_group: ShardGroup | None = None,
    known_negatives: Int32Array | None = None,
    checkpoint: Checkpoint | None = None,
    on_checkpoint: Callable[[Checkpoint], None] | None = None,
    tensorboard_directory: Path | None = None,
    progress: ProgressCallback | None = None,
    on_check: Callable[[Epoch], None] | None = None,
) -> Checkpoint:
    """Train a `JointModel` until `settings.epochs` or early stopping. No argument is modified.

    An exception from `on_checkpoint`, `progress` or `on_check` ends training, and propagates.

    Args:
        graph: The triples to train and validate on.
        corpus: The textual triples, if there are any.
        settings: Settings with the data defaults resolved.
        initial_weights: The rows that are not initialized at random.
        strategy: The devices to train on, from `create_strategy`.
        shard_group: The workers that split the entity table, if it is split. The checkpoints that
            this function produces then refer to their files.
        known_negatives: The triples of train that are known to be false.
        checkpoint: The state to resume from.
        on_checkpoint: Receives a checkpoint after each validation.
        tensorboard_directory: Where to write TensorBoard's logs, or None to write none.
        progress: Called at least once an epoch, and once for every `STEPS_PER_CALL` steps.
        on_check: Receives each validated epoch, after `on_checkpoint`.

    Returns:
        The last checkpoint. It is `checkpoint` itself if that had already finished training.

    Raises:
        DivergedError: If the loss or a validation score is not finite.
        InvalidArgumentError: If a step does not fit in memory, or a term has no examples.
    """
    if checkpoint and get_stop_reason(checkpoint.history, settings):
        return checkpoint
    shard, rows = None, slice(None)
    if shard_group:
        scorer = build_scorer(settings.select(ScorerOptions))
        shard = EntityShard(shard_group.ids, scorer, settings.select(TableOptions))
        rows = slice(shard.ids.start, shard.ids.stop)
    with strategy.scope():
        model = JointModel(graph, corpus, settings, initial_weights, known_negatives, shard)
    if checkpoint:
        checkpoint = checkpoint.map_entity_tables(lambda _, table: table[rows])
        embeddings = Embeddings.from_weights(checkpoint.last_weights)
        embeddings.check_sizes(model.scorer.entity_size, model.scorer.relation_size)
        state = TrainingState.from_checkpoint(checkpoint, settings)
        model.set_state(state.snapshot)
        del checkpoint, embeddings  # They may be the only references to large arrays.
    else:
        state = TrainingState(settings)
        _apply_warm_start(model, initial_weights)

    sharded_checkpoint = None

    def report_checkpoint(latest: Checkpoint) -> None:
        nonlocal sharded_checkpoint
        if shard_group:
            latest = sharded_checkpoint = shard_group.write_shards(latest)
        if on_checkpoint:
            on_checkpoint(latest)
        if on_check:
            on_check(latest.history[-1])

    with ExitStack() as exit_stack:
        exit_stack.enter_context(release_custom_gradients())
        logger = None
        if tensorboard_directory:
            logger = TensorBoardLogger(state, tensorboard_directory)
            exit_stack.enter_context(closing(logger))
        callbacks = [
            DivergenceCheck(state),
            ProgressReporter(state, progress) if progress else None,
            HistoryRecorder(state),
            ModelSnapshot(state),
            WeightAveraging(state) if settings.average_weights else None,
            Validation(state, shard_group),
            logger,
            Checkpointing(state, report_checkpoint),
            EarlyStopping(state),
        ]
        try:
            run_epochs(model, [x for x in callbacks if x], first_epoch=len(state.history))
        except tf.errors.ResourceExhaustedError:
            raise InvalidArgumentError(
                f"a step does not fit in memory: lower --batch_size (now {settings.batch_size}), "
                f"--negatives (now {settings.negatives}) or --dim (now {settings.dim})"
            ) from None
        except _CONNECTION_ERRORS:
            if not is_worker():
                raise
            raise KbtextError(
                f"another worker failed during epoch {len(state.history) + 1}. Restart all of them "
                "with --resume, to continue from the last checkpoint"
            ) from None
    return sharded_checkpoint or state.create_checkpoint()


def _apply_warm_start(model: JointModel, initial_weights: InitialWeights) -> None:
    if initial_weights.weights or initial_weights.accumulators:
        weights, accumulators = model.get_state()
        weights = _replace_rows(weights, initial_weights.weights)
        accumulators = _replace_rows(accumulators, initial_weights.accumulators)
        model.set_state(ModelState(weights, accumulators))


def _replace_rows(arrays: Weights, rows_by_key: Mapping[str, SparseRows]) -> Weights:
    result = dict(arrays)
    for key in arrays.keys() & rows_by_key.keys():
        result[key] = arrays[key].copy()
        result[key][rows_by_key[key].ids] = rows_by_key[key].values
    return result
