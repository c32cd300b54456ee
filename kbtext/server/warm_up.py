"""Builds everything that a run builds lazily, since its cached properties are not thread-safe."""

from contextlib import suppress
from itertools import product

from kbtext.data.graph import COLUMN
from kbtext.errors import InvalidArgumentError
from kbtext.runs.run import Run

_TOP_K_VALUES = 10, 50, 100  # Scoring is traced for several numbers of triples.


def warm_up_run(run: Run) -> bool:
    """Answer one query of each kind, and return whether `run` can explain its predictions."""
    ids = run.graph.train[0].tolist()
    triple = {field: run.graph.get_labels(field)[ids[column]] for field, column in COLUMN.items()}
    for top_k, target in product(_TOP_K_VALUES, COLUMN):
        queries = [[None if field == target else label for field, label in triple.items()]]
        run.predict_many(queries, top_k=top_k, new_only=True)
        run.label_index.find_close_matches(target, "")
    with suppress(InvalidArgumentError):  # The scorer may be unable to compose relations.
        run.follow(triple["head"], [triple["relation"]])
    try:
        # This also reads the text, which would be lost if the run were overwritten meanwhile.
        run.score_triples([list(triple.values())], explain=True)
    except InvalidArgumentError:
        return False
    return True
