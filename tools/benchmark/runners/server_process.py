"""Runs `kbtext serve`, and sends it requests with little overhead on the client's side."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from typing import Any

import psutil


class Client:
    """One connection to the server at `address`, which stays open between requests."""

    def __init__(self, address: str) -> None:
        self._connection = HTTPConnection(address)

    def post_json(self, path: str, body: Any) -> tuple[int, Any]:
        """Return the status and the JSON of the response. A `body` of bytes is sent as it is."""
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._connection.request("POST", path, content, {"Content-Type": "application/json"})
        response = self._connection.getresponse()
        text = response.read()
        if response.status >= 500:
            raise RuntimeError(
                f"{path} answered {content[:200]!r} with {response.status}: {text!r}"
            )
        return response.status, json.loads(text)


@contextmanager
def start_server(run_directory: str) -> Iterator[tuple[psutil.Process, str]]:
    """Yield the server's process and its address, once it is ready."""
    command = [sys.executable, "-m", "kbtext", "serve", run_directory, "--port", "0"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            _, url_scheme, address = process.stdout.readline().strip().rpartition("http://")
            if not url_scheme:
                raise RuntimeError(f"the server of {run_directory} did not start")
            yield process, address
        finally:
            process.terminate()
