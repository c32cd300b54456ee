"""The values that a run's queries return."""

from typing import NamedTuple

from kbtext.data.graph import Split
from kbtext.utils.formatting import format_label

Fact = tuple[str, str, str]
"""The labels of a head, a relation and a tail."""


class Rule(NamedTuple):
    """A Horn rule. Its atoms use the variables a, b, c and d for entities.

    Attributes:
        formula: The rule as text, with relation names where there are any.
        body: The atoms of the premise, each as `(variable, relation label, variable)`.
        head: The atom of the conclusion.
        support: The number of entity pairs that satisfy both the body and the head in train.
        confidence: `support` divided by the number of pairs that satisfy the body.
    """

    formula: str
    body: tuple[Fact, ...]
    head: Fact
    support: int
    confidence: float


class Firing(NamedTuple):
    """A rule grounding that supports a prediction.

    Attributes:
        rule: The rule that concludes the predicted triple.
        facts: The known facts that satisfy its body.
    """

    rule: Rule
    facts: tuple[Fact, ...]


class Reason(NamedTuple):
    """A text that mentions both entities of a prediction.

    Attributes:
        path: The dependency path between the two mentions.
        sentence: An example sentence, if the run has sentences.
        states_it: Whether the relation classifier finds the predicted relation in the text. None
            if the run has no text evidence.
    """

    path: str
    sentence: str | None
    states_it: bool | None


class Quote(NamedTuple):
    """The part of an entity's description that supports a prediction.

    Attributes:
        entity: The label of the head or the tail.
        text: Its description, shortened around the other entity's name if it is long.
    """

    entity: str
    text: str


class _PredictionTuple(NamedTuple):
    head: str
    relation: str
    tail: str
    score: float | None
    probability: float | None
    known: Split | None
    reasons: tuple[Reason | Firing | Quote, ...] = ()
    problem: str | None = None


class Prediction(_PredictionTuple):
    """A scored triple. It is a named tuple of the attributes from `head` to `problem`.

    Attributes:
        head: The label of the head entity.
        relation: The label of the relation.
        tail: The label of the tail entity.
        score: The score by which it was ranked, or else the whole triple's. Higher is better.
        probability: The chance that it is one of the facts that the graph is missing. It is 1 for
            a known fact, and None for the answer to a path query.
        known: The first split that contains the triple, or None if it is new.
        reasons: The supporting rule groundings and texts, if `explain` was set.
        problem: The reason why `score` is None, such as `"unknown head"`.
        head_name: The display name of the head, or None if the dataset gives it none.
        relation_name: The display name of the relation, or None.
        tail_name: The display name of the tail, or None.
    """

    head_name: str | None = None
    relation_name: str | None = None
    tail_name: str | None = None

    def __repr__(self) -> str:
        names = self.head_name, self.relation_name, self.tail_name
        labels = (label or "?" for label in self[:3])
        parts = [" → ".join(map(format_label, labels, names, strict=True))]
        numbers = {"score": self.score, "probability": self.probability}
        parts += [f"{name}={value:.4g}" for name, value in numbers.items() if value is not None]
        details = {"known": self.known, "reasons": len(self.reasons), "problem": self.problem}
        parts += [f"{name}={value!r}" for name, value in details.items() if value]
        return f"<Prediction {', '.join(parts)}>"


class Neighbor(NamedTuple):
    """An entity that is similar to another.

    Attributes:
        entity: Its label.
        similarity: The cosine similarity of the two embeddings.
    """

    entity: str
    similarity: float
