"""Scorers that transform each entity and compare the results, and their factorizations."""

from typing import Any, ClassVar

import tensorflow as tf

from kbtext.data.graph import OTHER_SIDE, SIDES, Field, Side
from kbtext.errors import InvalidArgumentError
from kbtext.ops.constants import EPSILON
from kbtext.ops.grids import count_parameter_sets, expand_as_columns, expand_as_grid, expand_as_rows
from kbtext.ops.products import sum_dot_products
from kbtext.scorers.base import Parameters, Scorer, Shapes
from kbtext.scorers.comparisons import COMPARISONS
from kbtext.scorers.factorization import (
    DenseScores,
    DotProducts,
    Factorization,
    L1Distances,
    build_factorization,
)
from kbtext.scorers.operators import Diagonal, Elementwise, Identity, Matrix, Operator


class TwoSided(Scorer):
    """A scorer of the form `compare(head_operator(h) + shift, tail_operator(t))`.

    A subclass only sets the attributes below. `shapes`, `score` and the factorizations follow from
    them, so a formula that needs its own `score` should subclass `Scorer` instead. The parameters
    are named `"head"`, `"tail"` and `"shift"`, and each exists only if the declaration uses it.

    Example:
        ```python
        class ScaledTransE(TwoSided):  # −‖h⊙a + shift − t‖
            head = Diagonal()
            is_distance = True
            is_translated = True
        ```

    Attributes:
        head: The operator on the head entity, from `kbtext.scorers.operators`.
        tail: The operator on the tail entity.
        is_tied: Whether the tail operator uses the head operator's parameter.
        is_distance: Whether `compare` is the negated L1 or L2 distance, as the `distance` setting
            selects. Otherwise it is the dot product.
        is_translated: Whether there is a shift. It requires `is_distance`.
    """

    head: ClassVar[Operator] = Identity()
    tail: ClassVar[Operator] = Identity()
    is_tied: ClassVar[bool] = False
    is_distance: ClassVar[bool] = False
    is_translated: ClassVar[bool] = False

    def __init__(self, dim: int, **kwargs: Any) -> None:
        if self.is_translated and not self.is_distance:
            name = type(self).__name__
            raise InvalidArgumentError(f"{name}: is_translated=True requires is_distance=True")
        super().__init__(dim, **kwargs)

    @property
    def comparison(self) -> str:
        """The key of `compare` in `COMPARISONS`."""
        return self.distance if self.is_distance else "dot"

    def shapes(self) -> Shapes:
        shapes = {
            "head": self.head.get_shape(self.dim),
            "tail": None if self.is_tied else self.tail.get_shape(self.dim),
            "shift": [self.dim] if self.is_translated else None,
        }
        return {name: shape for name, shape in shapes.items() if shape is not None}

    def score(self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor) -> tf.Tensor:
        is_head_set = head.shape.rank == tail.shape.rank == 3 and tail.shape[1] == 1 < head.shape[1]
        if is_head_set and self.comparison == "dot":  # Transform each tail, and not its many heads.
            query, parameter = self._compute_query("tail", tail, parameters), parameters.get("head")
            return sum_dot_products(self.head.expand_dot_by_entity(head, parameter, query))
        query = self._compute_query("head", head, parameters)
        return COMPARISONS[self.comparison](query, self._apply_operator("tail", tail, parameters))

    def factorize_entities(
        self, side: Side, query_entities: tf.Tensor, parameters: Parameters, candidates: tf.Tensor
    ) -> Factorization | None:
        blocks, grid_parameters, columns = expand_as_grid(query_entities, parameters, candidates)
        query = self._compute_query(OTHER_SIDE[side], blocks, grid_parameters)
        operator, parameter = self._get_operator(side), self._get_parameter(side, grid_parameters)
        set_count = count_parameter_sets(parameters)

        if self.comparison == "dot":
            return DotProducts(operator.expand_dot_by_entity(columns, parameter, query))
        if self.comparison in ("l1", "l2") and (parameter is None or set_count == 1):
            # The transformed candidates are the same for all queries.
            transformed = self._apply_operator(side, candidates, parameters)
            queries = tf.reshape(query, query_entities.shape)
            return build_factorization(queries, transformed, self.comparison)
        if self.comparison == "l2":
            # ‖u − v‖² = −2⟨u, v⟩ + ‖u‖² + ‖v‖²
            cross_terms = operator.expand_dot_by_entity(columns, parameter, -2 * query)
            norms = [*operator.expand_squared_norm(columns, parameter), (query, query)]
            distances = DotProducts(cross_terms + norms, is_squared_distance=True)
            if operator.has_separable_norm:
                return distances
            return DenseScores(distances.compute_scores())
        if self._is_diagonal_l1 and set_count == query_entities.shape[0]:
            queries = tf.reshape(query, query_entities.shape)
            return L1Distances((queries, self._get_parameter(side, parameters)), (1, candidates))
        return None

    def factorize_relations(
        self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor
    ) -> Factorization | None:
        if not self._has_relation_factors:
            return None
        if self.is_translated:
            return build_factorization(tail - head, parameters["shift"], self.comparison)
        if self.comparison == "l1":
            return L1Distances((head, tail), (parameters["head"], parameters["tail"]))

        assert isinstance(self.head, Elementwise)
        h, t, p = expand_as_rows(head), expand_as_rows(tail), expand_as_columns(parameters)
        # ⟨h⊙a, t⊙b⟩ = ⟨h⊙(a⊙b), t⟩, so two diagonals act as one on the head.
        joint = p["head"] * p["tail"] if "tail" in p else p["head"]
        if self.comparison == "dot":
            return DotProducts(self.head.expand_dot_by_relation(h, joint, t))
        cross_terms = self.head.expand_dot_by_relation(h, joint, -2 * t)
        head_norm = self.head.expand_squared_norm(h, p["head"])
        tail_norm = self.tail.expand_squared_norm(t, p.get("tail"))
        return DotProducts(cross_terms + head_norm + tail_norm, is_squared_distance=True)

    def is_factorized(self, target: Field, *, shares_relation: bool) -> bool:
        if target == "relation":
            return self._has_relation_factors
        operator = self._get_operator(target)
        if self.comparison == "l2":
            return shares_relation or operator.has_separable_norm
        if self.comparison == "l1":
            has_parameter = self._get_parameter(target, self.shapes()) is not None
            return shares_relation or self._is_diagonal_l1 or not has_parameter
        return self.comparison == "dot"

    @property
    def prefers_shared_relation(self) -> bool:
        is_general_l1 = self.comparison == "l1" and not self._is_diagonal_l1
        return Matrix in self._operator_types or is_general_l1

    @property
    def prefers_cpu_kernel(self) -> bool:
        return self._is_diagonal_l1

    def create_identity(self) -> Parameters:
        sides = (side for side in SIDES if side in self.shapes())
        zeros = super().create_identity()
        return zeros | {side: self._get_operator(side).create_identity(self.dim) for side in sides}

    def compose_relations(self, first: Parameters, second: Parameters) -> Parameters:
        """Compose each side separately: h⊙a = x⊙b and x⊙c = t⊙d give h⊙a⊙c = t⊙b⊙d."""
        if self.is_translated:
            return {"shift": first["shift"] + second["shift"]}
        sides = (side for side in SIDES if side in first)
        return {side: self._get_operator(side).compose(first[side], second[side]) for side in sides}

    def invert_relation(self, parameters: Parameters) -> Parameters:
        if self.is_translated:
            return {"shift": -parameters["shift"]}
        if "tail" in parameters:
            return {"head": parameters["tail"], "tail": parameters["head"]}
        return {"head": self.head.compute_adjoint(parameters["head"])}

    def compute_signature(self, parameters: Parameters) -> tf.Tensor:
        if self.is_translated:
            return parameters["shift"]
        # The scale of a product does not affect the ranking.
        return tf.math.l2_normalize(self.head.compute_coordinates(parameters["head"]), -1, EPSILON)

    @property
    def _operator_types(self) -> tuple[type[Operator], type[Operator]]:
        return type(self.head), type(self.tail)

    @property
    def _is_diagonal_l1(self) -> bool:
        """Whether `L1Distances` can score entities without transforming the candidates first."""
        return self.comparison == "l1" and set(self._operator_types) <= {Diagonal, Identity}

    @property
    def _has_relation_factors(self) -> bool:
        """Whether the score separates into factors of the entity pair and of the relation."""
        names = self.shapes().keys()
        if names == {"shift"}:
            return True
        if names == set(SIDES):
            return self._operator_types == (Diagonal, Diagonal)
        if names != {"head"} or self.is_tied or not isinstance(self.head, Elementwise):
            return False
        return self.comparison == "dot" or (
            self.comparison == "l2" and self.head.has_separable_norm
        )

    def _get_operator(self, side: Side) -> Operator:
        return self.head if side == "head" else self.tail

    def _get_parameter(self, side: Side, parameters: Parameters) -> tf.Tensor | None:
        return parameters.get("head" if self.is_tied else side)

    def _apply_operator(self, side: Side, x: tf.Tensor, parameters: Parameters) -> tf.Tensor:
        return self._get_operator(side).apply(x, self._get_parameter(side, parameters))

    def _compute_query(self, side: Side, x: tf.Tensor, parameters: Parameters) -> tf.Tensor:
        """Transform `x` on `side` and include the shift, using u + r − v = u − (v − r)."""
        transformed = self._apply_operator(side, x, parameters)
        if not self.is_translated:
            return transformed
        shift = parameters["shift"]
        return transformed + shift if side == "head" else transformed - shift
