"""The CPU kernels evaluate every factorization as TensorFlow does."""

from itertools import product

import numpy as np
import pytest

from kbtext.ranking.cpu_backend import evaluate_factorization
from kbtext.scorers import ScorerOptions, build_scorer
from kbtext.scorers.composites import build_entity_term, build_relation_term
from tests.scorers.cases import CASES, DECLARATIONS, create_inputs, declare_scorer


def assert_kernels_match_tensorflow(scorer, set_counts):
    heads, rows, tails, candidates = create_inputs(scorer)
    terms = [build_relation_term(scorer, heads, scorer.unpack_parameters(rows[:3]), tails)]
    for side, set_count in product(("head", "tail"), set_counts):
        parameters = scorer.unpack_parameters(rows[:set_count])
        terms.append(build_entity_term(scorer, side, heads, parameters, candidates))
    for term in terms:
        expected = np.array(term.compute_scores())
        np.testing.assert_allclose(evaluate_factorization(term)[:], expected, rtol=2e-4, atol=2e-4)


@pytest.mark.parametrize("reciprocal", [False, True])
@pytest.mark.parametrize(("name", "distance"), CASES)
def test_kernels_match_tensorflow_for_built_in_scorer(name, distance, reciprocal):
    scorer = build_scorer(ScorerOptions(name, 6, distance, reciprocal=reciprocal))
    assert_kernels_match_tensorflow(scorer, [1, 3, 6])


@pytest.mark.parametrize("name", ["modele-x", "modele", "modele+distmult"])
def test_kernels_match_tensorflow_with_reverse_sign(name):
    assert_kernels_match_tensorflow(build_scorer(ScorerOptions(name, 6, reverse_sign=True)), [6])


@pytest.mark.parametrize("declaration", DECLARATIONS, ids=str)
def test_kernels_match_tensorflow_for_any_declaration(declaration):
    assert_kernels_match_tensorflow(declare_scorer(*declaration), [6])
