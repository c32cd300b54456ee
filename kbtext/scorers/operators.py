"""The transformations that a relation applies to an entity in a `TwoSided` scorer.

Throughout, `x` is an entity vector, `p` and `q` are operator parameters, and `y` is any vector.
Their leading axes broadcast.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from math import factorial, tau
from typing import ClassVar

import tensorflow as tf

from kbtext.ops.products import Pair, compute_dot, contract_tensors


class Operator(ABC):
    """A linear map of entity vectors, with one parameter tensor for each relation.

    A subclass implements `apply` and `expand_dot_by_entity`. The `expand_` methods return pairs of
    tensors whose dot products sum to the stated value. If no tensor depends on both the query and
    the candidate, scoring all candidates is a matrix product.

    Example:
        ```python
        class PositiveDiagonal(Operator):  # x ↦ x⊙exp(p)
            def apply(self, x, p):
                return x * tf.exp(p)

            def expand_dot_by_entity(self, x, p, y):
                return [(y * tf.exp(p), x)]

        class PositiveDistMult(TwoSided):
            head = PositiveDiagonal()
        ```

    Attributes:
        has_separable_norm: Whether no tensor from `expand_squared_norm` depends on both `x` and
            `p`, so that L2 distances factorize.
    """

    has_separable_norm: ClassVar[bool] = False

    def get_shape(self, dim: int) -> list[int] | None:
        """Return the shape of `p` for entities of size `dim`, or None if there is no parameter."""
        return [dim]

    def create_identity(self, dim: int) -> tf.Tensor:
        """Create the `p` that leaves entities of size `dim` unchanged."""
        return tf.zeros(self.get_shape(dim))

    @abstractmethod
    def apply(self, x: tf.Tensor, p: tf.Tensor) -> tf.Tensor:
        """Transform `x` of shape `(..., dim)` by `p`, into vectors of the same size."""

    @abstractmethod
    def expand_dot_by_entity(self, x: tf.Tensor, p: tf.Tensor, y: tf.Tensor) -> list[Pair]:
        """Expand ⟨apply(x, p), y⟩ so that no tensor combines `x` with `p` or `y`."""

    def expand_squared_norm(self, x: tf.Tensor, p: tf.Tensor) -> list[Pair]:
        """Expand ‖apply(x, p)‖², with `x` and `p` in separate tensors where that is possible."""
        transformed = self.apply(x, p)
        return [(transformed, transformed)]

    def compose(self, p: tf.Tensor, q: tf.Tensor) -> tf.Tensor:
        """Return the parameter that is equivalent to applying `p` and then `q`."""
        return self.apply(p, q)

    def compute_adjoint(self, p: tf.Tensor) -> tf.Tensor:
        """Compute the `q` with ⟨apply(x, p), y⟩ = ⟨x, apply(y, q)⟩."""
        return p

    def compute_coordinates(self, p: tf.Tensor) -> tf.Tensor:
        """Map `p` to vectors of shape `(n, size)` that are close for similar transformations."""
        return tf.reshape(p, [p.shape[0], -1])


class Elementwise(Operator):
    """An elementwise product of `x` and `p`, whose scores also factorize over relations."""

    @abstractmethod
    def expand_dot_by_relation(self, x: tf.Tensor, p: tf.Tensor, y: tf.Tensor) -> list[Pair]:
        """Expand ⟨apply(x, p), y⟩ so that no tensor combines `p` with `x` or `y`."""


class Identity(Operator):
    """x ↦ x, with no parameter. It is the default on both sides."""

    has_separable_norm = True

    def get_shape(self, dim: int) -> None:
        return None

    def apply(self, x: tf.Tensor, p: tf.Tensor) -> tf.Tensor:
        return x

    def expand_dot_by_entity(self, x: tf.Tensor, p: tf.Tensor, y: tf.Tensor) -> list[Pair]:
        return [(y, x)]


class Diagonal(Elementwise):
    """x ↦ x⊙p, which scales each dimension. `p` has shape `(dim,)`.

    Example:
        ```python
        class DistMult(TwoSided):  # ⟨h⊙p, t⟩
            head = Diagonal()
        ```
    """

    has_separable_norm = True

    def create_identity(self, dim: int) -> tf.Tensor:
        return tf.ones([dim])

    def apply(self, x: tf.Tensor, p: tf.Tensor) -> tf.Tensor:
        return x * p

    def expand_dot_by_entity(self, x: tf.Tensor, p: tf.Tensor, y: tf.Tensor) -> list[Pair]:
        return [(y * p, x)]

    def expand_dot_by_relation(self, x: tf.Tensor, p: tf.Tensor, y: tf.Tensor) -> list[Pair]:
        return [(y * x, p)]

    def expand_squared_norm(self, x: tf.Tensor, p: tf.Tensor) -> list[Pair]:
        return [(tf.square(x), tf.square(p))]


class ComplexProduct(Elementwise):
    """x ↦ x⊙p over `dim / 2` complex numbers, which rotates and scales each, as in ComplEx.

    `x` and `p` have shape `(dim,)`: the real parts, then the imaginary parts. `dim` must be even.
    """

    has_separable_norm = True

    def create_identity(self, dim: int) -> tf.Tensor:
        return tf.repeat([1.0, 0.0], dim // 2)

    def apply(self, x: tf.Tensor, p: tf.Tensor) -> tf.Tensor:
        (a, b), (c, d) = _split_complex(x), _split_complex(p)
        return tf.concat([a * c - b * d, a * d + b * c], axis=-1)

    def expand_dot_by_entity(self, x: tf.Tensor, p: tf.Tensor, y: tf.Tensor) -> list[Pair]:
        return [(_multiply_by_conjugate(y, p), x)]

    def expand_dot_by_relation(self, x: tf.Tensor, p: tf.Tensor, y: tf.Tensor) -> list[Pair]:
        return [(_multiply_by_conjugate(y, x), p)]

    def expand_squared_norm(self, x: tf.Tensor, p: tf.Tensor) -> list[Pair]:
        return [(compute_squared_moduli(x), compute_squared_moduli(p))]

    def compute_adjoint(self, p: tf.Tensor) -> tf.Tensor:
        real, imaginary = _split_complex(p)
        return tf.concat([real, -imaginary], axis=-1)


class Rotation(ComplexProduct):
    """x ↦ x⊙exp(ip), as in RotatE. `p` has shape `(dim / 2,)`, and holds angles in radians."""

    create_identity = Operator.create_identity

    def get_shape(self, dim: int) -> list[int]:
        return [dim // 2]

    def apply(self, x: tf.Tensor, p: tf.Tensor) -> tf.Tensor:
        return super().apply(x, _to_unit_complex(p))

    def expand_dot_by_entity(self, x: tf.Tensor, p: tf.Tensor, y: tf.Tensor) -> list[Pair]:
        return super().expand_dot_by_entity(x, _to_unit_complex(p), y)

    def expand_dot_by_relation(self, x: tf.Tensor, p: tf.Tensor, y: tf.Tensor) -> list[Pair]:
        return super().expand_dot_by_relation(x, _to_unit_complex(p), y)

    def expand_squared_norm(self, x: tf.Tensor, p: tf.Tensor) -> list[Pair]:
        return [(x, x)]

    def compose(self, p: tf.Tensor, q: tf.Tensor) -> tf.Tensor:
        return p + q

    def compute_adjoint(self, p: tf.Tensor) -> tf.Tensor:
        return -p

    def compute_coordinates(self, p: tf.Tensor) -> tf.Tensor:
        return _to_unit_complex(p)


class Projection(Operator):
    """x ↦ x − ⟨x, p⟩p/‖p‖², the projection onto a hyperplane, as in TransH.

    `p` has shape `(dim,)`. It is the normal of the hyperplane, and may have any length.
    """

    def apply(self, x: tf.Tensor, p: tf.Tensor) -> tf.Tensor:
        normal = tf.math.l2_normalize(p, axis=-1)
        return x - compute_dot(normal, x)[..., None] * normal

    def expand_dot_by_entity(self, x: tf.Tensor, p: tf.Tensor, y: tf.Tensor) -> list[Pair]:
        return [(self.apply(y, p), x)]

    def expand_squared_norm(self, x: tf.Tensor, p: tf.Tensor) -> list[Pair]:
        normal_component = compute_dot(tf.math.l2_normalize(p, axis=-1), x)[..., None]
        return [(x, x), (-normal_component, normal_component)]


class Matrix(Operator):
    """x ↦ xᵀp, a general linear map, as in the bilinear model. `p` has shape `(dim, dim)`."""

    def get_shape(self, dim: int) -> list[int]:
        return [dim, dim]

    def create_identity(self, dim: int) -> tf.Tensor:
        return tf.eye(dim)

    def apply(self, x: tf.Tensor, p: tf.Tensor) -> tf.Tensor:
        return contract_tensors("i,ij->j", x, p)

    def expand_dot_by_entity(self, x: tf.Tensor, p: tf.Tensor, y: tf.Tensor) -> list[Pair]:
        return [(contract_tensors("j,ij->i", y, p), x)]

    def compose(self, p: tf.Tensor, q: tf.Tensor) -> tf.Tensor:
        return p @ q

    def compute_adjoint(self, p: tf.Tensor) -> tf.Tensor:
        return tf.linalg.matrix_transpose(p)


def compute_squared_moduli(x: tf.Tensor) -> tf.Tensor:
    """Compute |z|² for each complex number of `x`, which holds real and then imaginary parts."""
    real, imaginary = _split_complex(x)
    return tf.square(real) + tf.square(imaginary)


def _multiply_by_conjugate(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    (a, b), (c, d) = _split_complex(x), _split_complex(y)
    return tf.concat([a * c + b * d, b * c - a * d], axis=-1)


@tf.custom_gradient
def _to_unit_complex(angles: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    """Compute cosines and then sines by half-angle series, since XLA's are not vectorized."""
    half = (angles - tau * tf.floor(angles / tau + 0.5)) / 2
    even, odd = (
        tf.math.polyval([(-1) ** n / factorial(2 * n + k) for n in range(6, -1, -1)], half * half)
        for k in (0, 1)
    )
    cos, sin = even * even - tf.square(half * odd), 2 * even * half * odd

    def compute_gradient(upstream: tf.Tensor) -> tf.Tensor:
        cos_gradient, sin_gradient = _split_complex(upstream)
        return sin_gradient * cos - cos_gradient * sin

    return tf.concat([cos, sin], axis=-1), compute_gradient


def _split_complex(x: tf.Tensor) -> list[tf.Tensor]:
    return tf.split(x, 2, axis=-1)
