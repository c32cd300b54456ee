import numpy as np
import pytest

from kbtext.registry import SCORERS
from kbtext.relation_paths.paths import PADDING_ID
from kbtext.scorers import ScorerOptions, build_scorer
from kbtext.scorers.composition import PathComposer


def to_complex(x):
    return x[:3] + 1j * x[3:]


def to_reals(z):
    return np.concatenate([z.real, z.imag])


# name: (forward(entity, relation_row), inverse(entity, relation_row))
TRANSFORMS = {
    "modele-x": (lambda x, r: x * r[:6] / r[6:], lambda x, r: x * r[6:] / r[:6]),
    "transe": (np.add, np.subtract),
    "rotate": tuple(
        lambda x, r, sign=sign: to_reals(to_complex(x) * np.exp(sign * 1j * r)) for sign in (1, -1)
    ),
    "distmult": (np.multiply, np.multiply),
    "complex": (
        lambda x, r: to_reals(to_complex(x) * to_complex(r)),
        lambda x, r: to_reals(to_complex(x) * to_complex(r).conj()),
    ),
    "bilinear": (lambda x, r: x @ r.reshape(6, 6), lambda x, r: r.reshape(6, 6) @ x),
}


def create_composer(**options):
    scorer = build_scorer(ScorerOptions(dim=6, **options))
    table = np.random.default_rng(0).normal(0, 1.5, (3, scorer.relation_size)).astype(np.float32)
    return PathComposer(scorer, table), table


@pytest.mark.parametrize("name", [name for name, x in SCORERS.built_in.items() if x.is_composable])
@pytest.mark.parametrize("path", [[0, 2, PADDING_ID], [4, 3, 0], [1, PADDING_ID, PADDING_ID]])
def test_composed_relation_equals_its_hops_in_sequence(name, path):
    composer, table = create_composer(scorer=name, reciprocal=False)
    start = end = np.random.default_rng(1).normal(size=6)
    for hop in (hop for hop in path if hop != PADDING_ID):
        end = TRANSFORMS[name][hop % 2](end, table[hop // 2])
    (row,) = composer.compose_rows(np.array([path]))
    np.testing.assert_allclose(TRANSFORMS[name][0](start, row), end, rtol=1e-4, atol=1e-4)


def test_inverse_hop_uses_learned_inverse_of_reciprocal_relation():
    composer, table = create_composer(scorer="bilinear")
    (a, a_inverse), (b, b_inverse), _ = table.reshape(3, 2, 6, 6)
    forward, inverse = composer.compose_rows(np.array([[0, 3]])).reshape(2, 6, 6)
    np.testing.assert_allclose([forward, inverse], [a @ b_inverse, b @ a_inverse], atol=1e-4)


def test_sum_composes_each_member():
    composer, table = create_composer(scorer="transe+distmult", reciprocal=False)
    expected = np.concatenate([table[0, :6] - table[1, :6], table[0, 6:] * table[1, 6:]])
    np.testing.assert_allclose(composer.compose_rows(np.array([[0, 3]]))[0], expected, rtol=1e-5)


def test_modele_x_relations_with_equal_ratios_have_equal_signatures():
    composer, table = create_composer(scorer="modele-x", reciprocal=False)
    table[1] = table[0] * np.tile([2, -1, 0.1, 3, -4, 1], 2)
    first, scaled, other = composer.compute_signatures(np.array([[0], [2], [4]]))
    np.testing.assert_allclose(first, scaled, atol=1e-5)
    assert np.abs(first - other).max() > 0.5
