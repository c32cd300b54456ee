"""The built-in scorers, except the neural ones. Each has d = `dim` parameters per entity."""

from collections.abc import Callable

import tensorflow as tf

from kbtext.data.graph import Field, Side
from kbtext.ops.constants import EPSILON
from kbtext.ops.products import compute_dot
from kbtext.scorers.base import Parameters, Scorer, Shapes
from kbtext.scorers.operators import (
    ComplexProduct,
    Diagonal,
    Matrix,
    Projection,
    Rotation,
    compute_squared_moduli,
)
from kbtext.scorers.two_sided import TwoSided


class ModelEX(TwoSided):
    """−‖h⊙r_h − t⊙r_t‖, with 2d parameters per relation (Rosset 2017)."""

    head = tail = Diagonal()
    is_distance = True

    def compute_n3_penalty(
        self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor
    ) -> tf.Tensor:
        """Penalize r_h⊙r_t, which alone couples h to t. Separate terms would equalize the two."""
        joint = {"joint": parameters["head"] * parameters["tail"]}
        return super().compute_n3_penalty(head, joint, tail)

    def compute_signature(self, parameters: Parameters) -> tf.Tensor:
        """Encode each ratio r_h / r_t as an angle, since h·r_h = t·r_t depends on it alone."""
        a, b = parameters["head"], parameters["tail"]
        double_angles = tf.concat([a * a - b * b, 2 * a * b], axis=-1)
        return double_angles / tf.tile(tf.maximum(a * a + b * b, EPSILON), [1, 2])


class StructuredEmbedding(TwoSided):
    """−‖hᵀW_h − tᵀW_t‖, with 2d² parameters per relation (Bordes et al. 2011).

    Yang et al. (2015) call it Distance, and Rosset (2017) ModelE-XL.
    """

    head = tail = Matrix()
    is_distance = True


class TransE(TwoSided):
    """−‖h + r − t‖, with d parameters per relation (Bordes et al. 2013)."""

    is_distance = is_translated = True


class TransH(TransE):
    """−‖h⊥ + r − t⊥‖, where x⊥ = x − ⟨x, w⟩w/‖w‖², with 2d per relation (Wang et al. 2014)."""

    head = tail = Projection()
    is_tied = True


class TransR(TransE):
    """−‖hᵀW + r − tᵀW‖, with d² + d parameters per relation (Lin et al. 2015)."""

    head = tail = Matrix()
    is_tied = True


class STransE(TransE):
    """−‖hᵀW_h + r − tᵀW_t‖, with 2d² + d parameters per relation (Nguyen et al. 2016)."""

    head = tail = Matrix()


class RotatE(TwoSided):
    """−‖h⊙e^{iθ} − t‖ over d/2 complex numbers, with d/2 angles per relation (Sun et al. 2019)."""

    head = Rotation()
    is_distance = True

    @property
    def comparison(self) -> str:
        return "complex_l1" if self.distance == "l1" else "l2"


class DistMult(TwoSided):
    """⟨h⊙r, t⟩, with d parameters per relation (Yang et al. 2015)."""

    head = Diagonal()


class ComplEx(TwoSided):
    """Re⟨h⊙r, t̄⟩ over d/2 complex numbers, with d floats per relation (Trouillon et al. 2016)."""

    head = ComplexProduct()

    def _compute_cubed_magnitudes(self, x: tf.Tensor) -> tf.Tensor:
        return _compute_cubed_sqrt(compute_squared_moduli(x))


class Bilinear(TwoSided):
    """hᵀWt, with d² parameters per relation (Nickel et al. 2011; Yang et al. 2015)."""

    head = Matrix()


class UnstructuredDot(TwoSided):
    """⟨h, t⟩, with no relation parameters (Rosset 2017)."""

    def shapes(self) -> Shapes:
        # An empty parameter still has a leading axis for the relations, which avoids special cases.
        return {"empty": [0]}

    def score(self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor) -> tf.Tensor:
        return super().score(head, parameters, tail) + tf.reduce_sum(parameters["empty"], -1)


class Unstructured(UnstructuredDot):
    """−‖h − t‖, with no relation parameters (Bordes et al. 2012)."""

    is_distance = True


class ZeroScorer(UnstructuredDot):
    """0 for every triple, so that evidence alone determines the ranking."""

    def _compute_query(self, side: Side, x: tf.Tensor, parameters: Parameters) -> tf.Tensor:
        return 0 * x


class ModelE(Scorer):
    """⟨h, r_h⟩ + ⟨t, r_t⟩, with 2d parameters per relation (Riedel et al. 2013)."""

    prefers_shared_relation = False

    def shapes(self) -> Shapes:
        return {"head": [self.dim], "tail": [self.dim]}

    def score(self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor) -> tf.Tensor:
        return compute_dot(head, parameters["head"]) + compute_dot(tail, parameters["tail"])

    def count_intermediate_floats(self, target: Field) -> int:
        return 0


@tf.custom_gradient
def _compute_cubed_sqrt(squares: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    """Compute `squares ** 1.5`. Autodiff would divide by the root: slower, and undefined at 0."""
    root = tf.sqrt(squares)
    return squares * root, lambda upstream: 1.5 * upstream * root
