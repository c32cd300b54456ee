import numpy as np
import pytest

from kbtext.data.graph import Graph
from kbtext.data.label_index import UNKNOWN_ID, LabelIndex
from kbtext.errors import InvalidArgumentError, UnknownLabelError

HELD_OUT = np.array([[4, 1, 0]], np.int32)
GRAPH = Graph(
    entities=["q0", "q1", "q2", "q3", "held out"],
    relations=["r", "s"],
    train=np.array([[0, 0, 1], [2, 0, 3]], np.int32),
    valid=HELD_OUT,
    test=HELD_OUT,
    entity_names={"q0": "Oslo", "q1": "Paris", "q2": "Paris", "q3": "q0"},
    relation_names={"r": "near"},
)
INDEX = LabelIndex(GRAPH)


@pytest.mark.parametrize(
    ("field", "label", "expected"),
    [("head", "q2", 2), ("tail", "Oslo", 0), ("relation", "near", 0), ("relation", "s", 1)],
)
def test_get_id_accepts_label_or_unique_name(field, label, expected):
    assert INDEX.get_id(field, label) == expected


def test_get_id_prefers_label_to_equal_name():
    assert INDEX.get_id("head", "q0") == 0


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("Paris", "unknown head 'Paris'; close matches: Paris ('q1'), Paris ('q2')"),
        ("Held-out", "unknown head 'Held-out'; close matches: 'held out'"),
        ("zzz", "unknown head 'zzz'"),
    ],
)
def test_get_id_raises_on_unknown_or_ambiguous_label(label, expected):
    with pytest.raises(UnknownLabelError) as error:
        INDEX.get_id("head", label)
    assert str(error.value) == expected


def test_encode_queries_broadcasts_single_label(caplog):
    queries = INDEX.encode_queries({"head": ["q1", "q2"], "tail": "q3"})
    assert queries.tolist() == [[1, 0, 3], [2, 0, 3]]
    assert INDEX.encode_queries({"head": [], "tail": "q3"}).shape == (0, 3)
    assert not caplog.records


def test_encode_queries_warns_about_untrained_label(caplog):
    assert INDEX.encode_queries({"head": "held out"}).tolist() == [[4, 0, 0]]
    assert "The head 'held out' is not in train" in caplog.text


@pytest.mark.parametrize(
    "labels_by_field", [{"head": 7}, {"head": [7]}, {"head": ["q0"], "tail": ["q0", "q1"]}]
)
def test_encode_queries_rejects_invalid_argument(labels_by_field):
    with pytest.raises(InvalidArgumentError, match="expected"):
        INDEX.encode_queries(labels_by_field)


def test_encode_rows_marks_unknown_and_untrained_labels():
    triples = INDEX.encode_rows([("q1", "near", None), ("held out", "s", "q3"), ("q2", "r", "zzz")])
    assert triples.tolist() == [[1, 0, 0], [UNKNOWN_ID, UNKNOWN_ID, 3], [2, 0, UNKNOWN_ID]]
    assert INDEX.describe_problem("tail", "zzz") == "unknown tail"
    assert INDEX.format_unknown_label("head", "held out") == "untrained head 'held out'"


@pytest.mark.parametrize("row", ["abc", ("q0", "r"), ("q0", "r", 1)])
def test_encode_rows_rejects_malformed_row(row):
    with pytest.raises(InvalidArgumentError, match="expected a head, a relation and a tail"):
        INDEX.encode_rows([row])
