import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import kbtext
from kbtext.prediction.results import Prediction
from kbtext.server.decisions import DecisionStore
from tests.server.helpers import list_triples, set_status

TRIPLE = "Peru", "borders", "Spain"


def list_queue(client, **filters):
    return list_triples(client.post("/review/queue", json=filters).json()["facts"])


@pytest.mark.parametrize(
    "filters", [{}, {"relation": "speaks"}, {"type": "city"}, {"min_probability": 0.15}]
)
def test_queue_equals_filtered_discoveries(filters, client):
    expected = client.post("/discover", json={"min_probability": 0.05, "top_k": 20} | filters)
    assert list_queue(client, **filters) == list_triples(expected.json()) != []


def test_decisions_move_facts_between_lists(client):
    first, second, third, *_ = list_queue(client)
    set_status(client, first, "accepted")
    assert set_status(client, second, "rejected").json() == {"accepted": 1, "rejected": 1}
    assert list_queue(client)[0] == third
    assert list_queue(client, status="accepted") == [first]
    set_status(client, second, "undecided")
    assert list_queue(client)[0] == second
    assert list_queue(client, status="rejected") == []


def test_concurrent_decisions_keep_only_the_first(client):
    def decide(status):
        return status, set_status(client, TRIPLE, status, expected_status="undecided").status_code

    with ThreadPoolExecutor(8) as executor:
        results = set(executor.map(decide, ["accepted", "rejected"] * 4))
    counts = client.get("/review/counts").json()
    assert results == {(status, 200 if count else 409) for status, count in counts.items()}


def test_decision_resolves_names_and_rejects_unknown_labels(client):
    assert set_status(client, ("Oz", "borders", "Peru"), "accepted").status_code == 404
    set_status(client, ("City of Kings", "city_in", "Chile"), "rejected")
    assert list_queue(client, status="rejected") == [("Lima", "city_in", "Chile")]


def test_decision_about_removed_label_is_listed_and_can_be_undone(client, served_run):
    triple = "Oz", "borders", "Peru"
    store = DecisionStore(served_run / "decisions.sqlite")
    store.set_status(Prediction(*triple, 1, 0.5, None), "accepted", None)
    assert list_queue(client, status="accepted") == [triple]
    assert set_status(client, triple, "undecided").json() == {"accepted": 0, "rejected": 0}


def test_decisions_survive_overwrite_and_resume(client, served_run, tmp_path):
    set_status(client, TRIPLE, "accepted")
    directory = shutil.copytree(served_run, tmp_path / "run")
    kbtext.load(directory)
    settings = {"scorer": "none", "evidence": "links", "text_weight": 0}
    kbtext.fit(out=directory, overwrite=True, **settings)
    kbtext.fit(out=directory, resume=True)
    assert DecisionStore(directory / "decisions.sqlite").read_statuses() == {TRIPLE: "accepted"}
