"""Answer queries over HTTP, with a page to explore a run and to review its discoveries."""

import argparse
import logging
import os
from pathlib import Path

import kbtext
from kbtext.cli.console import console, create_parser, report_errors
from kbtext.server.listener import TOKEN_VARIABLE, format_url, open_listener
from kbtext.utils.process import prepare_process

log = logging.getLogger("kbtext")

_MAX_PORT = 65535


def main(argv: list[str] | None = None) -> None:
    """Run `kbtext serve` on `argv`, which defaults to the process's arguments."""
    parser = _create_parser()
    flags = parser.parse_args(argv)
    if not 0 <= flags.port <= _MAX_PORT:
        parser.error(f"--port: expected a number from 0 to {_MAX_PORT}; got {flags.port}")
    token = os.environ.get(TOKEN_VARIABLE) or None
    with report_errors(), open_listener(flags.host, flags.port, token) as listener:
        from kbtext.server.app import create_app, serve_app
        from kbtext.server.decisions import FILE_NAME, DecisionStore

        prepare_process()
        run = kbtext.load(flags.run)
        store = DecisionStore(flags.decisions or flags.run / FILE_NAME)
        log.info("Loading %s", flags.run)
        app = create_app(run, store, token)
        console.print(f"Serving {flags.run} at {format_url(listener)}", soft_wrap=True)
        log.setLevel(logging.ERROR)  # A response already reports its request's unknown labels.
        serve_app(app, listener)


def _create_parser() -> argparse.ArgumentParser:
    parser = create_parser("serve", __doc__)
    parser.add_argument("run", type=Path, metavar="RUN", help="A run directory.")
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        metavar="ADDRESS",
        help="The address to listen on. Unless it is a loopback address, the environment variable "
        f"{TOKEN_VARIABLE} must hold a token. Default: %(default)s.",
    )
    parser.add_argument(
        "--port",
        type=int,
        default=8000,
        metavar="N",
        help="The port to listen on, or 0 for any free one. Default: %(default)s.",
    )
    parser.add_argument(
        "--decisions",
        type=Path,
        metavar="FILE",
        help="The SQLite file of review decisions. Default: RUN/decisions.sqlite.",
    )
    return parser


if __name__ == "__main__":
    main()
