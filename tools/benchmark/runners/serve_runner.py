"""kbtext's tasks for single queries and for the server. `Job.data` is a run for an HTTP task."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import batched

import protocol
from kbtext_runner import VERSION, train_run
from mixed_requests import build_requests, check_requests
from protocol import Job, Result, Timer
from server_process import Client, start_server

import kbtext
from kbtext.utils.process import prepare_process

BATCH_SIZE = 1000
CLIENT_COUNT = 16
STAGE_COUNT = 5  # The memory is measured after each, and the first lets it settle.
MAX_MEMORY_GROWTH = 0.05
MAX_DISTINCT_REQUEST_COUNT = 2000


def sample_test_queries(run: kbtext.Run, job: Job) -> list[dict[str, str]]:
    entities, relations, triples = run.entities, run.relations, run.graph.test
    rows = run.graph.select_trained(triples).tolist()
    return protocol.sample_queries(
        [(entities[h], relations[r], entities[t]) for h, r, t in rows], job
    )


def time_python_queries(job: Job) -> Result:
    run = train_run(job, epochs=1, valid_sample=1, evidence="none", rerank=False, refit=False)
    queries = sample_test_queries(run, job)
    seconds = protocol.time_median_call(lambda query: run.predict(**query), queries)
    return Result([seconds], None, "`Run.predict`: ten answers with probabilities", VERSION)


def send_valid_request(client: Client, path: str, body: object) -> None:
    status, answer = client.post_json(path, body)
    assert status == 200, answer


def time_http_queries(job: Job) -> Result:
    queries = sample_test_queries(kbtext.load(job.data), job)
    with start_server(job.data) as (server, address):
        send_query = partial(send_valid_request, Client(address), "/predict")
        start_cpu_seconds = sum(server.cpu_times()[:2])
        seconds = [protocol.time_median_call(send_query, queries) for _ in range(job.repeat_count)]
        cpu_seconds = sum(server.cpu_times()[:2]) - start_cpu_seconds
    mean = 1000 * cpu_seconds / job.repeat_count / len(queries)
    return Result(seconds, None, f"one client; {mean:.1f} ms of server CPU time a query", VERSION)


def time_http_batches(job: Job) -> Result:
    queries = sample_test_queries(kbtext.load(job.data), job)
    rows = [[query.get(field) for field in ("head", "relation", "tail")] for query in queries]
    with start_server(job.data) as (server, address):
        client, timer, start_cpu_seconds = Client(address), Timer(), sum(server.cpu_times()[:2])
        for _ in range(job.repeat_count):
            for batch in batched(rows, BATCH_SIZE, strict=False):
                send_valid_request(client, "/predict_many", {"queries": batch})
            timer.record_interval()
        cpu_seconds = sum(server.cpu_times()[:2]) - start_cpu_seconds
    mean = 1000 * cpu_seconds / job.repeat_count / len(queries)
    note = f"one client; {mean:.2f} ms of server CPU time a query"
    return Result(timer.intervals, None, note, VERSION)


def check_mixed_requests(job: Job) -> Result:
    run = kbtext.load(job.data)
    distinct_count = min(job.sample_size // 10, MAX_DISTINCT_REQUEST_COUNT)
    requests = build_requests(
        run, sample_test_queries(run, replace(job, sample_size=distinct_count))
    )
    count, sizes = job.sample_size // (STAGE_COUNT * CLIENT_COUNT), []
    with start_server(job.data) as (server, address), ThreadPoolExecutor(CLIENT_COUNT) as executor:
        timer = Timer()
        for seeds in batched(range(STAGE_COUNT * CLIENT_COUNT), CLIENT_COUNT, strict=True):
            list(executor.map(partial(check_requests, address, requests, count), seeds))
            sizes.append(server.memory_info().rss / 1e6)
        timer.record_interval()
    note = f"the server's MB after each fifth: {', '.join(f'{size:.0f}' for size in sizes)}"
    assert max(sizes) <= (1 + MAX_MEMORY_GROWTH) * sizes[0], note
    return Result(timer.intervals, None, f"no 5xx and no wrong answer; {note}", VERSION)


if __name__ == "__main__":
    prepare_process()
    protocol.run_job(
        {
            "query": time_python_queries,
            "http_query": time_http_queries,
            "http_batch": time_http_batches,
            "http_mixed": check_mixed_requests,
        }
    )
