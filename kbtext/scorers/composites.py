"""Scorers that are built from other scorers."""

from collections.abc import Callable, Sequence
from functools import partial

import tensorflow as tf

from kbtext.data.graph import SIDES, Field, Side
from kbtext.scorers.base import Parameters, Scorer, Shapes
from kbtext.scorers.factorization import DenseScores, Factorization, WeightedSum


class Sum(Scorer):
    """The sum of the scores of `members`. Each has separate entity and relation columns."""

    def __init__(self, members: Sequence[Scorer]) -> None:
        super().__init__(sum(member.entity_size for member in members))
        self.members = list(members)

    def shapes(self) -> Shapes:
        return {key: member.shapes() for key, member in self._list_members()}

    def score(self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor) -> tf.Tensor:
        return _add_all(self._map_members(lambda member: member.score, head, parameters, tail))

    def score_entities(
        self, side: Side, query_entities: tf.Tensor, parameters: Parameters, candidates: tf.Tensor
    ) -> tf.Tensor:
        arguments = query_entities, parameters, candidates
        return _add_all(self._map_members(lambda x: partial(x.score_entities, side), *arguments))

    def score_relations(
        self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor
    ) -> tf.Tensor:
        return _add_all(self._map_members(lambda x: x.score_relations, head, parameters, tail))

    def factorize_entities(
        self, side: Side, query_entities: tf.Tensor, parameters: Parameters, candidates: tf.Tensor
    ) -> Factorization:
        arguments = query_entities, parameters, candidates
        terms = self._map_members(lambda x: partial(build_entity_term, x, side), *arguments)
        return WeightedSum(terms)

    def factorize_relations(
        self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor
    ) -> Factorization:
        terms = self._map_members(lambda x: partial(build_relation_term, x), head, parameters, tail)
        return WeightedSum(terms)

    def is_factorized(self, target: Field, *, shares_relation: bool) -> bool:
        return all(x.is_factorized(target, shares_relation=shares_relation) for x in self.members)

    @property
    def prefers_shared_relation(self) -> bool:
        return any(member.prefers_shared_relation for member in self.members)

    @property
    def prefers_cpu_kernel(self) -> bool:
        return any(member.prefers_cpu_kernel for member in self.members)

    def create_identity(self) -> Parameters:
        return {key: member.create_identity() for key, member in self._list_members()}

    def compose_relations(self, first: Parameters, second: Parameters) -> Parameters:
        return {
            key: x.compose_relations(first[key], second[key]) for key, x in self._list_members()
        }

    def invert_relation(self, parameters: Parameters) -> Parameters:
        return {key: x.invert_relation(parameters[key]) for key, x in self._list_members()}

    def compute_signature(self, parameters: Parameters) -> tf.Tensor:
        signatures = [x.compute_signature(parameters[key]) for key, x in self._list_members()]
        return tf.concat(signatures, axis=-1)

    def compute_n3_penalty(
        self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor
    ) -> tf.Tensor:
        return _add_all(self._map_members(lambda x: x.compute_n3_penalty, head, parameters, tail))

    def normalize_entities(self, entities: tf.Tensor) -> tf.Tensor:
        parts = zip(self.members, self._split_entities(entities), strict=True)
        return tf.concat([member.normalize_entities(part) for member, part in parts], axis=-1)

    def _map_members[T](
        self,
        get_method: Callable[[Scorer], Callable[..., T]],
        left: tf.Tensor,
        parameters: Parameters,
        right: tf.Tensor,
    ) -> list[T]:
        """Call a method of each member on that member's part of the three arguments."""
        entity_parts = self._split_entities(left), self._split_entities(right)
        return [
            get_method(member)(left_part, parameters[key], right_part)
            for (key, member), left_part, right_part in zip(
                self._list_members(), *entity_parts, strict=True
            )
        ]

    def _list_members(self) -> list[tuple[str, Scorer]]:
        """List each member with its key in the parameters."""
        return [(str(index), member) for index, member in enumerate(self.members)]

    def _split_entities(self, entities: tf.Tensor) -> list[tf.Tensor]:
        return tf.split(entities, [member.entity_size for member in self.members], axis=-1)


class _Wrapper(Scorer):
    """Changes how the scores of `inner` are used, and leaves its entities unchanged."""

    def __init__(self, inner: Scorer) -> None:
        super().__init__(inner.entity_size)
        self.inner = inner

    def is_factorized(self, target: Field, *, shares_relation: bool) -> bool:
        return self.inner.is_factorized(target, shares_relation=shares_relation)

    @property
    def prefers_shared_relation(self) -> bool:
        return self.inner.prefers_shared_relation

    @property
    def prefers_compilation(self) -> bool:
        return self.inner.prefers_compilation

    @property
    def prefers_cpu_kernel(self) -> bool:
        return self.inner.prefers_cpu_kernel

    def normalize_entities(self, entities: tf.Tensor) -> tf.Tensor:
        return self.inner.normalize_entities(entities)


class Negated(_Wrapper):
    """Negates `inner`, so that a distance itself is the score, as in chapter 5 of Rosset (2017)."""

    def shapes(self) -> Shapes:
        return self.inner.shapes()

    def score(self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor) -> tf.Tensor:
        return -self.inner.score(head, parameters, tail)

    def score_entities(
        self, side: Side, query_entities: tf.Tensor, parameters: Parameters, candidates: tf.Tensor
    ) -> tf.Tensor:
        return -self.inner.score_entities(side, query_entities, parameters, candidates)

    def score_relations(
        self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor
    ) -> tf.Tensor:
        return -self.inner.score_relations(head, parameters, tail)

    def factorize_entities(
        self, side: Side, query_entities: tf.Tensor, parameters: Parameters, candidates: tf.Tensor
    ) -> Factorization:
        term = build_entity_term(self.inner, side, query_entities, parameters, candidates)
        return WeightedSum([term], weight=-1)

    def factorize_relations(
        self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor
    ) -> Factorization:
        return WeightedSum([build_relation_term(self.inner, head, parameters, tail)], weight=-1)

    def create_identity(self) -> Parameters:
        return self.inner.create_identity()

    def compute_n3_penalty(
        self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor
    ) -> tf.Tensor:
        return self.inner.compute_n3_penalty(head, parameters, tail)


class Reciprocal(_Wrapper):
    """Ranks tails with r, and heads as the tails of r⁻¹. A whole triple gets the mean of the two.

    A relation's row holds r and then r⁻¹, so an inverse has no id that could appear in any output.
    """

    def shapes(self) -> Shapes:
        return {"forward": self.inner.shapes(), "inverse": self.inner.shapes()}

    def score(self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor) -> tf.Tensor:
        return _average_directions(self.inner.score, head, parameters, tail)

    def score_answers(
        self, side: Side, query_entities: tf.Tensor, parameters: Parameters, answers: tf.Tensor
    ) -> tf.Tensor:
        return self.inner.score(query_entities, _select_direction(side, parameters), answers)

    def score_fields(
        self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor
    ) -> dict[Field, tf.Tensor]:
        tail_score = self.score_answers("tail", head, parameters, tail)
        head_score = self.score_answers("head", tail, parameters, head)
        return {"head": head_score, "relation": (head_score + tail_score) / 2, "tail": tail_score}

    def score_entities(
        self, side: Side, query_entities: tf.Tensor, parameters: Parameters, candidates: tf.Tensor
    ) -> tf.Tensor:
        direction = _select_direction(side, parameters)
        return self.inner.score_entities("tail", query_entities, direction, candidates)

    def score_relations(
        self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor
    ) -> tf.Tensor:
        return _average_directions(self.inner.score_relations, head, parameters, tail)

    def factorize_entities(
        self, side: Side, query_entities: tf.Tensor, parameters: Parameters, candidates: tf.Tensor
    ) -> Factorization:
        direction = _select_direction(side, parameters)
        return build_entity_term(self.inner, "tail", query_entities, direction, candidates)

    def factorize_relations(
        self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor
    ) -> Factorization:
        forward = build_relation_term(self.inner, head, parameters["forward"], tail)
        inverse = build_relation_term(self.inner, tail, parameters["inverse"], head)
        return WeightedSum([forward, inverse], weight=0.5)

    def is_factorized(self, target: Field, *, shares_relation: bool) -> bool:
        inner_target: Field = "relation" if target == "relation" else "tail"
        return self.inner.is_factorized(inner_target, shares_relation=shares_relation)

    def create_identity(self) -> Parameters:
        return {"forward": self.inner.create_identity(), "inverse": self.inner.create_identity()}

    def compose_relations(self, first: Parameters, second: Parameters) -> Parameters:
        return {
            "forward": self.inner.compose_relations(first["forward"], second["forward"]),
            "inverse": self.inner.compose_relations(second["inverse"], first["inverse"]),
        }

    def invert_relation(self, parameters: Parameters) -> Parameters:
        return {"forward": parameters["inverse"], "inverse": parameters["forward"]}

    def compute_signature(self, parameters: Parameters) -> tf.Tensor:
        directions = (_select_direction(side, parameters) for side in SIDES)
        return tf.concat([self.inner.compute_signature(x) for x in directions], axis=-1)

    def compute_n3_penalty(
        self, head: tf.Tensor, parameters: Parameters, tail: tf.Tensor
    ) -> tf.Tensor:
        return _average_directions(self.inner.compute_n3_penalty, head, parameters, tail)


def build_entity_term(scorer: Scorer, side: Side, *arguments: tf.Tensor) -> Factorization:
    """Return `scorer.factorize_entities(side, *arguments)`, or dense scores if that is None."""
    factorization = scorer.factorize_entities(side, *arguments)
    return factorization or DenseScores(scorer.score_entities(side, *arguments))


def build_relation_term(scorer: Scorer, *arguments: tf.Tensor) -> Factorization:
    """Return `scorer.factorize_relations(*arguments)`, or dense scores if that is None."""
    return scorer.factorize_relations(*arguments) or DenseScores(scorer.score_relations(*arguments))


def _add_all(tensors: list[tf.Tensor]) -> tf.Tensor:
    return sum(tensors[1:], tensors[0])


def _select_direction(side: Side, parameters: Parameters) -> Parameters:
    return parameters["forward" if side == "tail" else "inverse"]


def _average_directions(
    method: Callable[..., tf.Tensor], head: tf.Tensor, parameters: Parameters, tail: tf.Tensor
) -> tf.Tensor:
    forward = method(head, parameters["forward"], tail)
    return (forward + method(tail, parameters["inverse"], head)) / 2
