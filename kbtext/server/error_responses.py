"""Converts exceptions to responses of the form `{"detail": MESSAGE}`."""

import difflib
import reprlib
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from kbtext.errors import InvalidArgumentError, KbtextError, UnknownLabelError
from kbtext.server.decisions import DecisionConflictError
from kbtext.server.limits import LARGE_BODY_MESSAGE
from kbtext.utils.validation import format_field_error

_MAX_LISTED_ERRORS = 5
_MAX_MESSAGE_LENGTH = 2000
_STATUS_CODES = {UnknownLabelError: 404, InvalidArgumentError: 422}


def create_error_response(
    status_code: int, message: str, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    """Create a response for `message`, which may quote long or unencodable input."""
    detail = message[:_MAX_MESSAGE_LENGTH].encode(errors="backslashreplace").decode()
    return JSONResponse({"detail": detail}, status_code, headers)


def add_error_handlers(app: FastAPI) -> None:
    """Make `app` answer each expected exception with its status code and its cause."""

    @app.exception_handler(KbtextError)
    async def handle_kbtext_error(_: Request, error: KbtextError) -> JSONResponse:
        return create_error_response(_STATUS_CODES.get(type(error), 500), str(error))

    @app.exception_handler(DecisionConflictError)
    async def handle_conflict(_: Request, error: DecisionConflictError) -> JSONResponse:
        return JSONResponse({"detail": str(error), "status": error.status}, 409)

    @app.exception_handler(413)
    async def handle_large_body(*_: object) -> JSONResponse:
        return create_error_response(413, LARGE_BODY_MESSAGE)

    @app.exception_handler(RequestValidationError)
    async def handle_invalid_request(
        request: Request, error: RequestValidationError
    ) -> JSONResponse:
        if isinstance(error.body, bytes):
            content_type = request.headers.get("content-type")
            message = f"Content-Type: expected application/json; got {content_type!r}"
            return create_error_response(415, message)
        lines = (_format_error(x, request) for x in error.errors()[:_MAX_LISTED_ERRORS])
        return create_error_response(422, "\n".join(lines))


def _format_error(error: Any, request: Request) -> str:
    source, *path = error["loc"]
    if error["type"] == "json_invalid":
        return f"body: invalid JSON at character {path[0]}: {error['ctx']['error']}"
    if error["type"] == "extra_forbidden":
        names = request.scope["route"].body_field.field_info.annotation.model_fields
        matches = difflib.get_close_matches(path[0], names, n=1)
        hint = f"did you mean {matches[0]}?" if matches else f"expected {', '.join(names)}"
        return f"{path[0]}: no such argument; {hint}"
    message = format_field_error(error | {"loc": path or [source]})
    if error["type"] in ("missing", "value_error", "too_long"):
        return message
    return f"{message}; got {reprlib.repr(error['input'])}"
