"""A lower bound on a job's time: only its matrix products, in NumPy, into preallocated buffers."""

import numpy as np
import protocol
from protocol import Job, Result, Timer

VERSION = f"NumPy {np.__version__}"


def time_products(
    job: Job, query_count: int, candidate_count: int, batch_size: int, *, with_gradients: bool
) -> list[float]:
    rng = np.random.default_rng(0)
    queries = rng.standard_normal((batch_size, job.dim), np.float32)
    candidates = rng.standard_normal((candidate_count, job.dim), np.float32)
    scores = queries @ candidates.T
    query_gradients, candidate_gradients = np.empty_like(queries), np.empty_like(candidates)
    timer = Timer()
    for _ in range(1 + job.repeat_count):
        for _ in range(round(query_count / batch_size)):
            np.matmul(queries, candidates.T, out=scores)
            if with_gradients:
                np.matmul(scores, candidates, out=query_gradients)
                np.matmul(scores.T, queries, out=candidate_gradients)
        timer.record_interval()
    return timer.intervals[1:]


def read_triples(job: Job, split: str) -> list[list[str]]:
    return [line.split("\t") for line in job.get_split_path(split).read_text().splitlines()]


def time_softmax_epochs(job: Job) -> Result:
    query_count = 2 * len(read_triples(job, "train"))
    candidate_count = protocol.SHARED_NEGATIVE_COUNT
    seconds = time_products(job, query_count, candidate_count, 2048, with_gradients=True)
    return Result(seconds, None, "scores and their two gradients, 2,048 queries at a time", VERSION)


def time_ranking(job: Job) -> Result:
    entities = {label for head, _, tail in read_triples(job, "train") for label in (head, tail)}
    test = read_triples(job, "test")
    query_count = len({(h, r) for h, r, _ in test}) + len({(r, t) for _, r, t in test})
    seconds = time_products(job, query_count, len(entities), 512, with_gradients=False)
    return Result(seconds, None, f"the {query_count:,} distinct queries, 512 at a time", VERSION)


if __name__ == "__main__":
    protocol.run_job({"softmax_epoch": time_softmax_epochs, "rank": time_ranking})
