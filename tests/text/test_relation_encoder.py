import numpy as np
import pyarrow as pa
import pytest

from kbtext.config import Settings
from kbtext.scorers import ScorerOptions, build_scorer
from kbtext.text.options import TextOptions
from kbtext.text.path_tokens import tokenize_paths
from kbtext.text.relation_encoder import RelationEncoder
from tests.reference import pack_rows

PATHS = [
    "[XXX]:<-nsubjpass>:born:<prep>:in:<pobj>:[YYY]",
    "[XXX]:<-pobj>:in:<-prep>:born:<nsubjpass>:[YYY]",
    "[XXX]:<appos>:[YYY]",
]


def encode_paths(paths=PATHS, **overrides):
    """Return the encoder's weights by name, the token ids, and the packed parameters."""
    settings = Settings(dim=4, word_dim=3, filters=5, **overrides)
    tokens = tokenize_paths(pa.array(paths), max_tokens=9, min_count=1)
    scorer = build_scorer(settings.select(ScorerOptions))
    encoder = RelationEncoder(tokens, scorer, settings.select(TextOptions))
    weights = {weight.name: weight.numpy() for weight in encoder.weights}
    return weights, tokens.ids, pack_rows(encoder(tokens.ids.astype(np.int64)))


@pytest.mark.parametrize("window", [1, 2, 3])
def test_convolution_encoder_matches_numpy_and_ignores_padding(window):
    weights, ids, encoded = encode_paths(scorer="distmult", reciprocal=False, window=window)
    for row, actual in zip(ids, encoded, strict=True):
        words = weights["words"][row[row != 0]]
        windows = np.array([words[i : i + window].ravel() for i in range(len(words) - window + 1)])
        pooled = np.tanh(windows @ weights["kernel"] + weights["bias"]).max(axis=0)
        expected = pooled @ weights["map_0_0"] + weights["offset_0"]
        np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("paths", [PATHS, PATHS[2:]])
def test_convolution_encoder_accepts_path_shorter_than_window(paths):
    assert np.isfinite(encode_paths(paths, window=5)[2]).all()


def test_reversed_path_encodes_the_inverse_relation():
    forward, inverse = np.split(encode_paths()[2], 2, axis=1)
    np.testing.assert_allclose(inverse[:2], forward[1::-1], atol=1e-6)
    assert not np.allclose(forward[0], forward[1])


def test_matrix_parameter_is_a_weighted_sum_of_bases():
    paths = [f"[XXX]:<a>:word{i}:<b>:[YYY]" for i in range(9)]
    encoded = encode_paths(paths, scorer="bilinear", reciprocal=False, bases=2)[2]
    assert encoded.shape == (9, 16)
    assert np.linalg.matrix_rank(encoded - encoded[0], tol=1e-6) == 2


def test_bag_encoder_averages_token_vectors():
    weights, ids, encoded = encode_paths(scorer="distmult", reciprocal=False, encoder="bag")
    means = np.array([weights["words"][row[row != 0]].mean(axis=0) for row in ids])
    np.testing.assert_allclose(encoded, means @ weights["map_0_0"] + weights["offset_0"], atol=1e-6)
