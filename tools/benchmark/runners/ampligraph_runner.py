"""AmpliGraph's benchmark tasks, each in the fastest configuration that we found."""

import itertools
from importlib.metadata import version

import numpy as np
import pandas as pd
import protocol
import tensorflow as tf
from ampligraph.latent_features import ScoringBasedEmbeddingModel, loss_functions
from protocol import Job, Result, Timer

VERSION = f"AmpliGraph {version('ampligraph')}, TensorFlow {tf.__version__}"
SCORERS = {"transe": "TransE", "distmult": "DistMult", "complex": "ComplEx"}  # TransE uses L1.

# Each batch has a high fixed cost, in pandas, but also builds a batch × entities × dim tensor.
RANK_BATCH_SIZE = 128
# The untimed validation after training must not set the process's peak memory.
VALIDATION_BATCH_SIZE = 4
# On UMLS, ten negatives approach the MRR of a full softmax at a fraction of its cost.
SMALL_NEGATIVE_COUNT = 10


class Graph:
    """The three splits, without the held-out triples that AmpliGraph would drop as unseen."""

    def __init__(self, job: Job) -> None:
        train, *held_out = (
            pd.read_csv(
                job.get_split_path(split), sep="\t", header=None, dtype=str, na_filter=False
            )
            for split in protocol.SPLITS
        )
        entities = pd.concat([train[0], train[2]]).unique()
        self.valid, self.test = (
            split[split[0].isin(entities) & split[2].isin(entities)].to_numpy()
            for split in held_out
        )
        # AmpliGraph takes its batches in the order given.
        self.train = train.sample(frac=1, random_state=0).to_numpy()


def train_margin_model(
    job: Job, graph: Graph, learning_rate: float, epochs: int
) -> tuple[ScoringBasedEmbeddingModel, list[float]]:
    """Train with the thesis recipe, and return the model with the time of each epoch."""
    model = ScoringBasedEmbeddingModel(protocol.NEGATIVE_COUNT, job.dim, SCORERS[job.scorer])
    # The legacy optimizers are the ones that AmpliGraph runs.
    model.compile(
        tf.keras.optimizers.legacy.SGD(learning_rate),
        loss_functions.get("pairwise", {"margin": protocol.MARGIN}),
    )
    timer = Timer()
    model.fit(
        graph.train,
        batch_size=len(graph.train) // protocol.BATCHES_PER_EPOCH,
        epochs=epochs,
        verbose=False,
        callbacks=[
            tf.keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: timer.record_interval())
        ],
    )
    return model, timer.intervals


def compute_filtered_ranks(
    model: ScoringBasedEmbeddingModel,
    graph: Graph,
    triples: np.ndarray,
    batch_size: int,
    callback: tf.keras.callbacks.Callback | None = None,
) -> np.ndarray:
    # AmpliGraph truncates scores to 3 decimals and ranks ties last, so tiny scores give a low MRR.
    # Every batch queries each filter separately, so one filter is faster than three.
    known = {"all": np.concatenate([graph.train, graph.valid, graph.test])}
    return model.evaluate(triples, batch_size, verbose=False, use_filter=known, callbacks=callback)


def time_margin_epochs(job: Job) -> Result:
    graph = Graph(job)
    model, epoch_seconds = train_margin_model(
        job, graph, protocol.SGD_LEARNING_RATE, 1 + job.repeat_count
    )
    ranks = compute_filtered_ranks(
        model, graph, graph.valid[: job.sample_size], VALIDATION_BATCH_SIZE
    )
    note = f"{model.scoring_type}, unfiltered negatives, no regularizer, entities not normalized"
    return Result(epoch_seconds[1:], float(np.mean(1 / ranks)), note, VERSION)


def time_ranking(job: Job) -> Result:
    graph = Graph(job)
    # Only a fitted model can rank. A learning rate of 0 leaves its weights untrained.
    model, _ = train_margin_model(job, graph, learning_rate=0.0, epochs=1)
    batch_count = max(1, min(job.sample_size, len(graph.test)) // RANK_BATCH_SIZE)
    sample = graph.test[: batch_count * RANK_BATCH_SIZE]
    # Each call indexes the filter and traces again, so all repeats share one call. An extra first
    # batch absorbs that setup time.
    triples = np.concatenate(
        [sample[:RANK_BATCH_SIZE], *itertools.repeat(sample, job.repeat_count)]
    )
    timer = Timer()
    callback = tf.keras.callbacks.LambdaCallback(
        on_test_batch_end=lambda *_: timer.record_interval()
    )
    compute_filtered_ranks(model, graph, triples, RANK_BATCH_SIZE, callback)
    setup_seconds, *batch_seconds = timer.intervals
    sample_seconds = np.reshape(batch_seconds, (job.repeat_count, batch_count)).sum(axis=1).tolist()
    seconds = protocol.extrapolate_to_split(
        setup_seconds, sample_seconds, len(sample), len(graph.test)
    )
    note = (
        f"{model.scoring_type}, filtered only, batch {RANK_BATCH_SIZE},"
        f" scaled from {len(sample):,} triples"
    )
    return Result(seconds, None, note, VERSION)


def train_and_evaluate(job: Job) -> Result:
    graph = Graph(job)
    model = ScoringBasedEmbeddingModel(SMALL_NEGATIVE_COUNT, job.dim // 2, SCORERS[job.scorer])
    model.compile(
        # The published recipes assume that the accumulator starts at 0, not at Keras's 0.1.
        tf.keras.optimizers.legacy.Adagrad(
            protocol.ADAGRAD_LEARNING_RATE, initial_accumulator_value=0.0
        ),
        "multiclass_nll",
        tf.keras.initializers.RandomNormal(stddev=protocol.INITIAL_SCALE, seed=0),
    )
    model.fit(graph.train, protocol.SMALL_BATCH_SIZE, job.epochs, verbose=False)
    ranks = compute_filtered_ranks(model, graph, graph.test, protocol.SMALL_BATCH_SIZE)
    note = (
        f"ComplEx, cross-entropy over {SMALL_NEGATIVE_COUNT} sampled heads or tails,"
        " as it has neither a softmax over all entities nor inverse triples"
    )
    return Result([], float(np.mean(1 / ranks)), note, VERSION)


if __name__ == "__main__":
    protocol.retain_freed_memory()
    protocol.run_job(
        {"margin_epoch": time_margin_epochs, "rank": time_ranking, "small": train_and_evaluate}
    )
