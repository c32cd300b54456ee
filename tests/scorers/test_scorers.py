"""Every built-in scorer, against its formula in NumPy."""

from functools import partial

import numpy as np
import pytest
import tensorflow as tf

from kbtext.errors import InvalidArgumentError
from kbtext.registry import SCORERS
from kbtext.scorers import Scorer, ScorerOptions, TwoSided, build_scorer
from kbtext.scorers.testing import check_scorer
from tests import reference
from tests.scorers.cases import CASES, DECLARATIONS, create_inputs, declare_scorer

assert_close = partial(np.testing.assert_allclose, rtol=2e-4, atol=2e-4)


def test_every_built_in_scorer_has_a_reference_formula():
    assert SCORERS.built_in.keys() == reference.FORMULAS.keys()


@pytest.mark.parametrize(
    ("name", "distance"),
    # The L1 distance compiles slowly, and ModelE-X and TransE cover both of its forms.
    [
        pytest.param(name, distance, marks=[pytest.mark.slow] * is_slow)
        for name, distance in CASES
        for is_slow in [distance == "l1" and name not in ("modele-x", "transe")]
    ],
)
def test_built_in_scorer_passes_check_scorer(name, distance):
    options = ScorerOptions(name, 6, distance, reciprocal=False)

    def formula(head, parameters, tail):
        row = np.concatenate([x.ravel() for x in tf.nest.flatten(parameters)])
        return reference.compute_score(options, head, row, tail)

    is_composable = all(SCORERS[member].is_composable for member in name.split("+"))
    check_scorer(lambda *_, **__: build_scorer(options), formula, is_composable=is_composable)


@pytest.mark.parametrize("declaration", DECLARATIONS, ids=str)
def test_factorizations_follow_from_any_declaration(declaration):
    scorer = declare_scorer(*declaration)
    heads, rows, tails, candidates = create_inputs(scorer)
    parameters = scorer.unpack_parameters(rows)
    expected = scorer.score(heads[:, None], scorer.unpack_parameters(rows[None]), tails[:, None])
    assert_close(scorer.score_relations(heads, parameters, tails), expected)
    for side in ("head", "tail"):
        grid = heads[:, None], scorer.unpack_parameters(rows[:, None]), candidates[None]
        scores = scorer.score_entities(side, heads, parameters, candidates)
        assert_close(scores, scorer.score_answers(side, *grid))


def test_zero_distance_has_finite_gradient():
    scorer = build_scorer(ScorerOptions("modele-x", 6, reciprocal=False))
    entities, parameters = create_inputs(scorer)[0], scorer.unpack_parameters(tf.ones([6, 12]))
    with tf.GradientTape() as tape:
        tape.watch(entities)
        scores = scorer.score_entities("tail", entities, parameters, entities)
    assert np.isfinite(tape.gradient(scores, entities)).all()
    np.testing.assert_allclose(np.diag(scores), 0, atol=2e-3)


def test_n3_penalty_uses_modulus_of_complex_numbers():
    head, row, tail = tf.constant([[[3.0, 4.0]], [[0.0, -1.0]], [[0.0, 2.0]]])
    for name, expected in (("complex", 125 + 1 + 8), ("distmult", 27 + 64 + 1 + 8)):
        scorer = build_scorer(ScorerOptions(name, 2, reciprocal=False))
        penalty = scorer.compute_n3_penalty(head, scorer.unpack_parameters(row), tail)
        assert float(penalty[0]) == pytest.approx(expected)


def test_n3_penalty_uses_product_of_modele_x_parameters():
    scorer = build_scorer(ScorerOptions("modele-x", 1, reciprocal=False))
    one, parameters = tf.ones([1, 1]), scorer.unpack_parameters(tf.constant([[4.0, -0.5]]))
    assert float(scorer.compute_n3_penalty(one, parameters, one)[0]) == 1 + 8 + 1


def test_sum_normalizes_each_member_separately():
    scorer = build_scorer(ScorerOptions("modele+distmult", 2))
    normalized = scorer.normalize_entities(tf.constant([[3.0, 4.0, 0.0, 2.0]]))
    assert_close(normalized, [[0.6, 0.8, 0.0, 1.0]])


def test_reverse_sign_negates_every_method():
    plain, negated = (
        build_scorer(ScorerOptions("modele-x", 6, reverse_sign=sign)) for sign in (False, True)
    )
    heads, rows, tails, _ = create_inputs(plain)
    arguments = heads, plain.unpack_parameters(rows), tails
    assert_close(negated.score(*arguments), -plain.score(*arguments))
    expected = -plain.score_relations(*arguments)
    assert_close(negated.score_relations(*arguments), expected)
    assert_close(negated.factorize_relations(*arguments).compute_scores(), expected)
    expected = -plain.score_entities("head", *arguments)
    assert_close(negated.score_entities("head", *arguments), expected)
    assert_close(negated.factorize_entities("head", *arguments).compute_scores(), expected)


@pytest.mark.parametrize("name", ["modele-x", "transh", "stranse", "rotate", "complex", "bilinear"])
def test_identity_leaves_entities_unchanged(name):
    scorer = build_scorer(ScorerOptions(name, 6, reciprocal=False))
    h, _, t, _ = create_inputs(scorer)
    expected = -np.linalg.norm(h - t, axis=1) if scorer.is_distance else np.sum(h * t, axis=1)
    assert_close(scorer.score(h, scorer.create_identity(), t), expected)


def test_shapes_accepts_lists_and_tuples():
    class Mixed(Scorer):
        def shapes(self):
            return {"matrix": (self.dim, 2), "bias": [], "vector": tf.TensorShape([3])}

    assert all(isinstance(shape, tf.TensorShape) for shape in Mixed(4).shapes().values())
    assert Mixed(4).relation_size == 8 + 1 + 3


@pytest.mark.parametrize(("shapes", "message"), [([4], "a dict"), ({}, "at least one parameter")])
def test_invalid_shapes_raise(shapes, message):
    scorer = type("Invalid", (Scorer,), {"shapes": lambda self: shapes})(4)
    with pytest.raises(InvalidArgumentError, match=f"Invalid.shapes: expected {message}"):
        scorer.unpack_parameters(tf.zeros([1, 4]))


def test_translated_dot_product_raises():
    with pytest.raises(InvalidArgumentError, match="requires is_distance"):
        type("Invalid", (TwoSided,), {"is_translated": True})(4)
