"""Assembles the web application of a run, and serves it."""

import gc
import signal
import socket
from importlib.metadata import version
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from kbtext.runs.run import Run
from kbtext.server import limits, review_queue
from kbtext.server.access import AccessMiddleware
from kbtext.server.api_page import render_api_page
from kbtext.server.decisions import DecisionStore
from kbtext.server.entity_routes import create_entity_router
from kbtext.server.error_responses import add_error_handlers
from kbtext.server.fact_views import FactViews
from kbtext.server.prediction_routes import create_prediction_router
from kbtext.server.review_routes import create_review_router
from kbtext.server.warm_up import warm_up_run
from kbtext.server.workers import Workers

_STATIC_DIRECTORY = Path(__file__).with_name("static")
_SHUTDOWN_TIMEOUT_SECONDS = 5


def create_app(run: Run, store: DecisionStore, token: str | None = None) -> FastAPI:
    """Warm up `run`, and create the application that serves it.

    Args:
        run: Answers the queries.
        store: Holds the review decisions.
        token: The bearer token that requests must have. Without one, their `Host` must be a
            loopback address.
    """
    app = FastAPI(title="kbtext", version=version("kbtext"), docs_url=None, redoc_url=None)
    workers, views = Workers(), FactViews(run, can_explain=warm_up_run(run))
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=limits.MAX_BODY_BYTES)
    app.add_middleware(AccessMiddleware, token=token)
    add_error_handlers(app)
    app.include_router(create_prediction_router(run, workers))
    app.include_router(create_entity_router(run, workers, views, store))
    app.include_router(create_review_router(run, workers, views, store))
    app.mount("/static", StaticFiles(directory=_STATIC_DIRECTORY))
    summary = _summarize_run(run)

    @app.get("/run")
    async def describe_run() -> dict[str, Any]:
        """Give the run's size, its relations and its entity types."""
        return summary

    @app.get("/health")
    async def check_health() -> dict[str, str]:
        """Answer as soon as the server is ready. This needs no token."""
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def get_page() -> FileResponse:
        return FileResponse(_STATIC_DIRECTORY / "index.html")

    @app.get("/docs", include_in_schema=False)
    def get_api_page() -> HTMLResponse:
        return HTMLResponse(render_api_page(app.openapi()))

    return app


def serve_app(app: FastAPI, listener: socket.socket) -> None:
    """Serve `app` on `listener` until a signal ends the process."""
    gc.freeze()  # A full collection would pause requests to scan TensorFlow's objects.
    # uvicorn raises the signal again after its shutdown. Python's handler would then wait for the
    # threads, and a discovery can take minutes.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    config = uvicorn.Config(
        app,
        ws="none",
        log_level="error",
        access_log=False,
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
    )
    uvicorn.Server(config).run([listener])


def _summarize_run(run: Run) -> dict[str, Any]:
    graph = run.graph
    return {
        "entity_count": len(graph.entities),
        "fact_count": len(graph.concatenate_splits()),
        "relations": [{"label": x, "name": graph.relation_names.get(x)} for x in graph.relations],
        "types": sorted({name for names in graph.entity_types.values() for name in names}),
        "min_queue_probability": review_queue.MIN_PROBABILITY,
    }
