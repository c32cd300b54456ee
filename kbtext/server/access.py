"""Decides which requests are served, from their headers alone."""

import re
from secrets import compare_digest

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kbtext.server.error_responses import create_error_response
from kbtext.server.limits import LARGE_BODY_MESSAGE, MAX_BODY_BYTES
from kbtext.server.listener import TOKEN_VARIABLE, is_loopback

# These hold none of the run's data. A browser must load the page before it can ask for the token.
_PUBLIC_PATH = re.compile(r"/(|health|docs|openapi\.json|static/[\w.]+)")
_HOST_HEADER = re.compile(r"(?:\[(?P<ipv6>[\da-f:.]+)\]|(?P<name>[\w.-]+))(?::\d+)?")
_SECURITY_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


class AccessMiddleware:
    """Rejects requests that other sites make through a browser, and those without the `token`."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_SECURITY_HEADERS]
            await send(message)

        rejection = self._find_rejection(scope) if scope["type"] == "http" else None
        await (rejection or self._app)(scope, receive, send_with_headers)

    def _find_rejection(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        # DNS rebinding gives another site this address under its own name, but never the token.
        if self._token is None and not _is_loopback_host(host):
            return create_error_response(
                403,
                f"Host: expected localhost or a loopback address; got {host!r}. To allow other "
                f"names, start the server with {TOKEN_VARIABLE}",
            )
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return create_error_response(403, f"Origin: expected http://{host}; got {origin!r}")
        # Starlette's limit would also reject this, but with a message that omits the limit.
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return create_error_response(413, LARGE_BODY_MESSAGE)
        if self._token is None or _PUBLIC_PATH.fullmatch(scope["path"]):
            return None
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and compare_digest(token.encode(), self._token.encode()):
            return None
        message = f"Authorization: expected 'Bearer' and the server's {TOKEN_VARIABLE}"
        return create_error_response(401, message, {"WWW-Authenticate": "Bearer"})


def _is_loopback_host(header: str) -> bool:
    match = _HOST_HEADER.fullmatch(header)
    return match is not None and is_loopback(match["ipv6"] or match["name"])
