"""Write a run's labeled embeddings, and a SavedModel that takes and returns labels."""

from pathlib import Path

import kbtext
from kbtext.cli.console import console, create_parser, report_errors
from kbtext.exports.formats import FORMATS, export
from kbtext.utils.process import prepare_process


def main(argv: list[str] | None = None) -> None:
    """Run `kbtext export` on `argv`, which defaults to the process's arguments."""
    parser = create_parser("export", __doc__)
    parser.add_argument("run", metavar="RUN", help="A run directory.")
    parser.add_argument("--out", metavar="DIRECTORY", help="Default: RUN/export.")
    parser.add_argument(
        "--format", action="append", choices=FORMATS, help="May be repeated. Default: all formats."
    )
    parser.add_argument("--overwrite", action="store_true", help="Replace existing exported files.")
    flags = parser.parse_args(argv)
    with report_errors():
        prepare_process()
        run, out = kbtext.load(flags.run), flags.out or Path(flags.run, "export")
        for path in export(run, out, formats=flags.format or FORMATS, overwrite=flags.overwrite):
            console.print(f"Wrote {path}", soft_wrap=True)


if __name__ == "__main__":
    main()
