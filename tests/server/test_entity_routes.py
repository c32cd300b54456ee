import pytest

from kbtext.data.datasets import SAMPLE
from kbtext.data.graph import SPLITS
from tests.server.helpers import list_triples


@pytest.mark.parametrize(
    ("text", "expected"),
    [("dvorak", "Antonín Dvořák"), ("OF KINGS", "Lima"), ("german", "German"), ("Chilee", "Chile")],
)
def test_search_lists_best_match_first(text, expected, client):
    assert client.get("/entities", params={"q": text}).json()[0]["label"] == expected


def test_search_text_is_not_a_pattern(client):
    assert client.get("/entities", params={"q": ".*"}).json() == []


def test_pages_of_known_facts_equal_dataset_rows(client):
    lines = "".join((SAMPLE / f"{split}.tsv").read_text() for split in SPLITS).splitlines()
    expected = [row for line in lines if "France" in (row := tuple(line.split("\t")))]
    body = {"entity": "France", "kind": "known", "limit": 15}
    pages = [
        client.post("/entities/facts", json=body | {"offset": offset}).json()
        for offset in range(0, len(expected), 15)
    ]
    assert pages[0]["total"] == pages[0]["entity"]["fact_count"] == len(expected)
    assert sorted(x for page in pages for x in list_triples(page["facts"])) == sorted(expected)


def test_predicted_facts_include_best_discovery(client):
    [best] = client.post("/discover", json={"top_k": 1}).json()
    body = {"entity": best["head"], "kind": "predicted"}
    facts = client.post("/entities/facts", json=body).json()["facts"]
    probabilities = dict(zip(list_triples(facts), (x["probability"] for x in facts), strict=True))
    assert probabilities[list_triples([best])[0]] == pytest.approx(best["probability"], rel=1e-4)
    assert not any(x["known"] for x in facts)
