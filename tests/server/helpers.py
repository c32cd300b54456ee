"""Starts `kbtext serve` in a process of its own."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx

import kbtext

MARKUP_LABEL = "<img src=x onerror=\"document.title='x'\">"
MARKUP_NAME = "<b>Zoë</b> & {{ 7 * 7 }}"
MARKUP_SENTENCE = "😀 <script>alert(1)</script> She lived in Peru."


def build_invocation(*arguments, token=""):
    """Return the arguments of `subprocess.Popen` for `kbtext serve` with `arguments`."""
    variables = {"PYTHONPATH": str(Path(kbtext.__file__).parents[1]), "KBTEXT_TOKEN": token}
    command = [sys.executable, "-m", "kbtext", "serve", *map(str, arguments)]
    return {"args": command, "env": os.environ | variables, "text": True}


@contextmanager
def start_server(*arguments, token=""):
    """Yield the process and a client. Assert that the server logs no traceback."""
    invocation = build_invocation(*arguments, "--port", 0, token=token)
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(**invocation, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        try:
            url = process.stdout.readline().strip().rpartition(" ")[2]
            if url:
                with httpx.Client(base_url=url, timeout=300, trust_env=False) as client:
                    yield process, client
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()
        log.seek(0)
        output = log.read()
        assert url and "Traceback" not in output, output


def set_status(client, triple, status, **fields):
    body = dict(zip(("head", "relation", "tail"), triple, strict=True)) | fields
    return client.put("/review/decisions", json=body | {"status": status})


def list_triples(records):
    return [(x["head"], x["relation"], x["tail"]) for x in records]
