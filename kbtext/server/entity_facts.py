"""Lists the known and the predicted facts of one entity."""

import numpy as np

from kbtext.data.graph import HEAD, RELATION, TAIL
from kbtext.prediction.results import Fact, Prediction
from kbtext.runs.run import Run

_ANSWERS_PER_QUERY = 5
_MIN_PROBABILITY = 0.01


def list_known_facts(run: Run, entity_id: int) -> list[Fact]:
    """Return the facts that have `entity_id` as head, then as tail, each grouped by relation."""
    facts = run.graph.concatenate_splits()
    facts = np.unique(facts[(facts[:, HEAD] == entity_id) | (facts[:, TAIL] == entity_id)], axis=0)
    facts = facts[np.lexsort((facts[:, RELATION], facts[:, HEAD] != entity_id))]
    entities, relations = run.entities, run.relations
    return [(entities[h], relations[r], entities[t]) for h, r, t in facts.tolist()]


def predict_new_facts(run: Run, entity_id: int) -> list[Prediction]:
    """Query every relation in both directions, and return the new answers, most probable first."""
    entity = run.entities[entity_id]
    queries = [x for r in run.relations for x in ((entity, r, None), (None, r, entity))]
    answer_lists = run.predict_many(
        queries, top_k=_ANSWERS_PER_QUERY, new_only=True, min_probability=_MIN_PROBABILITY
    )
    # Both directions find a fact that links the entity to itself.
    predictions = {x[:3]: x for answers in answer_lists for x in answers if not x.problem}
    return sorted(predictions.values(), key=lambda x: -(x.probability or 0))
