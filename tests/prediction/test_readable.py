from dataclasses import replace

import pytest

from kbtext.cli.console import console
from kbtext.cli.explanations import print_explanations
from kbtext.prediction.path_phrases import format_dependency_path
from kbtext.prediction.readable import format_reason, format_rule
from kbtext.prediction.results import Firing, Prediction, Quote, Reason, Rule
from tests.reference import create_random_graph

BORN_IN = "[XXX]:<-nsubjpass>:born:<prep>:in:<pobj>:[YYY]"
GRAPH = replace(
    create_random_graph(),
    entity_names={"e0": "Ada", "e1": "[bold]London"},
    relation_names={"r0": "city in"},
)
RULE = Rule("", (("a", BORN_IN, "b"), ("b", "r0", "c")), ("a", "r1", "c"), 30, 0.75)
FIRING = Firing(RULE, (("e0", BORN_IN, "e1"), ("e1", "r0", "e2")))


@pytest.mark.parametrize(
    ("elements", "expected"),
    [
        ("<-nsubjpass>:born:<prep>:in:<pobj>", "X born in Y"),
        ("<-pobj>:in:<-prep>:born:<nsubjpass>", "Y born in X"),
        ("<-pobj>:of:<-prep>:residents:<-nsubj>:speak:<dobj>", "residents of X speak Y"),
        ("<-poss>:capital:<-nsubj>:is:<attr>", "X's capital is Y"),
        ("<-nsubj>:was:<attr>:poet:<amod>", "X was Y poet"),
        ("<conj>", "X and Y"),
        ("<-nsubj>:left:<prep>:at:<pobj>:10:30:<nmod>", "X left at Y 10:30"),
        ("<-nsubjpass>:born:<prep>:in:<pobj>:not:<negated>", "X not born in Y"),
        ("<-pobj>:in:<-prep>:born:<nsubjpass>:never:<negated>", "Y never born in X"),
    ],
)
def test_format_dependency_path_restores_word_order(elements, expected):
    assert format_dependency_path(f"[XXX]:{elements}:[YYY]") == expected


def test_rules_and_reasons_use_names_and_phrases():
    assert format_rule(RULE, GRAPH) == "if “A born in B” and B → city in → C, then A → r1 → C"
    assert format_reason(Reason(BORN_IN, None, None), GRAPH) == "Text: “X born in Y”"
    assert format_reason(Quote("e0", "A writer."), GRAPH) == "Description of Ada: “A writer.”"


def test_print_explanations_wraps_at_console_width(capsys, monkeypatch):
    monkeypatch.setattr(console, "_width", 80)
    sentence = Reason(BORN_IN, "Ada, " + "who was a mathematician, " * 3 + "saw e2.", False)
    predictions = [
        Prediction("e0", "r1", "e2", 1.5, 0.25, None, (FIRING, sentence)),
        Prediction("Atlantis", "r1", None, None, None, None, problem="unknown head"),
    ]
    print_explanations(predictions, GRAPH, [1, 3])
    assert capsys.readouterr().out.splitlines() == [
        "line 1: Ada (e0) → r1 → e2",
        "  new, probability 0.2500, score 1.5000",
        "  Rule, true in 30 of 40 cases (75%):",
        "    “Ada born in [bold]London”",
        "    [bold]London → city in → e2",
        "  Text that only names both: “Ada, who was a mathematician, who was a",
        "      mathematician, who was a mathematician, saw e2.”",
        "",
        "line 3: Atlantis → r1 → ?",
        "  unknown head",
    ]
