"""Builds the lists of facts that the page displays, with their names, reasons and statuses."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field

from kbtext.data.graph import COLUMN
from kbtext.prediction.results import Fact
from kbtext.runs.run import Run
from kbtext.server.decisions import Status
from kbtext.server.limits import MAX_PAGE_SIZE
from kbtext.server.mention_index import MentionIndex
from kbtext.server.prediction_requests import RequestBody
from kbtext.server.reason_views import build_reason_view


class PageRequest(RequestBody):
    """Selects a slice of a list of facts."""

    offset: int = Field(0, ge=0, description="The number of facts to skip.")
    limit: int = Field(20, ge=1, le=MAX_PAGE_SIZE, description="The number of facts to return.")


class FactViews:
    """Describes triples of `run`, with their reasons if it `can_explain` them."""

    def __init__(self, run: Run, *, can_explain: bool) -> None:
        self._run, self._can_explain, self._mentions = run, can_explain, MentionIndex(run)

    def build_page(
        self, triples: Sequence[Fact], page: PageRequest, statuses: Mapping[Fact, Status]
    ) -> dict[str, Any]:
        """Return the `total` number of `triples`, and the `facts` that `page` selects."""
        graph, selected = self._run.graph, triples[page.offset : page.offset + page.limit]
        predictions = self._run.score_triples(selected, explain=self._can_explain)
        facts = []
        for triple, prediction in zip(selected, predictions, strict=True):
            labels = dict(zip(COLUMN, triple, strict=True))
            names = {f"{x}_name": graph.get_names(x).get(label) for x, label in labels.items()}
            offsets = self._mentions.find_offsets(triple) if prediction.reasons else {}
            details = {
                "probability": prediction.probability,
                "known": prediction.known,
                "problem": prediction.problem,
                "reasons": [build_reason_view(x, graph, offsets) for x in prediction.reasons],
                "status": statuses.get(triple, "undecided"),
            }
            facts.append(labels | names | details)
        return {"total": len(triples), "facts": facts}
