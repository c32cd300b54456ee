"""The contract test for scorers. It needs no test framework."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import tensorflow as tf

from kbtext.data.graph import SIDES, Field, Side
from kbtext.ops import grids
from kbtext.scorers.base import Distance, Parameters, Scorer
from kbtext.scorers.composites import Reciprocal
from kbtext.scorers.factorization import DenseScores, DotProducts, Factorization, WeightedSum
from kbtext.scorers.two_sided import TwoSided
from kbtext.utils.arrays import Float64Array

Formula = Callable[[Float64Array, Parameters, Float64Array], float]

# These differ from each other and from the default `dim`, which exposes a mistaken axis.
_QUERY_COUNT, _CANDIDATE_COUNT, _RELATION_COUNT = 8, 7, 3
_TEST_CHUNK_FLOATS = 50
_DIFFERENCE_STEP = 1e-7
_GRADIENT_TOLERANCE = 1e-3


def check_scorer(
    scorer_class: Callable[..., Scorer],
    formula: Formula | None = None,
    *,
    dim: int = 6,
    distance: Distance = "l2",
    slices: int = 4,
    is_composable: bool | None = None,
    tolerance: float = 2e-4,
) -> None:
    """Check on random inputs that all methods of a scorer agree with its formula.

    This covers broadcasting, factorizations, the scores of all candidates (with and without
    reciprocal relations, whole and in chunks), XLA compilation, gradients, and composition.

    Example:
        ```python
        import numpy as np

        from kbtext.scorers.formulas import DistMult
        from kbtext.scorers.testing import check_scorer

        def compute_expected_score(head, parameters, tail):
            return np.sum(head * parameters["head"] * tail)

        check_scorer(DistMult, compute_expected_score)
        ```

    Args:
        scorer_class: A subclass of `Scorer` (not an instance), or a callable that takes the same
            arguments as its constructor.
        formula: Computes one triple's score from NumPy arrays without leading axes, as
            `formula(head, parameters, tail)`, where `parameters` is a dict by name. Without it,
            the reference is the scorer's own `score` on one triple at a time.
        dim: Passed to `scorer_class`.
        distance: Passed to `scorer_class`.
        slices: Passed to `scorer_class`.
        is_composable: Whether to check composition. By default, it is checked if the class defines
            its own `compose_relations`. Pass True for a `TwoSided` declaration that composes.
        tolerance: The relative and absolute tolerance for scores.

    Raises:
        AssertionError: If a method disagrees or raises. The message names the method.
    """
    scorer = scorer_class(dim, distance=distance, slices=slices)
    if is_composable is None:
        defaults = Scorer.compose_relations, TwoSided.compose_relations
        is_composable = type(scorer).compose_relations not in defaults
    for is_reciprocal in (False, True):
        checker = _Checker(scorer, formula, tolerance, is_reciprocal=is_reciprocal)
        checker.check_triples()
        checker.check_candidates()
        if is_composable:
            checker.check_composition()
        if not is_reciprocal:
            checker.check_compilation()


class _Inputs(NamedTuple):
    """Rows of the entity and relation tables, as tensors or as NumPy arrays."""

    heads: Any
    relations: Any
    tails: Any
    candidates: Any


class _Case(NamedTuple):
    """A call of a scoring method.

    Attributes:
        method: The name of the method.
        details: Describes the arguments in an error message.
        target: The field whose ranking the scores are for.
        get_arguments: Returns the method's arguments.
        get_triples: Returns head, relation and tail rows that broadcast to the shape of the scores.
    """

    method: str
    details: str
    target: Field
    get_arguments: Callable[[_Inputs], tuple[Any, ...]]
    get_triples: Callable[[_Inputs], tuple[Any, ...]]


class _Checker:
    def __init__(
        self, scorer: Scorer, formula: Formula | None, tolerance: float, *, is_reciprocal: bool
    ) -> None:
        self._inner, self._formula, self._is_reciprocal = scorer, formula, is_reciprocal
        self._scorer = Reciprocal(scorer) if is_reciprocal else scorer
        self._assert_close = partial(_assert_close, tolerance=tolerance)
        self._rng = np.random.default_rng(0)
        with self._report_errors("shapes"):
            self._shapes = scorer.shapes()
            entities = _QUERY_COUNT, scorer.entity_size
            relations = _QUERY_COUNT, self._scorer.relation_size
        shapes = entities, relations, entities, (_CANDIDATE_COUNT, scorer.entity_size)
        self._inputs = _Inputs(
            *(tf.constant(self._rng.normal(0, 0.6, x), "float32") for x in shapes)
        )

    def check_triples(self) -> None:
        """Check `score`, first on aligned rows and then with broadcasting, and its variants."""
        scorer, case = self._scorer, self._create_triple_case("one triple per row", _align_rows)
        self._check_case(case)
        self._check_case(self._create_triple_case("each argument broadcast", _broadcast_rows))
        with self._report_errors("score_fields"):
            for target, scores in scorer.score_fields(*case.get_arguments(self._inputs)).items():
                self._assert_close(scores, self._compute_expected(case._replace(target=target)))
        with self._report_errors("call"):
            scores = scorer(*case.get_arguments(self._inputs))
            self._assert_close(scores, self._compute_expected(case))
            _assert_true(not scorer.weights, "expected no weights, since the model owns the tables")

    def check_candidates(self) -> None:
        """Check the factorizations and the scores of all candidates, for each layout of queries."""
        for side in SIDES:
            for set_count in (1, 2, _QUERY_COUNT):
                case = self._create_entity_case(side, set_count)
                expected = self._compute_expected(case)
                with self._report_errors("score_answers", case.details):
                    grid = grids.expand_as_grid(*case.get_arguments(self._inputs)[1:])
                    scores = self._scorer.score_answers(side, *grid)
                    self._assert_close(np.reshape(scores, expected.shape), expected)
                # Ranking never uses several blocks of several queries.
                shares_relation = {1: True, _QUERY_COUNT: False}.get(set_count)
                self._check_factorization(case, expected, shares_relation)
                self._check_case(case, expected)
        case = self._create_relation_case()
        expected = self._compute_expected(case)
        self._check_factorization(case, expected, shares_relation=False)
        self._check_case(case, expected)

    def check_compilation(self) -> None:
        """Check the scores and gradients under XLA, along one random direction."""
        cases = [self._create_entity_case("head", _QUERY_COUNT), self._create_relation_case()]
        direction = [self._rng.normal(size=x.shape) for x in self._inputs]
        for case in cases:

            @tf.function(jit_compile=True, autograph=False)
            def run_compiled(inputs: _Inputs, case: _Case = case) -> Any:
                return _differentiate(partial(self._call_method, case), inputs)

            with self._report_errors(case.method, "compiled by XLA"), _use_small_chunks():
                scores, gradients = run_compiled(self._inputs)
                self._assert_close(scores, self._compute_expected(case))
            with self._report_errors(case.method, "gradient"):
                expected = self._compute_expected_slope(case, direction)
                _assert_close(_project(gradients, direction), expected, _GRADIENT_TOLERANCE)

    def check_composition(self) -> None:
        """Check the algebraic laws of composition. Relations are equal if their scores are."""
        scorer, (heads, relations, tails, _) = self._scorer, self._inputs
        a, b, c = (scorer.unpack_parameters(tf.roll(relations, i, axis=0)) for i in range(3))
        compose, invert = scorer.compose_relations, scorer.invert_relation

        def assert_equivalent(actual: Parameters, expected: Parameters) -> None:
            self._assert_close(*(scorer.score(heads, x, tails) for x in (actual, expected)))

        with self._report_errors("invert_relation", "expected head and tail to be exchanged"):
            self._assert_close(scorer.score(tails, invert(a), heads), scorer.score(heads, a, tails))
        with self._report_errors("compose_relations", "expected it to be associative"):
            assert_equivalent(compose(compose(a, b), c), compose(a, compose(b, c)))
        with self._report_errors("compose_relations", "expected inversion to reverse a path"):
            assert_equivalent(invert(compose(a, b)), compose(invert(b), invert(a)))
        with self._report_errors(
            "create_identity", "expected it to be neutral in compose_relations"
        ):
            identity = tf.nest.map_structure(
                lambda x, like: tf.broadcast_to(x, like.shape), scorer.create_identity(), a
            )
            assert_equivalent(compose(identity, a), a)
            assert_equivalent(compose(a, identity), a)
        with self._report_errors("compute_signature"):
            signatures = np.asarray(scorer.compute_signature(a))
            is_matrix = signatures.ndim == 2 and len(signatures) == _QUERY_COUNT
            _assert_true(is_matrix, f"expected one row per relation; got shape {signatures.shape}")
            _assert_true(np.isfinite(signatures).all(), "expected finite values")

    def _create_triple_case(self, details: str, get_triples: Callable[[_Inputs], Any]) -> _Case:
        def get_arguments(inputs: _Inputs) -> tuple[Any, ...]:
            heads, relations, tails = get_triples(inputs)
            return heads, self._scorer.unpack_parameters(relations), tails

        return _Case("score", details, "relation", get_arguments, get_triples)

    def _create_entity_case(self, side: Side, set_count: int) -> _Case:
        def get_arguments(inputs: _Inputs) -> tuple[Any, ...]:
            parameters = self._scorer.unpack_parameters(inputs.relations[:set_count])
            return side, inputs.heads, parameters, inputs.candidates

        def get_triples(inputs: _Inputs) -> tuple[Any, ...]:
            set_indices = np.arange(_QUERY_COUNT) * set_count // _QUERY_COUNT
            relations = tf.gather(inputs.relations, set_indices[:, None])
            triples = inputs.heads[:, None], relations, inputs.candidates[None]
            return triples if side == "tail" else triples[::-1]

        details = f"side={side!r}, {_QUERY_COUNT} queries, {set_count} parameter sets"
        return _Case("score_entities", details, side, get_arguments, get_triples)

    def _create_relation_case(self) -> _Case:
        def get_arguments(inputs: _Inputs) -> tuple[Any, ...]:
            parameters = self._scorer.unpack_parameters(inputs.relations[:_RELATION_COUNT])
            return inputs.heads, parameters, inputs.tails

        def get_triples(inputs: _Inputs) -> tuple[Any, ...]:
            relations = inputs.relations[None, :_RELATION_COUNT]
            return inputs.heads[:, None], relations, inputs.tails[:, None]

        details = f"{_QUERY_COUNT} queries, {_RELATION_COUNT} relations"
        return _Case("score_relations", details, "relation", get_arguments, get_triples)

    def _call_method(self, case: _Case, inputs: _Inputs) -> tf.Tensor:
        return getattr(self._scorer, case.method)(*case.get_arguments(inputs))

    def _check_case(self, case: _Case, expected: Float64Array | None = None) -> None:
        with self._report_errors(case.method, case.details):
            expected = self._compute_expected(case) if expected is None else expected
            self._assert_close(self._call_method(case, self._inputs), expected)
        with self._report_errors(case.method, f"{case.details}, in chunks"), _use_small_chunks():
            self._assert_close(self._call_method(case, self._inputs), expected)

    def _check_factorization(
        self, case: _Case, expected: Float64Array, shares_relation: bool | None
    ) -> None:
        method = case.method.replace("score", "factorize")
        with self._report_errors(method, case.details):
            factorization = self._call_method(case._replace(method=method), self._inputs)
            terms = _list_terms(factorization) if factorization else []
            if factorization:
                self._assert_close(factorization.compute_scores(), expected)
            pairs = (pair for x in terms if isinstance(x, DotProducts) for pair in x.pairs)
            for shape in (factor.shape for pair in pairs for factor in pair):
                is_separated = 1 in (shape[-2], shape[:-2].num_elements())
                _assert_true(is_separated, f"a factor spans queries and candidates: shape {shape}")
        if shares_relation is not None:
            with self._report_errors("is_factorized", case.details):
                actual = self._scorer.is_factorized(case.target, shares_relation=shares_relation)
                has_factors = bool(terms) and not any(isinstance(x, DenseScores) for x in terms)
                _assert_true(actual == has_factors, f"expected {has_factors}, to match {method}")

    def _compute_expected(self, case: _Case, inputs: _Inputs | None = None) -> Float64Array:
        """Compute the scores of `case` with the reference, one triple at a time."""
        rows = [np.asarray(x, np.float64) for x in case.get_triples(inputs or self._inputs)]
        shape = np.broadcast_shapes(*(x.shape[:-1] for x in rows))
        heads, relations, tails = (np.broadcast_to(x, (*shape, x.shape[-1])) for x in rows)
        scores = [
            self._score_triple(heads[i], relations[i], tails[i], case.target)
            for i in np.ndindex(shape)
        ]
        return np.reshape(scores, shape)

    def _score_triple(self, head: Any, relation: Any, tail: Any, target: Field) -> float:
        if not self._is_reciprocal:
            return self._apply_formula(head, relation, tail)
        forward, inverse = np.split(relation, 2)
        if target == "tail":
            return self._apply_formula(head, forward, tail)
        head_score = self._apply_formula(tail, inverse, head)
        if target == "head":
            return head_score
        return (head_score + self._apply_formula(head, forward, tail)) / 2

    def _apply_formula(self, head: Any, relation: Any, tail: Any) -> float:
        if self._formula is None:
            head, relation, tail = (tf.constant(x[None], "float32") for x in (head, relation, tail))
            scores = self._inner.score(head, self._inner.unpack_parameters(relation), tail)
            _assert_true(
                scores.shape == [1], f"expected shape (1,) for one triple; got {scores.shape}"
            )
            return float(scores[0])
        shapes = tf.nest.flatten(self._shapes)
        parts = np.split(
            relation, np.cumsum([shape.num_elements() for shape in shapes[:-1]], dtype=int)
        )
        arrays = [x.reshape(shape.as_list()) for x, shape in zip(parts, shapes, strict=True)]
        return float(self._formula(head, tf.nest.pack_sequence_as(self._shapes, arrays), tail))

    def _compute_expected_slope(self, case: _Case, direction: list[Float64Array]) -> float:
        """Differentiate the formula numerically in float64, or else `score` automatically."""
        if self._formula is None:
            score_case = self._create_triple_case(case.details, case.get_triples)
            _, gradients = _differentiate(partial(self._call_method, score_case), self._inputs)
            return _project(gradients, direction)

        def compute_objective(step: float) -> float:
            pairs = zip(self._inputs, direction, strict=True)
            inputs = _Inputs(*(np.asarray(x) + step * offset for x, offset in pairs))
            return np.sin(self._compute_expected(case, inputs)).sum()

        difference = compute_objective(_DIFFERENCE_STEP) - compute_objective(-_DIFFERENCE_STEP)
        return difference / (2 * _DIFFERENCE_STEP)

    @contextmanager
    def _report_errors(self, method: str, details: str = "") -> Iterator[None]:
        """Raise any error in the block as an `AssertionError` that names `method`."""
        try:
            yield
        except Exception as error:
            context = ", ".join(filter(None, [details, "reciprocal" * self._is_reciprocal]))
            subject = f"{type(self._inner).__name__}.{method}" + (
                f" ({context})" if context else ""
            )
            reason = error if isinstance(error, AssertionError) else f"raised {error!r}"
            raise AssertionError(f"{subject}: {reason}") from error


def _align_rows(inputs: _Inputs) -> tuple[Any, ...]:
    return inputs.heads, inputs.relations, inputs.tails


def _broadcast_rows(inputs: _Inputs) -> tuple[Any, ...]:
    relations = inputs.relations[None, :_RELATION_COUNT, None]
    return inputs.heads[:2, None, None], relations, inputs.tails[None, None, :5]


def _use_small_chunks() -> Any:
    return mock.patch.object(grids, "_MAX_CHUNK_FLOATS", _TEST_CHUNK_FLOATS)


def _differentiate(
    function: Callable[[_Inputs], tf.Tensor], inputs: _Inputs
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """Return the scores, and the gradients of the sum of their sines."""
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        scores = function(inputs)
        objective = tf.reduce_sum(tf.sin(scores))
    gradients = tape.gradient(objective, inputs, unconnected_gradients="zero")
    return scores, [tf.convert_to_tensor(gradient) for gradient in gradients]


def _project(gradients: list[tf.Tensor], direction: list[Float64Array]) -> float:
    return sum(np.sum(np.asarray(x) * y) for x, y in zip(gradients, direction, strict=True))


def _list_terms(factorization: Factorization) -> list[Factorization]:
    if isinstance(factorization, WeightedSum):
        return [leaf for term in factorization.terms for leaf in _list_terms(term)]
    return [factorization]


def _assert_close(actual: Any, expected: Any, tolerance: float) -> None:
    actual, expected = np.asarray(actual), np.asarray(expected)
    _assert_true(
        actual.shape == expected.shape, f"expected shape {expected.shape}; got {actual.shape}"
    )
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=False)


def _assert_true(condition: Any, message: str) -> None:
    if not condition:  # `assert` would be skipped under `python -O`.
        raise AssertionError(message)
