"""Renders runs as one HTML page that loads no external resources."""

import base64
import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from kbtext.data.graph import SPLITS, Split
from kbtext.errors import InvalidArgumentError
from kbtext.prediction.readable import describe_reason, format_rule
from kbtext.reports.charts import Axis, build_line_chart
from kbtext.reports.methods import SEED_SETTINGS, Method, compare_methods, group_by_seed
from kbtext.reports.reliability import measure_reliability
from kbtext.reports.run_view import RunView
from kbtext.utils.files import write_atomically
from kbtext.utils.formatting import format_label
from kbtext.utils.validation import check_choice

log = logging.getLogger(__name__)

_TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"


def write_report(
    runs: Sequence[str | Path],
    out: str | Path,
    *,
    split: Split = "test",
    overwrite: bool = False,
    quick: bool = False,
) -> None:
    """Write a self-contained HTML page that describes one run or compares several.

    Args:
        runs: One or more run directories.
        out: The path of the HTML file.
        split: The split of the metrics and sample predictions: `"valid"` or `"test"`.
        overwrite: Whether to replace an existing `out`.
        quick: Whether to omit the discoveries, the calibration and the rules, which are slow.

    Raises:
        InvalidArgumentError: If `runs` or `split` is invalid, if `out` is a directory, or if `out`
            exists and `overwrite` is false.
        CorruptRunError: If a run cannot be decoded, or has a weight that is NaN or infinite.
    """
    check_choice("split", split, SPLITS[1:])
    if isinstance(runs, str | Path) or not runs:
        raise InvalidArgumentError(f"runs: expected a list of run directories; got {runs!r}")
    if Path(out).is_dir():
        raise InvalidArgumentError(f"out: expected the path of a file; got the directory {out}")
    if Path(out).exists() and not overwrite:
        raise InvalidArgumentError(
            f"{out} exists: pass --overwrite to replace it, or choose another --out"
        )
    views = [RunView.from_directory(path, split) for path in dict.fromkeys(map(Path, runs))]
    page = _render_page(views, split, quick=quick)
    with write_atomically(Path(out)) as file:
        file.write(page.encode(errors="replace"))  # A directory name need not be valid Unicode.


def _render_page(views: list[RunView], split: Split, *, quick: bool) -> str:
    views_by_graph: dict[str, list[RunView]] = {}
    for view in views:
        views_by_graph.setdefault(view.graph_fingerprint, []).append(view)
    methods = group_by_seed(views)
    splits_by_method = {frozenset(x.graph_fingerprint for x in y.views) for y in methods}
    if not (is_comparable := len(splits_by_method) == 1):
        log.warning("These runs use different data or splits, so their metrics are not comparable")

    script = (_TEMPLATE_DIRECTORY / "page.js").read_text("utf-8")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    functions = describe_reason, format_label, format_rule, measure_reliability
    environment.globals.update({function.__name__: function for function in functions})
    environment.globals["UNIT_AXIS"] = Axis.from_values([0, 1])
    final_points = {view.name: point for view in views if (point := view.final_point)}
    return environment.get_template("page.html").render(
        views=views,
        comparable_groups=list(views_by_graph.values()),
        is_comparable=is_comparable,
        methods=methods,
        comparisons=list(compare_methods(methods)),
        color_indices={x.name: index for index, y in enumerate(methods) for x in y.views},
        split=split,
        quick=quick,
        differing_settings=_find_differing_settings(methods),
        validation_chart=build_line_chart(
            {view.name: view.validation_curve for view in views}, final_points
        ),
        loss_chart=build_line_chart({view.name: view.loss_curve for view in views}),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _find_differing_settings(methods: list[Method]) -> dict[str, list[Any]]:
    """Return the value in each method of every setting that differs between methods."""
    seeds = SEED_SETTINGS if any(method.views[1:] for method in methods) else None
    all_settings = [x.views[0].run.settings.model_dump(exclude=seeds) for x in methods]
    rows = {name: [settings[name] for settings in all_settings] for name in all_settings[0]}
    return {name: row for name, row in rows.items() if any(value != row[0] for value in row)}
