import numpy as np
import pyarrow as pa
import tensorflow as tf

from kbtext.data.sentences import Sentences
from kbtext.text.sentence_tokens import tokenize_sentences


def test_tokenize_sentences_encodes_distances_that_reverse_with_the_entities():
    texts, spans = ["Long, long ago Ada Byron met Bob."] * 2, [[15, 24, 29, 32], [29, 32, 15, 24]]
    sentences = Sentences(pa.array(texts), np.array(spans))
    tokens = tokenize_sentences(sentences, max_tokens=7, min_count=1)
    words, head_distances, tail_distances = np.array(tokens.vocabulary)[
        tokens.ids[0, :6]
    ].T.tolist()
    assert words == ["long", "ago", "[XXX]", "met", "[YYY]", "."]
    assert [int(token.split()[0]) for token in head_distances] == [-2, -1, 0, 1, 2, 3]
    assert [int(token.split()[0]) for token in tail_distances] == [-4, -3, -2, -1, 0, 1]
    reversed_rows = tokens.reverse_rows(tf.constant(tokens.ids, tf.int64))
    np.testing.assert_array_equal(reversed_rows, tokens.ids[::-1])
