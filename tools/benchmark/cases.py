"""The benchmark cases: each has a job, the implementations that run it, and kbtext's targets."""

from dataclasses import dataclass, field
from typing import Any

from tools.benchmark.targets import (
    MaxGigabytes,
    MaxMemoryRatio,
    MaxMrrDifference,
    MaxOverhead,
    MaxSeconds,
    MaxSlowdown,
    MinSpeedup,
    Target,
)


@dataclass(frozen=True)
class Implementation:
    runner: str  # Names the script runners/{runner}_runner.py.
    overrides: dict[str, Any] = field(default_factory=dict)  # Replaces fields of the case's job.


@dataclass(frozen=True)
class BenchmarkCase:
    name: str
    title: str
    job: dict[str, Any]  # The fields of protocol.Job, except that `data` and `text` name inputs.
    implementations: dict[str, Implementation]  # The first is called "kbtext".
    targets: list[Target]
    round_count: int = 1  # How often each implementation runs, in round-robin order.


KBTEXT = {"kbtext": Implementation("kbtext")}
PYKEEN = {"PyKEEN": Implementation("pykeen")}
AMPLIGRAPH = {"AmpliGraph": Implementation("ampligraph")}
LOWER_BOUND = {"NumPy lower bound": Implementation("lower_bound")}
TENSORFLOW_IMPORT = {"importing TensorFlow": Implementation("kbtext", {"task": "import"})}


def _build_job(
    task: str, data: str, scorer: str = "modele-x", dim: int = 100, **overrides: Any
) -> dict[str, Any]:
    return {"task": task, "data": data, "scorer": scorer, "dim": dim, "repeat_count": 3} | overrides


def _build_sampled_implementation(runner: str, sample_size: int) -> Implementation:
    return Implementation(runner, {"sample_size": sample_size})


def _build_scorer_cases(
    scorer: str, dim: int, pykeen_ranking: dict[str, Any] | None
) -> list[BenchmarkCase]:
    """Return an epoch and a ranking case. `pykeen_ranking` is None if PyKEEN lacks `scorer`."""
    common = {
        "data": "FB15k-237",
        "scorer": scorer,
        "dim": dim,
        "distance": "l2",
        "repeat_count": 2,
    }
    return [
        BenchmarkCase(
            f"{prefix}-{scorer}",
            f"FB15k-237 {title}, `{scorer}`, dim {dim}",
            _build_job(task, **common),
            KBTEXT | ({"PyKEEN": Implementation("pykeen", overrides)} if pykeen_ranking else {}),
            [MinSpeedup(factor, ("PyKEEN",))] if pykeen_ranking else [],
        )
        for prefix, title, task, factor, overrides in (
            ("step", "epoch, thesis recipe", "margin_epoch", 2, {"task": "margin_steps"}),
            ("test", "test ranking", "rank", 20, pykeen_ranking or {}),
        )
    ]


# PyKEEN's job overrides, by how it ranks: the slower the method, the smaller the sample.
_MATMUL_RANKING = {"sample_size": 256, "rank_batch_sizes": [4, 64], "repeat_count": 1}
_BROADCAST_RANKING = {"sample_size": 48, "rank_batch_sizes": [1, 4], "repeat_count": 1}
_PROJECTION_RANKING = {"sample_size": 16, "rank_batch_sizes": [1, 4], "repeat_count": 1}
_OTHER_SCORERS = [
    ("complex", 100, _MATMUL_RANKING),
    ("rotate", 100, _BROADCAST_RANKING),
    ("transh", 100, _BROADCAST_RANKING),
    ("unstructured", 100, _BROADCAST_RANKING),
    ("bilinear", 50, _MATMUL_RANKING),
    ("transr", 50, _PROJECTION_RANKING),
    ("structured-embedding", 50, _PROJECTION_RANKING),
    ("ntn", 50, _PROJECTION_RANKING),
    *((name, 100, None) for name in ("modele", "unstructured-dot")),
    *((name, 50, None) for name in ("stranse", "bilinear-linear", "single-layer")),
]

# Each key is the placeholder of a table in performance_template.md.
CASES_BY_SECTION = {
    "training": [
        BenchmarkCase(
            "epoch-modele-x",
            "FB15k epoch, thesis recipe, ModelE-X, dim 100",
            _build_job("margin_epoch", "FB15k", repeat_count=4),
            KBTEXT | PYKEEN,
            [MinSpeedup(4, ("PyKEEN",))],
            round_count=3,
        ),
        *(
            BenchmarkCase(
                f"epoch-{name.lower()}",
                f"FB15k epoch, thesis recipe, {name}, dim 100",
                _build_job("margin_epoch", "FB15k", name.lower(), repeat_count=4),
                KBTEXT | AMPLIGRAPH | PYKEEN,
                [MinSpeedup(2)],
                round_count=2,
            )
            for name in ("TransE", "DistMult")
        ),
        BenchmarkCase(
            "epoch-untuned",
            "WN18RR epoch, thesis recipe, TransE, dim 256",
            _build_job("margin_epoch", "WN18RR", "transe", 256, sample_size=100),
            KBTEXT | AMPLIGRAPH | PYKEEN,
            [MinSpeedup(2)],
            round_count=3,
        ),
        BenchmarkCase(
            "epoch-complex",
            "FB15k-237 epoch, ComplEx, dim 200, 512 shared negatives",
            _build_job("softmax_epoch", "FB15k-237", "complex", 200, repeat_count=2),
            KBTEXT | LOWER_BOUND,
            [MaxSlowdown(2, "NumPy lower bound")],
            round_count=3,
        ),
        BenchmarkCase(
            "converge",
            "FB15k-237, training time to valid MRR .33",
            _build_job("converge", "FB15k-237", "complex", 200),
            KBTEXT | PYKEEN,
            [MinSpeedup(10, ("PyKEEN",)), MaxSeconds(30)],
        ),
        BenchmarkCase(
            "near-negatives",
            "FB15k-237 step, ComplEx, with near and inverse negatives",
            _build_job("step_with_hard_negatives", "FB15k-237", "complex", 200),
            KBTEXT | {"shared negatives only": Implementation("kbtext", {"task": "step"})},
            [],
        ),
    ],
    "ranking": [
        BenchmarkCase(
            "rank-modele-x",
            "FB15k test ranking, ModelE-X, dim 100, L1",
            _build_job("rank", "FB15k"),
            KBTEXT | {"PyKEEN": _build_sampled_implementation("pykeen", 200)},
            [MinSpeedup(60, ("PyKEEN",)), MaxSeconds(10)],
        ),
        BenchmarkCase(
            "rank-distmult",
            "FB15k test ranking, DistMult, dim 100",
            _build_job("rank", "FB15k", "distmult", repeat_count=5),
            KBTEXT
            | LOWER_BOUND
            | {
                "PyKEEN": _build_sampled_implementation("pykeen", 500),
                "AmpliGraph": _build_sampled_implementation("ampligraph", 2048),
            },
            [MinSpeedup(60, ("PyKEEN",)), MaxSlowdown(2, "NumPy lower bound")],
        ),
        BenchmarkCase(
            "rank-untuned",
            "WN18RR test ranking, TransE, dim 256, L1",
            _build_job("rank", "WN18RR", "transe", 256),
            KBTEXT
            | {
                "PyKEEN": _build_sampled_implementation("pykeen", 60),
                "AmpliGraph": _build_sampled_implementation("ampligraph", 128),
            },
            [MinSpeedup(2)],
        ),
        *(
            BenchmarkCase(
                f"evaluate-{name.lower()}",
                f"FB15k test, {name}: with relation ranking and breakdowns",
                _build_job("evaluate", "FB15k", name.lower(), repeat_count=5),
                KBTEXT | {"entity ranking only": Implementation("kbtext", {"task": "rank"})},
                [MaxSlowdown(1.25, "entity ranking only")],
                round_count=3,
            )
            for name in ("ModelE-X", "DistMult")
        ),
    ],
    "other_scorers": [
        *(case for scorer in _OTHER_SCORERS for case in _build_scorer_cases(*scorer)),
    ],
    "text_and_evidence": [
        BenchmarkCase(
            "joint",
            "FB15k-237 step, ModelE-X, as many textual as KB triples",
            _build_job("step", "FB15k-237", text="short-text"),
            KBTEXT | {"without text": Implementation("kbtext", {"text": ""})},
            [MaxSlowdown(2.5, "without text")],
            round_count=2,
        ),
        BenchmarkCase(
            "evidence",
            "FB15k-237 test, ModelE-X, with text as evidence",
            _build_job("evaluate", "FB15k-237", text="short-text", repeat_count=7),
            KBTEXT | {"without evidence": Implementation("kbtext", {"text": ""})},
            [MaxSlowdown(1.5, "without evidence")],
            round_count=2,
        ),
        *(
            BenchmarkCase(
                f"{name}-evidence",
                f"FB15k-237 test, ModelE-X, with {sources} as evidence",
                _build_job(f"evaluate_with_{name}", "FB15k-237", repeat_count=7),
                KBTEXT | {"without evidence": Implementation("kbtext", {"task": "evaluate"})},
                [MaxSlowdown(1.5, "without evidence")],
                round_count=3,
            )
            for name, sources in (("graph", "nodes, paths and rules"), ("peers", "peers"))
        ),
    ],
    "large_inputs": [
        BenchmarkCase(
            "load-text",
            "Loading 4 million textual triples with 2.7 million paths",
            _build_job("load", "FB15k-237", text="long-text"),
            KBTEXT,
            [MaxSeconds(20), MaxGigabytes(3)],
        ),
        BenchmarkCase(
            "load-large",
            "Loading 10 million triples over 1 million entities",
            _build_job("load", "large-graph"),
            KBTEXT,
            [MaxSeconds(20)],
        ),
        BenchmarkCase(
            "train-large",
            "A training step on that graph, in a run that also saves and ranks",
            _build_job("step", "large-graph"),
            KBTEXT | {"100,000 entities": Implementation("kbtext", {"data": "medium-graph"})},
            [MaxSlowdown(1.5, "100,000 entities"), MaxGigabytes(6)],
        ),
    ],
    "shards": [
        BenchmarkCase(
            name,
            title,
            _build_job("two_shards", data, "complex", epochs=epochs),
            {
                "kbtext": Implementation("shard"),
                "one process": Implementation("shard", {"task": "one_process"}),
            },
            [target],
        )
        for name, title, data, epochs, target in (
            (
                "shards-memory",
                "An epoch of 20 million triples over 5 million entities, dim 100, in two shards",
                "huge-graph",
                1,
                MaxMemoryRatio(0.6, "one process"),
            ),
            (
                "shards-accuracy",
                "FB15k-237, ComplEx, dim 100, 5 epochs in two shards",
                "FB15k-237",
                5,
                MaxMrrDifference(0.005, "one process"),
            ),
        )
    ],
    "commands": [
        *(
            BenchmarkCase(name, title, _build_job(name, ""), KBTEXT, [MaxSeconds(0.5)])
            for name, title in (
                ("help", "`kbtext train --help`"),
                ("bad_flag", "`kbtext train --dim 0`"),
            )
        ),
        BenchmarkCase(
            "small",
            "UMLS, ComplEx, 30 epochs: the whole process, from files to MRR",
            _build_job("small", "UMLS", "complex", 200),
            KBTEXT | PYKEEN | AMPLIGRAPH | TENSORFLOW_IMPORT,
            [MinSpeedup(2)],
            round_count=2,
        ),
        BenchmarkCase(
            "rules",
            "`kbtext rules` on FB15k-401, ModelE-X, both lengths: the whole process",
            _build_job("rules", "FB15k-401", repeat_count=1),
            KBTEXT,
            [MaxSeconds(120)],
        ),
        BenchmarkCase(
            "predict-many",
            "`kbtext predict`, 100,000 queries on FB15k: the whole process",
            _build_job("predict_many", "FB15k"),
            KBTEXT,
            [MaxSeconds(15)],
        ),
        BenchmarkCase(
            "predict-one",
            "`kbtext predict`, one query on FB15k: the whole process",
            _build_job("predict_one", "FB15k"),
            KBTEXT | TENSORFLOW_IMPORT,
            [MaxOverhead(2, "importing TensorFlow")],
        ),
    ],
    "serving": [
        BenchmarkCase(
            "query-python",
            "FB15k-237, ComplEx, dim 400, embeddings alone: one query from Python",
            _build_job("query", "FB15k-237", "complex", 400),
            {"kbtext": Implementation("serve")} | PYKEEN,
            [MinSpeedup(2, ("PyKEEN",))],
            round_count=3,
        ),
        *(
            BenchmarkCase(
                f"serve-{task}",
                f"`kbtext serve` on the default FB15k-237 run: {title}",
                _build_job(f"http_{task}", "FB15k-237-run", sample_size=count),
                {"kbtext": Implementation("serve")},
                targets,
            )
            for task, title, count, targets in (
                ("query", "the median query", 2000, [MaxSeconds(0.01)]),
                ("batch", "10,000 queries in batches of 1,000", 10_000, [MaxSeconds(5)]),
                ("mixed", "100,000 requests from 16 clients, a tenth invalid", 100_000, []),
            )
        ),
    ],
    "alignment": [
        BenchmarkCase(
            "align",
            "Aligning 400 web pages, a tenth of whose sentences contain an entity pair",
            _build_job("align", "CoDEx-S", text="small-web"),
            {
                "kbtext": Implementation("align"),
                "parsing whole pages": Implementation("align", {"task": "parse_whole_pages"}),
            },
            [MinSpeedup(3, ("parsing whole pages",))],
        ),
        BenchmarkCase(
            "align-workers",
            "Aligning 4,000 such pages with two workers",
            _build_job("align_in_two", "CoDEx-S", text="large-web"),
            {
                "kbtext": Implementation("align"),
                "one worker": Implementation("align", {"task": "align"}),
            },
            [MinSpeedup(1.7, ("one worker",))],
        ),
        BenchmarkCase(
            "align-memory",
            "Aligning 4,000 such pages with one worker",
            _build_job("align", "CoDEx-S", text="large-web"),
            {
                "kbtext": Implementation("align"),
                "400 pages": Implementation("align", {"text": "small-web"}),
            },
            [MaxMemoryRatio(1.1, "400 pages")],
        ),
    ],
}
CASES = [case for cases in CASES_BY_SECTION.values() for case in cases]
