from dataclasses import replace

import numpy as np
import pytest

from kbtext.data.domains import find_domains
from kbtext.data.graph import Graph
from kbtext.errors import InvalidDataError

LABELS = ["ada", "bob", "cy", "oslo", "rome", "untyped"]
FACTS = np.array([[0, 0, 3], [1, 0, 3], [5, 0, 3]], np.int32)
HELD_OUT = np.array([[3, 0, 2]], np.int32)
TYPES = {
    "ada": ["person", "poet"],
    "bob": ["person"],
    "cy": ["person", "judge"],
    "oslo": ["city"],
    "rome": ["city", "ancient"],
}
GRAPH = Graph(LABELS, ["born_in"], FACTS, HELD_OUT, HELD_OUT, entity_types=TYPES)


@pytest.mark.parametrize(
    ("source", "expected_heads", "expected_tails"),
    [("train", "ada bob untyped", "oslo"), ("file", "ada bob cy untyped", "oslo rome untyped")],
)
def test_find_domains_returns_admissible_entities(source, expected_heads, expected_tails):
    members = {
        side: " ".join(np.array(LABELS)[domains.members[domains.domain_ids[0]]])
        for side, domains in find_domains(GRAPH, source).items()
    }
    assert members == {"head": expected_heads, "tail": expected_tails}


def test_find_domains_raises_without_types_file():
    with pytest.raises(InvalidDataError, match="no types file"):
        find_domains(replace(GRAPH, entity_types={}), "file")
