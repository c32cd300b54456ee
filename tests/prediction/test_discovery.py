import json
import re
import subprocess
import sys
from collections import defaultdict

import pytest

import kbtext

# The kinds of a relation's head and tail in the sample.
SIGNATURES = {
    "borders": ("country", "country"),
    "born_in": ("person", "city"),
    "city_in": ("city", "country"),
    "died_in": ("person", "city"),
    "has_capital": ("country", "city"),
    "has_currency": ("country", "currency"),
    "has_language": ("country", "language"),
    "member_of": ("country", "organization"),
    "nationality": ("person", "country"),
    "occupation": ("person", "occupation"),
    "on_continent": ("country", "continent"),
    "speaks": ("person", "language"),
}


@pytest.fixture(scope="module")
def run(default_run):
    return kbtext.load(default_run)


@pytest.fixture(scope="module")
def facts(default_run):
    lines = (default_run.parent / "facts.tsv").read_text().splitlines()
    return {tuple(line.split("\t")) for line in lines}


def find_kinds(facts):
    kinds = defaultdict(set)
    for head, relation, tail in facts:
        for entity, kind in zip((head, tail), SIGNATURES[relation], strict=True):
            kinds[entity].add(kind)
    return kinds


def test_discoveries_are_new_and_of_right_kinds(run, facts):
    kinds, discoveries = find_kinds(facts), run.discover(top_k=100)
    assert len(discoveries) == 100
    for head, relation, tail, *_ in discoveries:
        assert head != tail
        assert (head, relation, tail) not in facts
        assert SIGNATURES[relation][0] in kinds[head]
        assert SIGNATURES[relation][1] in kinds[tail]


def test_discover_asks_queries_without_known_answer(run, facts):
    heads = {head for head, relation, _ in facts if relation == "died_in"}
    assert {fact.head for fact in run.discover("died_in")} - heads


def test_min_probability_selects_prefix_of_discoveries(run):
    discoveries = run.discover(top_k=40)
    threshold = (discoveries[-2].probability + discoveries[-1].probability) / 2
    assert run.discover(min_probability=threshold) == discoveries[:-1]


def test_type_and_candidates_filter_answers_in_order(run, facts):
    query = {"tail": "France", "relation": "nationality"}
    cities = {head for head, relation, _ in facts if relation == "city_in"}
    heads = [answer.head for answer in run.predict(**query, top_k=1000)]
    assert [x.head for x in run.predict(**query, type="City")] == [
        head for head in heads if head in cities
    ][:10]
    assert [x.head for x in run.predict(**query, candidates=heads[20:17:-1])] == heads[18:21]
    with pytest.raises(kbtext.InvalidArgumentError, match="such as 'city'; got 'citty'"):
        run.predict(**query, type="citty")


def test_command_prints_expected_count_and_explanations(default_run, tmp_path):
    (tmp_path / "candidates.txt").write_text("Germany\nFrance\n")
    flags = [
        "--discover",
        "--explain",
        "--json",
        "--min_probability",
        "0.01",
        "--missing_fraction",
        "0.2",
    ]
    command = [sys.executable, "-m", "kbtext", "predict", default_run, *flags]
    result = subprocess.run(
        [*command, "--candidates", tmp_path / "candidates.txt"], capture_output=True, text=True
    )
    rows = json.loads(result.stdout)
    assert all({row["head"], row["tail"]} & {"Germany", "France"} for row in rows)
    assert min(row["probability"] for row in rows) >= 0.01
    assert any(row["reasons"] for row in rows)
    expected_count = float(re.search(r"Expected to be true: ([\d.]+) of", result.stderr)[1])
    assert expected_count == pytest.approx(sum(row["probability"] for row in rows), abs=0.051)
