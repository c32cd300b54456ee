"""The scorers and inputs that the tests of scorers and of ranking share."""

from itertools import product

import numpy as np
import tensorflow as tf

from kbtext.registry import SCORERS
from kbtext.scorers import TwoSided, operators

CASES = [
    *((name, "l2") for name in SCORERS.built_in if name != "modele-xl"),  # A synonym.
    *((name, "l1") for name in ("modele-x", "transe", "transh", "stranse", "rotate")),
    ("unstructured", "l1"),
    ("modele+distmult", "l2"),
    ("complex+modele-x", "l2"),
    ("transe+ntn", "l1"),
]

_OPERATORS = ["Projection", "Diagonal", "ComplexProduct", "Matrix"]
_COMPARISONS = ["dot", "l1", "l2", "l1 translated", "l2 translated"]
DECLARATIONS = list(product(_OPERATORS, ["Identity", *_OPERATORS, "tied"], _COMPARISONS))


def declare_scorer(head, tail, comparison):
    attributes = {
        "head": getattr(operators, head)(),
        "tail": getattr(operators, head if tail == "tied" else tail)(),
        "is_tied": tail == "tied",
        "is_distance": comparison != "dot",
        "is_translated": "translated" in comparison,
    }
    return type("Declared", (TwoSided,), attributes)(6, distance=comparison[:2])


def create_inputs(scorer):
    """Create six heads, relation rows and tails, and seven candidates."""
    rng = np.random.default_rng(0)
    entities, relations = (6, scorer.entity_size), (6, scorer.relation_size)
    shapes = entities, relations, entities, (7, scorer.entity_size)
    return [tf.constant(rng.normal(0, 0.6, shape), tf.float32) for shape in shapes]
