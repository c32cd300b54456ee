import numpy as np
import pytest
import spacy

from kbtext.align.linking.name_linker import NameLinker
from kbtext.align.parser import load_parser
from kbtext.data.graph import Graph


@pytest.fixture(scope="session")
def blank_nlp():
    return spacy.blank("en")


@pytest.fixture(scope="session")
def nlp():
    pytest.importorskip("en_core_web_sm")
    return load_parser("en_core_web_sm")


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "text.tsv"


@pytest.fixture
def create_linker():
    """Build a linker over `entities`; `train` and `test` are (head, tail) pairs of their labels."""

    def build_linker(*entities, names=None, aliases=(), train=(), test=()):
        def encode_pairs(pairs):
            rows = [(entities.index(head), 0, entities.index(tail)) for head, tail in pairs]
            return np.array(rows, np.int32).reshape(-1, 3)

        graph = Graph(
            list(entities),
            ["r"],
            encode_pairs(train),
            encode_pairs(test),
            encode_pairs(test),
            names or {},
        )
        return NameLinker(graph, aliases)

    return build_linker
