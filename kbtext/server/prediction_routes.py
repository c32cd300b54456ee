"""The routes that answer as `kbtext predict --json` does. Each is named after a method of `Run`."""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Response

from kbtext.cli.answers import flatten_answers, score_triple
from kbtext.cli.columns import build_neighbor_columns, build_prediction_columns
from kbtext.cli.output import list_records
from kbtext.data.graph import COLUMN
from kbtext.errors import InvalidArgumentError
from kbtext.prediction.results import Prediction
from kbtext.runs.run import Run
from kbtext.server import limits
from kbtext.server.prediction_requests import (
    DiscoverRequest,
    FollowRequest,
    NearestRequest,
    PredictManyRequest,
    PredictRequest,
    ScoreTriplesRequest,
    ScoringOptions,
)
from kbtext.server.workers import Workers

type _Records = list[dict[str, Any]]


def create_prediction_router(run: Run, workers: Workers) -> APIRouter:
    """Create the routes that query `run`."""
    router = APIRouter(tags=["Predictions"])

    @router.post("/predict")
    async def predict(body: PredictRequest) -> Response:
        """Predict the one of `head`, `relation` and `tail` that is omitted, or score all three."""
        return await workers.compute_response("query", _predict, run, body)

    @router.post("/predict_many")
    async def predict_many(body: PredictManyRequest) -> Response:
        """Complete many triples. An answer's `line` is the position of its query, from 1."""
        remedy = f"got {len(body.queries):,} queries with top_k={body.top_k}"
        limits.check_row_count(len(body.queries) * body.top_k, remedy, explain=body.explain)
        return await workers.compute_response("batch", _predict_many, run, body)

    @router.post("/score_triples")
    async def score_triples(body: ScoreTriplesRequest) -> Response:
        """Score many complete triples. A row with an unknown label has a `problem` and no score."""
        return await workers.compute_response("batch", _score_triples, run, body)

    @router.post("/discover")
    async def discover(body: DiscoverRequest) -> Response:
        """List the most probable facts that the graph lacks. A large graph takes minutes."""
        limits.check_row_count(body.top_k or 0, f"got top_k={body.top_k}", explain=body.explain)
        return await workers.compute_response("discovery", _discover, run, body)

    @router.post("/follow")
    async def follow(body: FollowRequest) -> Response:
        """Rank the entities that a path of relations leads to from `head`."""
        return await workers.compute_response(
            "query", lambda: _to_records(run, run.follow(**body.select_arguments()))
        )

    @router.post("/nearest")
    async def nearest(body: NearestRequest) -> Response:
        """List the entities whose embeddings are the most similar to that of `entity`."""
        return await workers.compute_response("query", _find_nearest, run, body)

    return router


def _predict(run: Run, body: PredictRequest) -> _Records:
    if body.head is None or body.relation is None or body.tail is None:
        return _to_records(run, run.predict(**body.select_arguments()), explain=body.explain)
    options = body.model_dump(exclude={*COLUMN, "top_k"}, exclude_defaults=True)
    if names := sorted(options.keys() - ScoringOptions.model_fields):
        raise InvalidArgumentError(f"{names[0]}: requires two of head, relation and tail; got 3")
    predictions = score_triple(run, (body.head, body.relation, body.tail), **options)
    return _to_records(run, predictions, explain=body.explain)


def _predict_many(run: Run, body: PredictManyRequest) -> _Records:
    answer_lists = run.predict_many(**body.select_arguments())
    predictions, lines = flatten_answers(answer_lists, range(1, len(answer_lists) + 1))
    return _to_records(run, predictions, lines, explain=body.explain)


def _score_triples(run: Run, body: ScoreTriplesRequest) -> _Records:
    predictions = run.score_triples(**body.select_arguments())
    return _to_records(run, predictions, range(1, len(predictions) + 1), explain=body.explain)


def _discover(run: Run, body: DiscoverRequest) -> _Records:
    arguments = body.select_arguments()
    if body.top_k is None and body.min_probability:
        # One row more than the limit shows that the list would be cut off.
        arguments["top_k"] = limits.get_row_limit(explain=body.explain) + 1
    predictions = run.discover(**arguments)
    remedy = "raise min_probability, or set top_k"
    limits.check_row_count(len(predictions), remedy, explain=body.explain)
    return _to_records(run, predictions, explain=body.explain)


def _find_nearest(run: Run, body: NearestRequest) -> _Records:
    return list_records(build_neighbor_columns(run.nearest(**body.select_arguments()), run.graph))


def _to_records(
    run: Run,
    predictions: Sequence[Prediction],
    lines: Sequence[int] | None = None,
    *,
    explain: bool = False,
) -> _Records:
    return list_records(
        build_prediction_columns(predictions, run.graph, lines, explain=explain, as_json=True)
    )
