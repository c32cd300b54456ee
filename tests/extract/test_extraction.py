import json

import pytest

import kbtext
from kbtext.errors import InvalidArgumentError, UnknownLabelError
from kbtext.extract import extract, extract_facts
from kbtext.extract.__main__ import main


@pytest.fixture
def run(evidence_run):
    pytest.importorskip("en_core_web_sm")
    return kbtext.load(evidence_run)


def test_extract_classifies_sentence_about_unknown_entities(run):
    assert extract(run, "Zed Quux was born in Foo.", "Zed Quux", "Foo")[0].relation == "born_in"


def test_extract_with_kb_adds_one_to_top_relation(run):
    arguments = run, "Peru borders Chile.", "Peru", "Chile"
    text_only, with_kb = (dict(extract(*arguments, with_kb=flag)) for flag in (False, True))
    assert with_kb["borders"] == pytest.approx(text_only["borders"] + 1)


def test_extract_raises_if_sentence_lacks_entity(run):
    with pytest.raises(InvalidArgumentError, match="does not contain 'Spain'"):
        extract(run, "Peru borders Chile.", "Peru", "Spain")


def test_extract_with_kb_raises_on_unknown_label(run):
    with pytest.raises(UnknownLabelError, match="Foo"):
        extract(run, "Peru borders Foo.", "Peru", "Foo", with_kb=True)


def test_extract_raises_without_relation_classifier(sample_run):
    with pytest.raises(InvalidArgumentError, match="no relation classifier"):
        extract(kbtext.load(sample_run), "Peru borders Chile.", "Peru", "Chile")


def test_extract_raises_on_negated_sentence(run):
    with pytest.raises(InvalidArgumentError, match="is negated"):
        extract(run, "Peru does not border Chile.", "Peru", "Chile")


def test_command_finds_entities_in_either_order(run, evidence_run, capsys):
    sentence = "London is the city where Ada Lovelace was born."
    main([str(evidence_run), "--sentence", sentence, "--top_k", "1", "--json"])
    (row,) = json.loads(capsys.readouterr().out)
    relation, score = extract(run, sentence, row["head"], "London")[0]
    expected = {"head": "Ada Lovelace", "relation": "born_in", "tail": "London"}
    assert (row, relation) == (expected | {"score": pytest.approx(score, abs=1e-5)}, "born_in")


def test_extract_facts_with_kb_adds_one_to_top_relation(run):
    text_only, with_kb = (
        {fact[:3]: fact.score for fact in extract_facts(run, "Peru borders Chile.", with_kb=flag)}
        for flag in (False, True)
    )
    fact = "Peru", "borders", "Chile"
    assert with_kb[fact] == pytest.approx(text_only[fact] + 1)


@pytest.mark.parametrize(
    ("sentence", "message"),
    [
        ("", r"found \[\]"),
        ("Peru borders Foo.", r"found \['Peru'\]"),
        ("Peru is large. Chile is long.", "no path"),
        ("Peru does not border Chile.", "is negated"),
    ],
)
def test_extract_facts_raises_without_entity_pair(run, sentence, message):
    with pytest.raises(InvalidArgumentError, match=message):
        extract_facts(run, sentence)
