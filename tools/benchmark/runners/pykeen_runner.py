"""PyKEEN's benchmark tasks, each in the fastest configuration that we found."""

import gc
import sys
from contextlib import suppress
from importlib.metadata import version
from statistics import median
from typing import Any

import protocol
import torch
from protocol import Job, Result, Timer
from pykeen import models
from pykeen.evaluation import LCWAEvaluationLoop, RankBasedEvaluator
from pykeen.losses import CrossEntropyLoss, MarginRankingLoss
from pykeen.models import ERModel
from pykeen.predict import predict_target
from pykeen.regularizers import PowerSumRegularizer
from pykeen.training import LCWATrainingLoop, SLCWATrainingLoop, TrainingCallback, TrainingLoop
from pykeen.triples import TriplesFactory
from torch.utils.data import DataLoader, SubsetRandomSampler

VERSION = f"PyKEEN {version('pykeen')}, PyTorch {version('torch')}"

# Only ComplEx ranks with a matrix product. The others build a batch × entities × dim tensor, so
# larger batches take more memory and are no faster.
RANK_BATCH_SIZE = 2
COMPLEX_RANK_BATCH_SIZE = 64

ADAGRAD_OPTIONS = {
    "optimizer": "adagrad",
    "optimizer_kwargs": {"lr": protocol.ADAGRAD_LEARNING_RATE},
}

TIMED_STEP_COUNT = 10

CONVERGE_BATCH_SIZE = 512
BATCHES_PER_VALIDATION = 266  # A quarter of an epoch on FB15k-237.
# Ranking all of valid is slow, so it is skipped until a sample's MRR is this close to the target.
SAMPLE_MRR_TOLERANCE = 0.015


class Graph:
    """The three splits. PyKEEN drops held-out triples with an entity that train lacks."""

    def __init__(self, job: Job, with_inverses: bool = False) -> None:
        self.train = TriplesFactory.from_path(
            job.get_split_path("train"), create_inverse_triples=with_inverses
        )
        self.valid, self.test = (
            TriplesFactory.from_path(
                job.get_split_path(split),
                entity_to_id=self.train.entity_to_id,
                relation_to_id=self.train.relation_to_id,
            ).mapped_triples
            for split in ("valid", "test")
        )
        self.known = [self.train.mapped_triples, self.valid, self.test]


def build_margin_model(job: Job, graph: Graph) -> ERModel:
    """Build PyKEEN's model for the scorer, with no regularizer."""
    norm, unregularized = {"scoring_fct_norm": int(job.distance[1])}, {"regularizer": None}
    model, options = {
        "modele-x": (models.PairRE, {}),
        "transe": (models.TransE, {}),
        "distmult": (models.DistMult, unregularized),
        "complex": (models.ComplEx, unregularized),
        "rotate": (models.RotatE, {}),
        "transh": (models.TransH, norm),
        "unstructured": (models.UM, norm),
        "bilinear": (models.RESCAL, unregularized),
        "transr": (models.TransR, norm | {"relation_dim": job.dim}),
        "structured-embedding": (models.SE, norm),
        "ntn": (models.NTN, {"num_slices": 4}),
    }[job.scorer]
    return model(
        triples_factory=graph.train,
        embedding_dim=job.dim // 2 if job.scorer in ("complex", "rotate") else job.dim,
        loss=MarginRankingLoss(margin=protocol.MARGIN, reduction="sum"),
        random_seed=0,
        **options,
    )


def build_softmax_model(job: Job, graph: Graph, n3_weight: float) -> ERModel:
    """Build ComplEx with the N3 penalty. PyKEEN's ComplEx class cannot set the initial scale."""

    def build_embedding_options(weight: float) -> dict[str, Any]:
        return {
            "shape": job.dim // 2,
            "dtype": torch.cfloat,
            "initializer": "normal",
            "initializer_kwargs": {"std": protocol.INITIAL_SCALE},
            # `apply_only_once` penalizes the batch's rows, and avoids a pass over the whole table.
            "regularizer": PowerSumRegularizer(weight=weight, p=3, apply_only_once=True),
        }

    return ERModel(
        triples_factory=graph.train,
        interaction=job.scorer,
        # The penalty sees only heads, which include the tails of the inverse triples.
        entity_representations_kwargs=build_embedding_options(2 * n3_weight),
        relation_representations_kwargs=build_embedding_options(n3_weight),
        loss=CrossEntropyLoss(),
        random_seed=0,
    )


def train_model(
    loop_class: type[TrainingLoop],
    model: ERModel,
    graph: Graph,
    *,
    epochs: int,
    batch_size: int,
    callback: TrainingCallback | None = None,
    **options: Any,
) -> None:
    # The memory search runs trial batches, which help only on a GPU.
    loop = loop_class(
        model=model, triples_factory=graph.train, automatic_memory_optimization=False, **options
    )
    # PyKEEN collects garbage after every epoch. Frozen objects are not scanned.
    gc.freeze()
    loop.train(
        graph.train,
        num_epochs=epochs,
        batch_size=batch_size,
        callbacks=callback,
        use_tqdm=False,
        pin_memory=False,
    )


def create_mrr_evaluator() -> RankBasedEvaluator:
    return RankBasedEvaluator(metrics=["mrr"], add_defaults=False)


def compute_filtered_mrr(
    model: ERModel, graph: Graph, triples: torch.Tensor, batch_size: int
) -> float:
    metrics = create_mrr_evaluator().evaluate(
        model, triples, batch_size, additional_filter_triples=graph.known, use_tqdm=False
    )
    return metrics.get_metric("both.realistic.mrr")


class EpochTimer(TrainingCallback):
    def __init__(self) -> None:
        super().__init__()
        self.timer = Timer()

    def post_epoch(self, epoch: int, epoch_loss: float, **kwargs: Any) -> None:
        self.timer.record_interval()


def train_with_margin_loss(job: Job, callback: TrainingCallback) -> tuple[ERModel, Graph]:
    protocol.retain_freed_memory()
    graph = Graph(job)
    model = build_margin_model(job, graph)
    with suppress(StopTrainingError):
        train_model(
            SLCWATrainingLoop,
            model,
            graph,
            epochs=1 + job.repeat_count,
            batch_size=graph.train.num_triples // protocol.BATCHES_PER_EPOCH,
            callback=callback,
            optimizer="sgd",
            optimizer_kwargs={"lr": protocol.SGD_LEARNING_RATE},
            negative_sampler_kwargs={"num_negs_per_pos": protocol.NEGATIVE_COUNT},
        )
    return model, graph


def time_margin_epochs(job: Job) -> Result:
    model, graph = train_with_margin_loss(job, callback := EpochTimer())
    mrr = compute_filtered_mrr(model, graph, graph.valid[: job.sample_size], RANK_BATCH_SIZE)
    note = f"{type(model).__name__}, unfiltered negatives, no regularizer"
    return Result(callback.timer.intervals[1:], mrr, note, VERSION)


class StepTimer(EpochTimer):
    def post_batch(self, epoch: int, batch: Any, **kwargs: Any) -> None:
        self.timer.record_interval()
        if len(self.timer.intervals) > TIMED_STEP_COUNT:
            raise StopTrainingError


def time_margin_steps(job: Job) -> Result:
    model, _ = train_with_margin_loss(job, callback := StepTimer())
    note = (
        f"{type(model).__name__}, unfiltered negatives, from the median of {TIMED_STEP_COUNT} steps"
    )
    return Result(
        [median(callback.timer.intervals[1:]) * protocol.BATCHES_PER_EPOCH], None, note, VERSION
    )


def time_queries(job: Job) -> Result:
    protocol.retain_freed_memory()
    graph = Graph(job)
    model = build_margin_model(job, graph)
    queries = protocol.sample_queries(graph.train.label_triples(graph.test).tolist(), job)
    seconds = protocol.time_median_call(
        lambda query: predict_target(model, triples_factory=graph.train, **query), queries
    )
    note = f"{type(model).__name__}, `predict_target` with labels: all answers, no probabilities"
    return Result([seconds], None, note, VERSION)


def time_ranking(job: Job) -> Result:
    # Retaining freed memory would fragment the heap here, and make ranking three times slower.
    graph = Graph(job)
    model = build_margin_model(job, graph)
    sample = graph.train.clone_and_exchange_triples(graph.test[: job.sample_size])
    timer = Timer()
    # This loop indexes the known triples once. `Evaluator.evaluate` scans them for every batch,
    # which is faster on a sample but slower on a whole split.
    loop = LCWAEvaluationLoop(
        sample, create_mrr_evaluator(), model=model, additional_filter_triples=graph.known
    )
    timer.record_interval()
    setup_seconds, seconds_by_batch_size = timer.intervals.pop(), {}
    for batch_size in job.rank_batch_sizes:
        for _ in range(job.repeat_count):
            loop.evaluate(batch_size, use_tqdm=False, pin_memory=False)
            timer.record_interval()
        seconds_by_batch_size[batch_size] = timer.intervals[-job.repeat_count :]
    batch_size, sample_seconds = min(
        seconds_by_batch_size.items(), key=lambda entry: median(entry[1])
    )
    seconds = protocol.extrapolate_to_split(
        setup_seconds, sample_seconds, sample.num_triples, len(graph.test)
    )
    note = (
        f"{type(model).__name__}, LCWAEvaluationLoop, filtered only, batch {batch_size},"
        f" scaled from {sample.num_triples:,} triples"
    )
    return Result(seconds, None, note, VERSION)


class PerTripleTrainingLoop(LCWATrainingLoop):
    """Visits each query once for each of its answers, as ComplEx-N3's recipe does.

    PyKEEN's loop visits it once, and its MRR plateaus below the target. PyKEEN's per-triple loop
    (`SymmetricLCWATrainingLoop`) also scores heads, for which ComplEx has no matrix product.
    """

    def _create_training_data_loader(self, *args: Any, **kwargs: Any) -> DataLoader:
        base_loader = super()._create_training_data_loader(*args, **kwargs)
        queries = base_loader.dataset.compressed.tocoo().row.tolist()
        return DataLoader(
            base_loader.dataset, base_loader.batch_size, sampler=SubsetRandomSampler(queries)
        )


class StopTrainingError(Exception):
    """Ends training within an epoch, which PyKEEN's stoppers cannot."""


class ConvergenceMonitor(TrainingCallback):
    """Times training, excluding validation, until `job.target_mrr` or `job.timeout_seconds`."""

    def __init__(self, job: Job, graph: Graph) -> None:
        super().__init__()
        self.job, self.graph = job, graph
        self.mrr = 0.0
        self.timer = Timer()

    def post_batch(self, epoch: int, batch: Any, **kwargs: Any) -> None:
        self.timer.record_interval()
        timed_out = sum(self.timer.intervals) >= self.job.timeout_seconds
        if timed_out or len(self.timer.intervals) % BATCHES_PER_VALIDATION == 0:
            for triples in (self.graph.valid[::6], self.graph.valid):
                self.mrr = compute_filtered_mrr(
                    self.model, self.graph, triples, COMPLEX_RANK_BATCH_SIZE
                )
                if self.mrr < self.job.target_mrr - SAMPLE_MRR_TOLERANCE:
                    break
            if timed_out or self.mrr >= self.job.target_mrr:
                raise StopTrainingError
            self.model.train()
            self.timer.restart_interval()


def time_convergence(job: Job) -> Result:
    protocol.retain_freed_memory()
    graph = Graph(job, with_inverses=True)
    model = build_softmax_model(job, graph, n3_weight=0.05)
    monitor = ConvergenceMonitor(job, graph)
    with suppress(StopTrainingError):
        train_model(
            PerTripleTrainingLoop,
            model,
            graph,
            epochs=sys.maxsize,
            batch_size=CONVERGE_BATCH_SIZE,
            callback=monitor,
            **ADAGRAD_OPTIONS,
        )
    note = (
        f"ComplEx-N3, {job.dim} reals, inverse triples, cross-entropy over all entities for each"
        f" triple, Adagrad {protocol.ADAGRAD_LEARNING_RATE}, batch {CONVERGE_BATCH_SIZE}"
    )
    timed_out = monitor.mrr < job.target_mrr
    return Result([sum(monitor.timer.intervals)], monitor.mrr, note, VERSION, timed_out)


def train_and_evaluate(job: Job) -> Result:
    protocol.retain_freed_memory()
    graph = Graph(job, with_inverses=True)
    model = build_softmax_model(job, graph, n3_weight=0.01)
    train_model(
        LCWATrainingLoop,
        model,
        graph,
        epochs=job.epochs,
        batch_size=protocol.SMALL_BATCH_SIZE,
        **ADAGRAD_OPTIONS,
    )
    mrr = compute_filtered_mrr(model, graph, graph.test, COMPLEX_RANK_BATCH_SIZE)
    note = "ComplEx-N3, inverse triples, cross-entropy over all entities for each distinct query"
    return Result([], mrr, note, VERSION)


if __name__ == "__main__":
    protocol.run_job(
        {
            "margin_epoch": time_margin_epochs,
            "margin_steps": time_margin_steps,
            "rank": time_ranking,
            "query": time_queries,
            "converge": time_convergence,
            "small": train_and_evaluate,
        }
    )
