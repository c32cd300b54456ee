"""The neural tensor network and its ablations. In the formulas, k is `slices` and d is `dim`."""

from collections.abc import Sequence

import tensorflow as tf

from kbtext.data.graph import Field
from kbtext.ops.products import compute_dot, contract_tensors
from kbtext.scorers.base import Parameters, Scorer, Shapes


class NTN(Scorer):
    """uᵀtanh(hᵀW⁽¹˙˙ᵏ⁾t + V_h h + V_t t + b) (Socher et al. 2013).

    It has k(d² + 2d + 2) parameters per relation.
    """

    prefers_compilation = True

    def shapes(self) -> Shapes:
        k, d = self.slices, self.dim
        return {"w": [k, d, d], "v_head": [k, d], "v_tail": [k, d], "b": [k], "u": [k]}

    def score(self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor) -> tf.Tensor:
        biases, weights = (tf.unstack(parameters[name], axis=-1) for name in ("b", "u"))
        slices = _compute_slices(head, parameters, tail, biases)
        return tf.add_n([u * tf.tanh(x) for u, x in zip(weights, slices, strict=True)])

    def count_intermediate_floats(self, target: Field) -> int:
        return self.slices * self.dim if target == "relation" else self.slices


class BilinearLinear(Scorer):
    """hᵀWt + ⟨h, v_h⟩ + ⟨t, v_t⟩, with d² + 2d parameters per relation (Yang et al. 2015)."""

    def shapes(self) -> Shapes:
        d = self.dim
        return {"w": [1, d, d], "v_head": [1, d], "v_tail": [1, d]}

    def score(self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor) -> tf.Tensor:
        return _compute_slices(head, parameters, tail, [0.0])[0]

    def count_intermediate_floats(self, target: Field) -> int:
        return self.dim if target == "relation" else 0


class SingleLayer(Scorer):
    """uᵀtanh(V_h h + V_t t), with k(2d + 1) parameters per relation (Socher et al. 2013)."""

    def shapes(self) -> Shapes:
        k, d = self.slices, self.dim
        return {"v_head": [k, d], "v_tail": [k, d], "u": [k]}

    def score(self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor) -> tf.Tensor:
        head_term = _apply_matrix(parameters["v_head"], head)
        hidden = head_term + _apply_matrix(parameters["v_tail"], tail)
        return compute_dot(parameters["u"], tf.tanh(hidden))

    def count_intermediate_floats(self, target: Field) -> int:
        return self.slices


def _compute_slices(
    head: tf.Tensor, parameters: Parameters, tail: tf.Tensor, biases: Sequence[tf.Tensor]
) -> list[tf.Tensor]:
    """Compute hᵀW⁽¹˙˙ᵏ⁾t + V_h h + V_t t + b as a list of slices: a short last axis is slow."""
    w, v_head, v_tail = parameters["w"], parameters["v_head"], parameters["v_tail"]

    def count_products(x: tf.Tensor) -> tuple[int, int]:
        leading_shape = tf.broadcast_static_shape(x.shape[:-1], w.shape[:-3])
        return leading_shape[-1], leading_shape.num_elements()

    # W is contracted with the query side first. Candidates lie along the last leading axis.
    if count_products(head) <= count_products(tail):
        query, candidate, v_query, v_candidate, equation = head, tail, v_head, v_tail, "i,kij->kj"
    else:
        query, candidate, v_query, v_candidate, equation = tail, head, v_tail, v_head, "j,kij->ki"
    factors = tf.unstack(contract_tensors(equation, query, w) + v_candidate, axis=-2)
    query_terms = tf.unstack(_apply_matrix(v_query, query), axis=-1)
    return [
        compute_dot(factor, candidate) + (query_term + bias)
        for factor, query_term, bias in zip(factors, query_terms, biases, strict=True)
    ]


def _apply_matrix(matrix: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
    return contract_tensors("d,kd->k", x, matrix)
