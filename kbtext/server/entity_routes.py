"""The routes that search for entities, and list their facts."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from kbtext.runs.run import Run
from kbtext.server.decisions import DecisionStore
from kbtext.server.entity_facts import list_known_facts, predict_new_facts
from kbtext.server.entity_search import EntitySearch
from kbtext.server.fact_views import FactViews, PageRequest
from kbtext.server.limits import MAX_PAGE_SIZE
from kbtext.server.workers import Workers


class EntityFactsRequest(PageRequest):
    """The body of `/entities/facts`."""

    entity: str = Field(description="A label, or a name that only one label has.")
    kind: Literal["known", "predicted"] = Field(description="Which of its facts to list.")


def create_entity_router(
    run: Run, workers: Workers, views: FactViews, store: DecisionStore
) -> APIRouter:
    """Create the routes about the entities of `run`."""
    router, graph = APIRouter(tags=["Entities"]), run.graph
    search = EntitySearch(graph, run.label_index)

    def describe_entity(entity_id: int) -> dict[str, Any]:
        label = graph.entities[entity_id]
        return {
            "label": label,
            "name": graph.entity_names.get(label),
            "types": graph.entity_types.get(label, []),
            "fact_count": int(search.fact_counts[entity_id]),
        }

    def build_fact_page(body: EntityFactsRequest) -> dict[str, Any]:
        entity_id = run.label_index.get_id("head", body.entity)
        if body.kind == "known":
            triples = list_known_facts(run, entity_id)
        else:
            triples = [prediction[:3] for prediction in predict_new_facts(run, entity_id)]
        page = views.build_page(triples, body, store.read_statuses())
        return {"entity": describe_entity(entity_id)} | page

    @router.get("/entities")
    async def search_entities(
        search_text: Annotated[
            str, Query(alias="q", description="A part of a label or of a name.")
        ] = "",
        limit: Annotated[
            int, Query(ge=1, le=MAX_PAGE_SIZE, description="The number of entities to return.")
        ] = 10,
    ) -> Response:
        """Search for entities, ignoring case and accents. Without a match, list close matches."""
        return await workers.compute_response(
            "query", lambda: list(map(describe_entity, search.find_entities(search_text, limit)))
        )

    @router.post("/entities/facts")
    async def list_entity_facts(body: EntityFactsRequest) -> Response:
        """List an entity's known facts, or its predicted ones by falling probability."""
        return await workers.compute_response("page", build_fact_page, body)

    return router
