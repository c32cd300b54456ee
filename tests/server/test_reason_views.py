from typing import NamedTuple

import numpy as np

from kbtext.data.graph import Graph
from kbtext.prediction.results import Firing, Quote, Rule
from kbtext.server.reason_views import build_reason_view

GRAPH = Graph(["a", "q"], ["r"], *np.zeros((3, 1, 3), np.int32), {"a": "Ada"}, {"r": "born in"})


def test_rule_has_names_and_words_instead_of_path_syntax():
    path = "[XXX]:<-nsubj>:died:<prep>:in:<pobj>:[YYY]"
    rule = Rule("", (("a", path, "b"),), ("a", "r", "b"), 3, 0.5)
    view = build_reason_view(Firing(rule, (("a", path, "q"),)), GRAPH, {})
    assert (view["body"], view["head"]) == ([("A", "“died in”", "B")], ("A", "born in", "B"))
    assert view["facts"] == [("Ada", "“died in”", "q")]


def test_quote_has_name_of_its_entity():
    assert build_reason_view(Quote("a", "A poet."), GRAPH, {})["entity"] == "Ada"


def test_unknown_kind_of_reason_is_shown_by_its_text():
    class Note(NamedTuple):
        entity: str
        text: str

    assert build_reason_view(Note("a", "A poet."), GRAPH, {}) == {"kind": "text", "text": "A poet."}
