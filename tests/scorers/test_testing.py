"""`check_scorer` accepts correct user-defined scorers, and names the method of a broken one."""

import numpy as np
import pytest
import tensorflow as tf

from kbtext.scorers import Diagonal, Scorer, TwoSided
from kbtext.scorers.factorization import build_factorization
from kbtext.scorers.operators import Operator
from kbtext.scorers.testing import check_scorer


def compute_distmult(head, parameters, tail):
    return np.sum(head * parameters["scale"] * tail)


class Minimal(Scorer):
    def shapes(self):
        return {"scale": [self.dim]}

    def score(self, head, parameters, tail):
        return tf.reduce_sum(head * parameters["scale"] * tail, -1)


class Biased(Minimal):
    def shapes(self):
        return super().shapes() | {"bias": ()}

    def score(self, head, parameters, tail):
        return super().score(head, parameters, tail) + parameters["bias"]


class UndeclaredFactorization(Minimal):
    def factorize_entities(self, side, query_entities, parameters, candidates):
        block_size = query_entities.shape[0] // parameters["scale"].shape[0]
        scale = tf.repeat(parameters["scale"], block_size, axis=0)
        return build_factorization(query_entities * scale, candidates, "dot")


class Factorized(UndeclaredFactorization):
    def is_factorized(self, target, *, shares_relation):
        return target != "relation"


class PositiveDiagonal(Operator):
    def apply(self, x, p):
        return x * tf.exp(p)

    def expand_dot_by_entity(self, x, p, y):
        return [(y * tf.exp(p), x)]


class CustomOperator(TwoSided):
    head = PositiveDiagonal()
    is_distance = True


class IncorrectFormula(Minimal):
    def score(self, head, parameters, tail):
        return -super().score(head, parameters, tail)


class NoBroadcasting(Minimal):
    def score(self, head, parameters, tail):
        return tf.reduce_sum(head * parameters["scale"] * tail, axis=1)


class IncorrectFactorization(Factorized):
    def factorize_entities(self, side, query_entities, parameters, candidates):
        return build_factorization(query_entities, candidates)


class TransposedRelations(Minimal):
    def score_relations(self, head, parameters, tail):
        return tf.transpose(super().score_relations(head, parameters, tail))


class NotCompilable(Minimal):
    def score(self, head, parameters, tail):
        return super().score(head.numpy(), parameters, tail)


class StoppedGradient(Minimal):
    def score(self, head, parameters, tail):
        return super().score(tf.stop_gradient(head), parameters, tail)


class ZeroIdentity(Minimal):
    def compose_relations(self, first, second):
        return {"scale": first["scale"] * second["scale"]}

    def invert_relation(self, parameters):
        return parameters


class ScaledTransE(TwoSided):
    head = Diagonal()
    is_distance = is_translated = True


@pytest.mark.parametrize(
    ("scorer_class", "formula"),
    [(Biased, None), (Factorized, compute_distmult), (CustomOperator, None)],
)
def test_check_scorer_accepts_correct_scorer(scorer_class, formula):
    check_scorer(scorer_class, formula)


@pytest.mark.parametrize(
    ("scorer_class", "message"),
    [
        (Scorer, r"shapes: raised NotImplementedError"),
        (IncorrectFormula, r"score \(one triple per row\)"),
        (NoBroadcasting, r"score \(each argument broadcast\): expected shape"),
        (IncorrectFactorization, r"factorize_entities \(side='head'"),
        (UndeclaredFactorization, r"is_factorized .*: expected True"),
        (TransposedRelations, r"score_relations .*: expected shape \(8, 3\); got \(3, 8\)"),
        (NotCompilable, r"score_entities \(compiled by XLA\): raised AttributeError"),
        (StoppedGradient, r"score_entities \(gradient\)"),
        (ZeroIdentity, r"create_identity"),
    ],
)
def test_check_scorer_names_failing_method(scorer_class, message):
    with pytest.raises(AssertionError, match=rf"^{scorer_class.__name__}\.{message}"):
        check_scorer(scorer_class, compute_distmult)


def test_check_scorer_rejects_declaration_that_does_not_compose():
    with pytest.raises(AssertionError, match=r"ScaledTransE\.invert_relation"):
        check_scorer(ScaledTransE, is_composable=True)
