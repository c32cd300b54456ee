"""The discoveries that await review. A search is slow, so each result is kept."""

from collections.abc import Iterable

from kbtext.prediction.options import build_candidate_mask
from kbtext.prediction.results import Fact
from kbtext.runs.run import Run
from kbtext.server.workers import Workers

MIN_PROBABILITY = 0.05
"""The queue's lowest probability. It bounds a list at 20 times the expected missing facts."""

type ScoredFact = tuple[Fact, float | None]
"""A triple with its probability."""


class ReviewQueue:
    """Searches `run` for discoveries, once for each relation and once for all of them."""

    def __init__(self, run: Run, workers: Workers) -> None:
        self._run, self._workers = run, workers
        self._discoveries: dict[str | None, list[ScoredFact]] = {}

    async def get_discoveries(self, relation: str | None) -> list[ScoredFact]:
        """Return the discoveries of the label `relation`, or of all, by falling probability."""
        if relation not in self._discoveries:
            await self._workers.run_task("discovery", self._search, relation)
        return self._discoveries[relation]

    def _search(self, relation: str | None) -> None:
        if relation in self._discoveries:  # An earlier request has searched while this one waited.
            return
        if None in self._discoveries:
            facts = [x for x in self._discoveries[None] if x[0][1] == relation]
        else:
            predictions = self._run.discover(relation, min_probability=MIN_PROBABILITY)
            facts = [(x[:3], x.probability) for x in predictions]
        self._discoveries[relation] = facts


def find_typed_entities(run: Run, entity_type: str | None) -> set[str] | None:
    """Return the labels that have `entity_type`, or None if that is None."""
    mask = build_candidate_mask(run.graph, run.label_index, "head", None, entity_type)
    return None if mask is None else {run.entities[i] for i in mask.nonzero()[0].tolist()}


def filter_facts(
    facts: Iterable[ScoredFact],
    relation: str | None,
    entities: set[str] | None,
    min_probability: float,
) -> list[Fact]:
    """Keep the `facts` of `relation` whose head or tail is in `entities`. None allows any."""
    return [
        triple
        for triple, probability in facts
        if (probability or 0) >= min_probability
        and relation in (None, triple[1])
        and (entities is None or triple[0] in entities or triple[2] in entities)
    ]
