"""Write a self-contained HTML page that describes one run or compares several."""

from pathlib import Path

from kbtext.cli.console import console, create_parser, report_errors
from kbtext.utils.process import prepare_process


def main(argv: list[str] | None = None) -> None:
    """Run `kbtext report` on `argv`, which defaults to the process's arguments."""
    parser = create_parser("report", __doc__)
    parser.add_argument("runs", nargs="+", metavar="RUN", help="A run directory.")
    parser.add_argument(
        "--out",
        metavar="FILE",
        help="Default: RUN/report.html, or comparison.html for several runs.",
    )
    parser.add_argument("--split", choices=["valid", "test"], default="test", help="Default: test.")
    parser.add_argument("--overwrite", action="store_true", help="Replace an existing file.")
    parser.add_argument(
        "--quick", action="store_true", help="Omit the discoveries, the calibration and the rules."
    )
    flags = parser.parse_args(argv)
    first_run, *other_runs = flags.runs
    out = flags.out or ("comparison.html" if other_runs else Path(first_run, "report.html"))
    with report_errors():
        prepare_process()
        from kbtext.reports.page import write_report

        write_report(
            flags.runs, out, split=flags.split, overwrite=flags.overwrite, quick=flags.quick
        )
        console.print(f"Wrote {out}", soft_wrap=True)


if __name__ == "__main__":
    main()
