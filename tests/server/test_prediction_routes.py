import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kbtext import predict

QUERY = {"head": "Peru", "relation": "borders"}


@pytest.mark.parametrize(
    ("path", "body", "flags"),
    [
        ("/predict", QUERY, "--head Peru --relation borders"),
        (
            "/predict",
            {"relation": "born_in", "tail": "City of Kings", "top_k": 4, "explain": True},
            "--relation born_in --tail Lima --top_k 4 --explain",
        ),
        (
            "/predict",
            {"head": "Peru", "tail": "Chile", "new_only": True, "missing_fraction": 0.3},
            "--head Peru --tail Chile --new_only --missing_fraction 0.3",
        ),
        (
            "/predict",
            QUERY | {"type": "city", "candidates": ["Lima", "Chile"]},
            "--head Peru --relation borders --type city --candidates candidates.txt",
        ),
        (
            "/predict",
            QUERY | {"tail": "Chile", "explain": True},
            "--head Peru --relation borders --tail Chile --explain",
        ),
        (
            "/predict_many",
            {"queries": [["Peru", "borders", None], [None, "borders", "Oz"]], "top_k": 3},
            "--queries queries.csv --top_k 3",
        ),
        (
            "/score_triples",
            {"triples": [["Peru", "borders", "Spain"], ["Peru", "borders", "Oz"]]},
            "--triples triples.csv",
        ),
        ("/discover", {"min_probability": 0.02}, "--discover --min_probability 0.02"),
        (
            "/follow",
            {"head": "Peru", "path": ["borders", "^city_in"]},
            "--head Peru --path borders,^city_in",
        ),
        ("/nearest", {"entity": "Peru", "top_k": 3}, "--nearest Peru --top_k 3"),
    ],
)
def test_answers_equal_command_output(
    path, body, flags, client, served_run, capsys, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("candidates.txt").write_text("Lima\nChile\n")
    Path("queries.csv").write_text("Peru,borders,?\n?,borders,Oz\n")
    Path("triples.csv").write_text("Peru,borders,Spain\nPeru,borders,Oz\n")
    predict.main([str(served_run), *flags.split(), "--json"])
    expected = json.loads(capsys.readouterr().out)
    assert expected
    assert client.post(path, json=body).json() == expected


@pytest.mark.parametrize(
    ("path", "body", "status_code", "message"),
    [
        ("/predict", QUERY | {"head": "Pery"}, 404, "unknown head 'Pery'; close matches: 'Peru'"),
        ("/predict", QUERY | {"tail": "Chilee"}, 404, "close matches: 'Chile'"),
        ("/predict", QUERY | {"head": "x" * 100_000}, 404, "unknown head"),
        ("/predict", QUERY | {"head": "\ud800"}, 404, "unknown head"),
        ("/predict", QUERY | {"topk": 3}, 422, "topk: no such argument; did you mean top_k?"),
        ("/predict", QUERY | {"top_k": 1001}, 422, "top_k: expected less than or equal to 1000"),
        ("/predict", QUERY | {"top_k": True}, 422, "top_k: expected a valid integer; got True"),
        ("/predict", QUERY | {"missing_fraction": 1}, 422, "missing_fraction: expected less"),
        ("/predict", QUERY | {"min_probability": float("nan")}, 422, "finite number"),
        ("/predict", QUERY | {"type": "citty"}, 422, "such as 'city'"),
        ("/predict", QUERY | {"tail": "Chile", "new_only": True}, 422, "new_only: requires two"),
        ("/predict", {"head": "Peru"}, 422, "expected two of head, relation and tail; got 1"),
        ("/predict", [], 422, "body: expected"),
        ("/predict_many", {"queries": [["Peru", None, None]]}, 422, "expected two of"),
        ("/predict_many", {"queries": [["a", "b", None]] * 10_001}, 422, "at most 10000"),
        (
            "/predict_many",
            {"queries": [["a", "b", None]] * 101, "top_k": 1000},
            422,
            "at most 100,000 rows",
        ),
        ("/score_triples", {"triples": [["a", "b", None]]}, 422, "triples.0.2: expected"),
        ("/discover", {"top_k": 10_001, "explain": True}, 422, "at most 10,000 rows with explain"),
        ("/follow", {"head": "Peru", "path": []}, 422, "path: expected a list of relations"),
        ("/nearest", {}, 422, "entity: Field required"),
        ("/entities/facts", {"entity": "Pery", "kind": "known"}, 404, "close matches: 'Peru'"),
        ("/review/queue", {"relation": "border"}, 404, "close matches: 'borders'"),
    ],
)
def test_invalid_request_gives_status_and_cause(path, body, status_code, message, client):
    headers = {"Content-Type": "application/json"}
    response = client.post(path, content=json.dumps(body), headers=headers)
    assert response.status_code == status_code
    assert message in response.json()["detail"]


@pytest.mark.parametrize(
    ("content", "content_type", "status_code", "message"),
    [
        pytest.param(b"{", "application/json", 422, "invalid JSON", id="truncated"),
        pytest.param(b"\xff\xff", "application/json", 400, "parsing", id="not UTF-8"),
        pytest.param(b"{}", "text/plain", 415, "expected application/json", id="not JSON"),
        pytest.param(b" " * (5 << 20), "application/json", 413, "4,194,304 bytes", id="large"),
        pytest.param([b" " * (1 << 20)] * 5, "application/json", 413, "4,194,304", id="chunked"),
    ],
)
def test_invalid_body_gives_status_and_cause(content, content_type, status_code, message, client):
    response = client.post("/predict", content=content, headers={"Content-Type": content_type})
    assert response.status_code == status_code
    assert message in response.json()["detail"]


def test_concurrent_answers_equal_sequential_ones(client):
    heads = [x["label"] for x in client.get("/entities", params={"limit": 24}).json()]

    def request_answers(head):
        return client.post("/predict", json=QUERY | {"head": head, "explain": True}).json()

    with ThreadPoolExecutor(8) as executor:
        assert list(executor.map(request_answers, heads)) == list(map(request_answers, heads))
