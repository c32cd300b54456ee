"""kbtext's benchmark tasks. They train through `kbtext.fit`, as a user would."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import protocol
from protocol import Job, Result, Timer

import kbtext
from kbtext.utils.process import prepare_process

VERSION = f"kbtext {version('kbtext')}, TensorFlow {version('tensorflow')}"


def train_run(job: Job, **overrides: Any) -> kbtext.Run:
    if overrides.get("config") == "thesis":
        overrides.setdefault("distance", job.distance)
    return kbtext.fit(dataset=job.data, scorer=job.scorer, dim=job.dim, **overrides)


def copy_without_caches(run: kbtext.Run, **splits: Any) -> kbtext.Run:
    """Return `run` with nothing compiled or indexed, as `kbtext.load` would, and with `splits`."""
    artifacts = run.artifacts
    if evidence := artifacts.evidence:
        signals = {name: replace(signal, _indexes={}) for name, signal in evidence.signals.items()}
        artifacts = replace(artifacts, evidence=replace(evidence, signals=signals))
    data = replace(run.data, graph=replace(run.graph, **splits))
    return kbtext.Run(run.settings, data, artifacts)


def compute_entity_mrr(run: kbtext.Run, split: str) -> float:
    return run.evaluate(split, only="entities")["entity"]["filtered"]["micro"]["mrr"]


def time_epochs(job: Job, note: str, **overrides: Any) -> Result:
    epochs = 1 + job.repeat_count
    run = train_run(job, epochs=epochs, validate_every=99, valid_sample=1, **overrides)
    # The rest of valid moves to test, where it still filters the ranks.
    sample, remainder = np.split(run.graph.valid, [job.sample_size])
    sampled_run = copy_without_caches(
        run, valid=sample, test=np.vstack([remainder, run.graph.test])
    )
    mrr = compute_entity_mrr(sampled_run, "valid")
    return Result([epoch.seconds for epoch in run.history[1:]], mrr, note, VERSION)


def time_convergence(job: Job) -> Result:
    # As for PyKEEN, these are the best settings that we found for this dataset.
    overrides = {"n3": 0.04, "batch_size": 256, "relation_weight": 0}
    run = train_run(job, epochs=6, validate_every=1, valid_sample=sys.maxsize, **overrides)
    converged_epochs = (epoch for epoch in run.history if epoch.valid["mrr"] >= job.target_mrr)
    final_epoch = next(converged_epochs, run.history[-1])
    seconds = sum(epoch.seconds for epoch in run.history[: final_epoch.number])
    mrr = final_epoch.valid["mrr"]
    flags = " ".join(f"--{name} {value}" for name, value in overrides.items())
    note = f"`--scorer {job.scorer} {flags}`, {final_epoch.number} epochs"
    return Result([seconds], mrr, note, VERSION, timed_out=mrr < job.target_mrr)


def time_evaluation(
    job: Job, note: str, evaluate_run: Callable[[kbtext.Run], object], **overrides: Any
) -> Result:
    if job.text:
        overrides |= {"text": Path(job.text, "text.txt"), "text_weight": 0, "evidence": "text"}
    overrides |= {"epochs": 1, "valid_sample": 1, "init_scale": 0.1, "learning_rate": 0.001}
    run = train_run(job, config="thesis", **overrides)
    timer = Timer()
    for _ in range(job.repeat_count):
        evaluate_run(copy_without_caches(run))
        timer.record_interval()
    return Result(timer.intervals, None, note, VERSION)


def time_steps(job: Job, note: str = "defaults", **overrides: Any) -> Result:
    timer = Timer()
    overrides |= {"text": Path(job.text, "text.txt") if job.text else None, "epochs": 1}
    run = train_run(job, out="run", progress=lambda *_: timer.record_interval(), **overrides)
    step_count = run.settings.count_batches_per_epoch(len(run.graph.train))
    steps_per_interval = step_count / len(timer.intervals)
    note = f"{note}; the median step of an epoch over {len(run.entities):,} entities"
    return Result([median(timer.intervals[1:]) / steps_per_interval], None, note, VERSION)


def time_loading(job: Job) -> Result:
    from kbtext.data.datasets import load_dataset
    from kbtext.data.textual import read_textual_triples

    timer = Timer()
    graph, note = load_dataset(job.data), "from TSV to ids"
    if job.text:
        from kbtext.text.corpus import tokenize_texts
        from kbtext.text.options import TextOptions

        timer.restart_interval()
        text = read_textual_triples(Path(job.text, "text.txt"), graph)
        tokenize_texts(text.paths, kbtext.Settings().select(TextOptions))
        note = "from TSV to token ids, with TensorFlow imported"
    timer.record_interval()
    return Result(timer.intervals, None, note, VERSION)


def time_process(
    job: Job, *arguments: str, expected_output: bytes = b"", repeat_factor: int = 1
) -> Result:
    timer = Timer()
    for _ in range(repeat_factor * job.repeat_count):
        process = subprocess.run([sys.executable, *arguments], capture_output=True)
        timer.record_interval()
        assert expected_output in process.stdout + process.stderr, process.stderr
    return Result(timer.intervals, None, "the whole process", VERSION)


def time_startup(job: Job, *flags: str, expected_output: bytes) -> Result:
    arguments = "-m", "kbtext", "train", *flags
    return time_process(job, *arguments, expected_output=expected_output, repeat_factor=3)


def time_prediction(job: Job, query_count: int) -> Result:
    """Query the last `query_count` triples of valid and test, alternating heads and tails."""
    run = train_run(
        job, config="thesis", distance="l2", epochs=1, valid_sample=1, reciprocal=True, out="run"
    )
    rows = [
        [run.entities[head], run.relations[relation], run.entities[tail]]
        for head, relation, tail in run.graph.concatenate_splits()[-query_count:]
    ]
    for index, row in enumerate(rows):
        row[index % 2 * 2] = "?"
    Path("queries.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    arguments = "-m", "kbtext", "predict", "run", "--queries", "queries.tsv", "--tsv"
    return time_process(job, *arguments, expected_output=f"\n{query_count}\t".encode())


def time_rule_mining(job: Job) -> Result:
    train_run(job, epochs=3, valid_sample=1, out="run")
    return time_process(job, "-m", "kbtext", "rules", "run", expected_output=b"confidence")


def train_and_evaluate(job: Job) -> Result:
    mrr = compute_entity_mrr(train_run(job, epochs=job.epochs), "test")
    note = f"`--scorer {job.scorer}`, with its relation loss and validation"
    return Result([], mrr, note, VERSION)


if __name__ == "__main__":
    prepare_process()
    time_full_evaluation = partial(
        time_evaluation, note="all of `evaluate`", evaluate_run=lambda run: run.evaluate()
    )
    protocol.run_job(
        {
            "margin_epoch": partial(
                time_epochs,
                note="filtered negatives, unit entities, L2 on relations",
                config="thesis",
            ),
            "softmax_epoch": partial(
                time_epochs,
                note="N3; no relation loss",
                negatives=protocol.SHARED_NEGATIVE_COUNT,
                relation_weight=0,
            ),
            "converge": time_convergence,
            "rank": partial(
                time_evaluation,
                note="raw and filtered, all triples",
                evaluate_run=partial(compute_entity_mrr, split="test"),
            ),
            "evaluate": time_full_evaluation,
            "evaluate_with_graph": partial(time_full_evaluation, evidence="nodes+paths+rules"),
            "evaluate_with_peers": partial(time_full_evaluation, evidence="peers"),
            "rules": time_rule_mining,
            "predict_many": partial(time_prediction, query_count=100_000),
            "predict_one": partial(time_prediction, query_count=1),
            "import": lambda job: time_process(job, "-c", "import tensorflow"),
            "step": time_steps,
            "step_with_hard_negatives": partial(
                time_steps,
                note="2 near negatives, and inverses",
                near_negatives=2,
                inverse_negatives=True,
            ),
            "load": time_loading,
            "help": lambda job: time_startup(job, "--help", expected_output=b"usage:"),
            "bad_flag": lambda job: time_startup(job, "--dim", "0", expected_output=b"error: dim:"),
            "small": train_and_evaluate,
        }
    )
