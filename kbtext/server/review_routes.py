"""The routes that list the review queue, record decisions, and download them."""

from collections import Counter
from typing import Any

from fastapi import APIRouter, Response
from pydantic import Field

from kbtext.cli.answers import score_triple
from kbtext.data.graph import Field as TripleField
from kbtext.prediction.results import Prediction
from kbtext.runs.run import Run
from kbtext.server.decision_table import format_decision_table
from kbtext.server.decisions import DecisionStore, Status
from kbtext.server.fact_views import FactViews, PageRequest
from kbtext.server.prediction_requests import RequestBody
from kbtext.server.review_queue import ReviewQueue, ScoredFact, filter_facts, find_typed_entities
from kbtext.server.workers import Workers


class QueueRequest(PageRequest):
    """The body of `/review/queue`."""

    status: Status = Field("undecided", description="Which facts to list.")
    relation: str | None = Field(None, description="Keep only this relation.")
    type: str | None = Field(None, description="Keep the facts whose head or tail has this type.")
    min_probability: float = Field(0, ge=0, le=1, description="Drop the less probable facts.")


class DecisionRequest(RequestBody):
    """The body of `/review/decisions`."""

    head: str
    relation: str
    tail: str
    status: Status = Field(description="The new status. `undecided` removes a decision.")
    expected_status: Status | None = Field(
        None, description="Answer 409 if another client has since set a different status."
    )


def create_review_router(
    run: Run, workers: Workers, views: FactViews, store: DecisionStore
) -> APIRouter:
    """Create the routes that review the discoveries of `run`, and keep decisions in `store`."""
    router, queue = APIRouter(prefix="/review", tags=["Review"]), ReviewQueue(run, workers)

    @router.post("/queue")
    async def list_queue(body: QueueRequest) -> Response:
        """List undecided discoveries by falling probability, or decided facts, newest first."""
        relation, entities = await workers.run_task("page", _resolve_filters, run, body)
        discoveries = await queue.get_discoveries(relation) if body.status == "undecided" else []

        def build_page() -> dict[str, Any]:
            decisions = store.list_decisions()
            statuses = {decision.triple: decision.status for decision in decisions}
            facts: list[ScoredFact] = [x for x in discoveries if x[0] not in statuses]
            facts += [(x.triple, x.probability) for x in decisions[::-1] if x.status == body.status]
            triples = filter_facts(facts, relation, entities, body.min_probability)
            return views.build_page(triples, body, statuses)

        return await workers.compute_response("page", build_page)

    @router.put("/decisions")
    async def set_decision(body: DecisionRequest) -> Response:
        """Accept or reject a triple, or undo that. The decision is on disk before the response."""
        return await workers.compute_response("page", _record_decision, run, store, body)

    @router.get("/counts")
    async def count_decisions() -> Response:
        """Count the accepted and the rejected facts."""
        return await workers.compute_response("page", _count_decisions, store)

    @router.get("/decisions.tsv")
    async def download_decisions() -> Response:
        """Download all decisions, with the `label` 1 for a fact and -1 for a known negative."""
        table = await workers.run_task(
            "page", lambda: format_decision_table(store.list_decisions(), run.graph)
        )
        headers = {"Content-Disposition": 'attachment; filename="decisions.tsv"'}
        return Response(table, headers=headers, media_type="text/tab-separated-values")

    return router


def _resolve_label(run: Run, field: TripleField, label_or_name: str) -> str:
    return run.graph.get_labels(field)[run.label_index.get_id(field, label_or_name)]


def _resolve_filters(run: Run, body: QueueRequest) -> tuple[str | None, set[str] | None]:
    relation = None if body.relation is None else _resolve_label(run, "relation", body.relation)
    return relation, find_typed_entities(run, body.type)


def _record_decision(run: Run, store: DecisionStore, body: DecisionRequest) -> dict[str, int]:
    triple = body.head, body.relation, body.tail
    # A stored decision stays editable after a new run has replaced the one that had its labels.
    if decision := next((x for x in store.list_decisions() if x.triple == triple), None):
        prediction = Prediction(*triple, decision.score, decision.probability, None)
    else:
        [prediction] = score_triple(run, triple)
    store.set_status(prediction, body.status, body.expected_status)
    return _count_decisions(store)


def _count_decisions(store: DecisionStore) -> dict[str, int]:
    counts = Counter(store.read_statuses().values())
    return {"accepted": counts["accepted"], "rejected": counts["rejected"]}
