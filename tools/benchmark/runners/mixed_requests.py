"""Requests of every kind with their expected answers, and a check of the server against them."""

import random
from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

from server_process import Client

import kbtext

_INVALID_FRACTION = 0.1
_BATCH_SIZE = 20


class Request(NamedTuple):
    path: str
    body: dict[str, Any]
    expected: list[dict[str, Any]]  # Fields that each row of the response must have.


def build_requests(run: kbtext.Run, queries: Sequence[dict[str, str]]) -> list[Request]:
    """Build a request from each of `queries`, with its answer from the Python API."""
    rows = [[query.get(field) for field in ("head", "relation", "tail")] for query in queries]
    kinds = cycle(["plain"] * 13 + ["new", "explain", "relation", "batch", "score", "path", "near"])
    requests = []
    for index, (query, kind) in enumerate(zip(queries, kinds, strict=False)):
        head, relation, tail = run.predict(**query, top_k=1)[0][:3]
        method, body = {
            "plain": ("predict", query),
            "new": ("predict", query | {"new_only": True, "top_k": 50}),
            "explain": ("predict", query | {"explain": True}),
            "relation": ("predict", {"head": head, "tail": tail}),
            "batch": ("predict_many", {"queries": rows[index : index + _BATCH_SIZE]}),
            "score": ("score_triples", {"triples": [[tail, relation, head]]}),
            "path": ("follow", {"head": head, "path": [relation, f"^{relation}"]}),
            "near": ("nearest", {"entity": head}),
        }[kind]
        results = getattr(run, method)(**body)
        if method == "predict_many":
            results = [prediction for answers in results for prediction in answers]
        requests.append(Request(f"/{method}", body, list(map(_select_fields, results))))
    return requests


def check_requests(address: str, requests: Sequence[Request], count: int, seed: int) -> None:
    """Send `count` random `requests`, some made invalid. Raise on an unexpected response."""
    client, rng = Client(address), random.Random(seed)
    for _ in range(count):
        path, body, expected = rng.choice(requests)
        if rng.random() < _INVALID_FRACTION:
            path, body = _build_invalid_request(path, body, rng)
            status, answer = client.post_json(path, body)
            is_correct = 400 <= status < 500 and bool(answer["detail"])
        else:
            status, answer = client.post_json(path, body)
            is_correct = status == 200 and len(answer) == len(expected)
            is_correct = is_correct and all(map(_matches_row, answer, expected, strict=True))
        if not is_correct:
            raise RuntimeError(f"{path} answered {body} with {status}: {answer}")


def _select_fields(result: Any) -> dict[str, Any]:
    names = "head", "relation", "tail", "score", "probability", "known", "entity", "similarity"
    fields = {name: getattr(result, name) for name in names if hasattr(result, name)}
    return fields | {"reason_count": len(getattr(result, "reasons", ()))}


def _matches_row(row: dict[str, Any], expected: dict[str, Any]) -> bool:
    return expected.items() <= (row | {"reason_count": len(row.get("reasons", ()))}).items()


def _build_invalid_request(path: str, body: dict[str, Any], rng: random.Random) -> tuple[str, Any]:
    label = f"/m/{rng.getrandbits(32):x}?"  # Never repeated, which would hide a growing cache.
    return rng.choice(
        [
            ("/predict", {"head": label, "tail": label}),
            ("/nearest", {"entity": label}),
            (path, body | {label: 1}),
            (path, body | {"top_k": rng.choice([0, 10**9, "ten"])}),
            (path, b'{"head": '),
            (f"{path}s", body),
        ]
    )
