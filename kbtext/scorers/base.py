"""The scorer interface, and the methods that follow from a scorer's formula alone."""

from collections.abc import Callable, Mapping
from functools import partial, wraps
from typing import Any, Literal

import keras
import tensorflow as tf

from kbtext.data.graph import SIDES, Field, Side
from kbtext.errors import InvalidArgumentError
from kbtext.ops.grids import expand_as_columns, expand_as_grid, expand_as_rows, map_in_chunks
from kbtext.scorers.factorization import Factorization

Parameters = dict[str, Any]
"""Relation parameters by name, each of shape `(..., *shape)`. Composite scorers nest them."""
Shapes = dict[str, Any]
"""The shape of each parameter of one relation, by name."""
Distance = Literal["l1", "l2"]


class Scorer(keras.layers.Layer):
    """Scores triples from entity vectors and relation parameters. Higher is better.

    A scorer has no weights: the model owns the tables, and passes their rows as arguments. A
    subclass implements `shapes` and `score`, which is enough for training, text, ranking,
    prediction and export. The rest is optional:

    - For speed, implement `factorize_entities` or `factorize_relations`, and `is_factorized`.
      `TwoSided` derives these from a declaration.
    - For relation paths, implement `create_identity`, `compose_relations`, `invert_relation` and
      `compute_signature`.

    Example:
        ```python
        import tensorflow as tf

        import kbtext
        from kbtext.scorers import Scorer
        from kbtext.scorers.testing import check_scorer

        class BiasedDistMult(Scorer):
            def shapes(self):
                return {"scale": [self.dim], "bias": []}

            def score(self, head, parameters, tail):
                return tf.reduce_sum(head * parameters["scale"] * tail, -1) + parameters["bias"]

        check_scorer(BiasedDistMult)
        kbtext.register_scorer("biased-distmult", BiasedDistMult)
        run = kbtext.fit(scorer="biased-distmult")
        ```

    Args:
        dim: The size of an entity vector.
        distance: The `distance` setting, for a scorer that uses a norm.
        slices: The `slices` setting, for a scorer that has a hidden layer.
    """

    def __init__(self, dim: int, *, distance: Distance = "l2", slices: int = 4) -> None:
        super().__init__()
        self.dim = dim
        self.distance = distance
        self.slices = slices
        self.built = True

    def __init_subclass__(cls, **kwargs: Any) -> None:
        # `tf.nest` would treat a shape that is a list or a tuple as a structure of integers.
        super().__init_subclass__(**kwargs)
        if "shapes" in vars(cls):
            cls.shapes = _convert_returned_shapes(cls.shapes)  # type: ignore[assignment,method-assign]

    # The formula.

    def shapes(self) -> Shapes:
        """Return the shape of each parameter of one relation, by name.

        A subclass may return lists or tuples. Callers always receive `tf.TensorShape` values.
        """
        raise NotImplementedError(f"{type(self).__name__} must implement shapes")

    def score(self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor) -> tf.Tensor:
        """Score triples. The leading axes of all arguments broadcast against each other.

        There may be several leading axes, so index from the end, as in `axis=-1`. Use only
        operations that XLA can compile.

        Args:
            head: Shape `(..., entity_size)`.
            parameters: For each name in `shapes`, a tensor of shape `(..., *shape)`.
            tail: Shape `(..., entity_size)`.

        Returns:
            The scores, whose shape is the broadcast of the leading axes.
        """
        raise NotImplementedError(f"{type(self).__name__} must implement score")

    def call(self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor) -> tf.Tensor:
        return self.score(head, parameters, tail)

    def score_answers(
        self, side: Side, query_entities: tf.Tensor, parameters: Parameters, answers: tf.Tensor
    ) -> tf.Tensor:
        """Call `score` with `parameters`, `answers` on `side`, and `query_entities` opposite."""
        head, tail = (query_entities, answers) if side == "tail" else (answers, query_entities)
        return self.score(head, parameters, tail)

    def score_fields(
        self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor
    ) -> dict[Field, tf.Tensor]:
        """Return the `score` of `head`, `parameters` and `tail` for each field as the target.

        The three results differ only with reciprocal relations.
        """
        return dict.fromkeys((*SIDES, "relation"), self.score(head, parameters, tail))

    # All queries against all candidates.

    def score_entities(
        self, side: Side, query_entities: tf.Tensor, parameters: Parameters, candidates: tf.Tensor
    ) -> tf.Tensor:
        """Score every candidate entity for every query, from a factorization or else in chunks.

        Args:
            side: The side that the candidates take, `"head"` or `"tail"`.
            query_entities: The entities on the other side, of shape `(query_count, entity_size)`.
            parameters: Tensors of shape `(set_count, *shape)`. The queries form `set_count`
                consecutive blocks of equal size, each with one relation. In ranking, `set_count`
                is 1 or `query_count`.
            candidates: Shape `(candidate_count, entity_size)`.

        Returns:
            Shape `(query_count, candidate_count)`.
        """
        if factorization := self.factorize_entities(side, query_entities, parameters, candidates):
            return factorization.compute_scores()
        grid = expand_as_grid(query_entities, parameters, candidates)
        block_size, candidate_count = grid[0].shape[1], candidates.shape[0]
        float_count = block_size * candidate_count * self.count_intermediate_floats(side)
        scores = map_in_chunks(partial(self.score_answers, side), *grid, floats_per_row=float_count)
        return tf.reshape(scores, [query_entities.shape[0], candidate_count])

    def score_relations(
        self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor
    ) -> tf.Tensor:
        """Score every candidate relation for every query, from a factorization or else in chunks.

        Args:
            head: Shape `(query_count, entity_size)`.
            parameters: Tensors of shape `(candidate_count, *shape)`.
            tail: Shape `(query_count, entity_size)`.

        Returns:
            Shape `(query_count, candidate_count)`.
        """
        if factorization := self.factorize_relations(head, parameters, tail):
            return factorization.compute_scores()
        # Chunks of relations, not of queries, so that each matrix is read once.
        grid = expand_as_columns(head), expand_as_rows(parameters), expand_as_columns(tail)
        float_count = head.shape[0] * self.count_intermediate_floats("relation")
        return tf.transpose(map_in_chunks(self.score, *grid, floats_per_row=float_count))

    def factorize_entities(
        self, side: Side, query_entities: tf.Tensor, parameters: Parameters, candidates: tf.Tensor
    ) -> Factorization | None:
        """Return a factorization of `score_entities` for the same arguments, or None.

        Example:
            ```python
            from kbtext.scorers.factorization import build_factorization

            def factorize_entities(self, side, query_entities, parameters, candidates):
                block_size = query_entities.shape[0] // parameters["scale"].shape[0]
                scale = tf.repeat(parameters["scale"], block_size, axis=0)
                return build_factorization(query_entities * scale, candidates, "dot")
            ```
        """
        return None

    def factorize_relations(
        self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor
    ) -> Factorization | None:
        """Return a factorization of `score_relations` for the same arguments, or None."""
        return None

    # Performance hints. They select how scores are computed, and affect only rounding.

    def is_factorized(self, target: Field, *, shares_relation: bool) -> bool:
        """Test whether the scores for `target` have a factorization with no `DenseScores` term.

        Args:
            target: The field to predict.
            shares_relation: Whether all queries have one set of parameters, not one set each.
        """
        return False

    def count_intermediate_floats(self, target: Field) -> int:
        """Count the floats that `score` allocates for one query and one candidate of `target`."""
        return self.dim

    @property
    def prefers_shared_relation(self) -> bool:
        """Whether `score_entities` is faster on queries that share one relation."""
        return True

    @property
    def prefers_compilation(self) -> bool:
        """Whether XLA is faster than eager execution even for the few queries of one relation."""
        return False

    @property
    def prefers_cpu_kernel(self) -> bool:
        """Whether a partly factorized sum should forgo XLA to use this member's CPU kernel."""
        return False

    # Relation paths.

    def create_identity(self) -> Parameters:
        """Create the parameters of a relation that leaves entities unchanged, or else zeros."""
        return tf.nest.map_structure(tf.zeros, self.shapes())

    def compose_relations(self, first: Parameters, second: Parameters) -> Parameters:
        """Return the parameters of the relation that follows `first` and then `second`."""
        raise NotImplementedError(f"{type(self).__name__} does not implement compose_relations")

    def invert_relation(self, parameters: Parameters) -> Parameters:
        """Return the parameters of the same relation with its head and its tail exchanged."""
        raise NotImplementedError(f"{type(self).__name__} does not implement invert_relation")

    def compute_signature(self, parameters: Parameters) -> tf.Tensor:
        """Map `parameters` to `(relation_count, size)` vectors, close if they rank similarly."""
        raise NotImplementedError(f"{type(self).__name__} does not implement compute_signature")

    # Regularization and constraints.

    def compute_n3_penalty(
        self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor
    ) -> tf.Tensor:
        """Compute each triple's N3 penalty (Lacroix et al. 2018).

        It is the sum of the cubed magnitudes in `head`, `parameters` and `tail`.
        """
        cubes = map(self._compute_cubed_magnitudes, tf.nest.flatten((head, parameters, tail)))
        return sum(tf.reduce_sum(x, list(range(head.shape.rank - 1, x.shape.rank))) for x in cubes)

    def _compute_cubed_magnitudes(self, x: tf.Tensor) -> tf.Tensor:
        return tf.abs(x) * tf.square(x)

    def normalize_entities(self, entities: tf.Tensor) -> tf.Tensor:
        """Scale each vector of `entities` to unit length."""
        # XLA computes this form in place, whereas `l2_normalize` would copy the table.
        squared_norms = tf.reduce_sum(tf.square(entities), axis=-1, keepdims=True)
        return entities * tf.where(squared_norms > 0, tf.math.rsqrt(squared_norms), 0.0)

    # The layout of the tables.

    @property
    def entity_size(self) -> int:
        """The number of floats for one entity."""
        return self.dim

    @property
    def relation_size(self) -> int:
        """The number of floats for one relation."""
        return sum(shape.num_elements() for shape in self._list_shapes())

    def pack_parameters(self, parameters: Parameters) -> tf.Tensor:
        """Flatten `parameters` with one leading axis into rows of shape `(n, relation_size)`."""
        return tf.concat([tf.reshape(x, [x.shape[0], -1]) for x in tf.nest.flatten(parameters)], 1)

    def unpack_parameters(self, rows: tf.Tensor) -> Parameters:
        """Split `rows` of shape `(..., relation_size)` into named parameters, in name order."""
        shapes = self._list_shapes()
        parts = tf.split(rows, [shape.num_elements() for shape in shapes], axis=-1)
        tensors = [tf.reshape(x, rows.shape[:-1] + s) for x, s in zip(parts, shapes, strict=True)]
        return tf.nest.pack_sequence_as(self.shapes(), tensors)

    def _list_shapes(self) -> list[tf.TensorShape]:
        if shapes := tf.nest.flatten(self.shapes()):
            return shapes
        raise InvalidArgumentError(
            f"{type(self).__name__}.shapes: expected at least one parameter, whose shape may be [0]"
        )


def _convert_returned_shapes(method: Callable[[Any], Any]) -> Callable[[Any], Shapes]:
    def convert_shapes(shapes: Mapping[str, Any]) -> Shapes:
        return {
            name: convert_shapes(x) if isinstance(x, Mapping) else tf.TensorShape(x)
            for name, x in shapes.items()
        }

    @wraps(method)
    def get_shapes(scorer: Scorer) -> Shapes:
        shapes = method(scorer)
        if not isinstance(shapes, Mapping):
            raise InvalidArgumentError(
                f"{type(scorer).__name__}.shapes: expected a dict of shapes by name; got {shapes!r}"
            )
        return convert_shapes(shapes)

    return get_shapes
