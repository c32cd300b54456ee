import numpy as np
import pyarrow as pa
import pytest

from kbtext.data.textual import TextualTriples
from kbtext.text.corpus import Corpus, tokenize_texts
from kbtext.text.options import TextOptions
from tests.reference import create_random_graph
from tests.training.helpers import create_settings

PATHS = [
    "[XXX]:<-nsubj>:founded:<dobj>:[YYY]",
    "[XXX]:<appos>:[YYY]",
    "[XXX]:<prep>:in:<pobj>:[YYY]",
]


@pytest.fixture
def graph():
    return create_random_graph()


@pytest.fixture
def corpus(graph):
    """One dependency path for the entity pair of every third fact, across all splits."""
    facts = graph.concatenate_splits()[::3]
    paths, path_ids = pa.array(PATHS), facts[:, 1] % 3
    triples = TextualTriples(facts[:, 0], facts[:, 2], path_ids, np.ones_like(path_ids), paths)
    options = create_settings(graph, max_path_tokens=9, min_word_count=1).select(TextOptions)
    return Corpus(triples, tokenize_texts(paths, options), path_ids, np.arange(len(triples)))
