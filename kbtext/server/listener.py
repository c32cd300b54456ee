"""Opens the server's socket. This comes first, so that a bad address fails before a run loads."""

import ipaddress
import re
import socket

from kbtext.errors import InvalidArgumentError

TOKEN_VARIABLE = "KBTEXT_TOKEN"
_MIN_TOKEN_LENGTH = 16


def is_loopback(host: str) -> bool:
    """Test whether `host` is `localhost` or a loopback IP address, without a DNS lookup."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def open_listener(host: str, port: int, token: str | None) -> socket.socket:
    """Listen on `host` and `port`.

    Raises:
        InvalidArgumentError: If `token` is weak, or is None for a `host` that is not a loopback
            address, or if the address cannot be bound.
    """
    if token is None and not is_loopback(host):
        raise InvalidArgumentError(
            f"--host {host!r} is not a loopback address, so it requires a token: set "
            f"{TOKEN_VARIABLE} to at least {_MIN_TOKEN_LENGTH} random characters"
        )
    if token is not None and not re.fullmatch(f"[!-~]{{{_MIN_TOKEN_LENGTH},}}", token):
        raise InvalidArgumentError(
            f"{TOKEN_VARIABLE}: expected at least {_MIN_TOKEN_LENGTH} ASCII characters, "
            "without spaces"
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # TypeError: `host` cannot be encoded.
        raise InvalidArgumentError(
            f"cannot listen on --host {host} --port {port}: {error}"
        ) from None
    # Connections inherit this. Without it, a response's body waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def format_url(listener: socket.socket) -> str:
    """Return the URL of the address that `listener` is bound to."""
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
