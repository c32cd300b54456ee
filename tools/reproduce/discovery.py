"""Hides facts from kbtext, and checks how many of its discoveries they are."""

from functools import partial
from pathlib import Path

import numpy as np

from kbtext.data.datasets import find_dataset_directory, load_dataset
from kbtext.data.mirrors import NO_MIRROR, find_mirror_relations
from kbtext.runs.run import Run
from tools.reproduce.markdown import NOT_RUN, format_metric, format_table
from tools.reproduce.store import ResultStore
from tools.reproduce.trials import Result, Trial

_DIRECTORY = Path("build/discovery")
_TITLES = {"CoDEx-S": "CoDEx-S", "Hetionet": "Hetionet subset"}
_HETIONET_RELATIONS = {"CbG", "CpD", "CrC", "CtD", "DaG", "DlA", "DpS", "DrD", "PCiC"}
_CASES = [("CoDEx-S", 10), ("CoDEx-S", 20), ("Hetionet", 10)]  # With the percentage to hide.
_CUTOFFS = 100, 1000, 10_000
_BIN_EDGES = np.array([0, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9])
_MIN_BIN_SIZE = 30
_COLORS = "#1b6ca8", "#d1495b", "#2e8540"


def list_trials() -> list[Trial]:
    return [_build_trial(*case) for case in _CASES]


def prepare_fact_files(trials: list[Trial]) -> None:
    """Write the visible and the hidden facts that `trials` need."""
    for dataset, percentage in _CASES:
        visible_path, hidden_path = _get_paths(dataset, percentage)
        if _build_trial(dataset, percentage).name in {trial.name for trial in trials}:
            lines = np.random.default_rng(0).permutation(_read_fact_lines(dataset))
            hidden, visible = np.split(lines, [len(lines) * percentage // 100])
            _DIRECTORY.mkdir(parents=True, exist_ok=True)
            visible_path.write_text("".join(visible), "utf-8")
            hidden_path.write_text("".join(hidden), "utf-8")


def render_tables(store: ResultStore) -> dict[str, str]:
    rows = []
    for dataset, percentage in _CASES:
        result = store.get_result(_build_trial(dataset, percentage))
        cells = [" / ".join(map(format_metric, x)) for x in result["top"]] if result else [NOT_RUN]
        rows.append([_TITLES[dataset], f"{percentage}%", *cells])
    headers = ["dataset", "hidden", *(f"top {cutoff:,}" for cutoff in _CUTOFFS)]
    return {"discovery": format_table(headers, rows)}


def render_chart(store: ResultStore) -> str:
    """Return an SVG reliability diagram, with one curve for each trial."""
    elements = ['<rect width="560" height="360" fill="white"/>']
    for tick in range(6):
        x, y, label = 60 + 60 * tick, 310 - 60 * tick, f"{tick / 5:.1f}"
        elements += [
            f'<path d="M60 {y}h300M{x} 10v300" stroke="#ddd"/>',
            f'<text x="{x}" y="328" text-anchor="middle">{label}</text>',
            f'<text x="54" y="{y + 4}" text-anchor="end">{label}</text>',
        ]
    elements += [
        '<path d="M60 310L360 10" stroke="#888"/>',
        '<text x="210" y="350" text-anchor="middle">mean stated probability</text>',
        '<text transform="translate(18 160) rotate(-90)" text-anchor="middle">precision</text>',
    ]
    for index, (dataset, percentage) in enumerate(_CASES):
        if result := store.get_result(_build_trial(dataset, percentage)):
            dashes = "none" if percentage == _CASES[0][1] else "5 4"
            color = _COLORS[list(_TITLES).index(dataset)]
            style = f'stroke="{color}" stroke-width="2" stroke-dasharray="{dashes}"'
            points = " ".join(f"{60 + 300 * x:.0f},{310 - 300 * y:.0f}" for y, x in result["bins"])
            top = 30 + 22 * index
            elements += [
                f'<polyline points="{points}" fill="none" {style}/>',
                f'<path d="M375 {top}h24" {style}/>',
                f'<text x="405" y="{top + 4}">{_TITLES[dataset]}, {percentage}%</text>',
            ]
    attributes = 'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 560 360" font-family="sans-serif"'
    return "\n".join([f'<svg {attributes} width="560" font-size="13">', *elements, "</svg>\n"])


def _get_paths(dataset: str, percentage: int) -> tuple[Path, Path]:
    stem = f"{dataset.lower()}-{percentage}"
    return _DIRECTORY / f"{stem}.tsv", _DIRECTORY / f"{stem}.hidden"


def _read_fact_lines(dataset: str) -> list[str]:
    is_subset = dataset == "Hetionet"
    source = find_dataset_directory(dataset) / "facts.txt.gz" if is_subset else dataset
    graph = load_dataset(source)
    return sorted(
        {
            f"{graph.entities[h]}\t{graph.relations[r]}\t{graph.entities[t]}\n"
            for h, r, t in graph.concatenate_splits().tolist()
            if not is_subset or graph.relations[r] in _HETIONET_RELATIONS
        }
    )


def _build_trial(dataset: str, percentage: int) -> Trial:
    visible_path, hidden_path = _get_paths(dataset, percentage)
    measure = partial(_measure_discoveries, hidden_path, percentage / 100)
    name, overrides = f"discovery/{visible_path.stem}", {"dataset": str(visible_path)}
    return Trial(name, None, overrides, extra_measurements=(measure,), saves_run=True)


def _measure_discoveries(hidden_path: Path, missing_fraction: float, run: Run) -> Result:
    """Return `[precision, mean probability]` at each cutoff, and in each bin of probability."""
    hidden = {tuple(line.split("\t")) for line in hidden_path.read_text("utf-8").splitlines()}
    facts, entities, relations = run.graph.concatenate_splits(), run.entities, run.relations
    mirror_ids = find_mirror_relations(facts, len(relations))
    mirror_ids = np.where(mirror_ids == NO_MIRROR, np.arange(len(relations)), mirror_ids)
    mirrors = {(entities[t], relations[mirror_ids[r]], entities[h]) for h, r, t in facts.tolist()}
    discoveries = run.discover(top_k=len(facts) + _CUTOFFS[-1], missing_fraction=missing_fraction)
    rows = np.array(
        [(fact[:3] in hidden, fact.probability) for fact in discoveries if fact[:3] not in mirrors]
    )[: _CUTOFFS[-1]]
    bin_indices = np.searchsorted(_BIN_EDGES, rows[:, 1])
    bins = (rows[bin_indices == index] for index in np.unique(bin_indices))
    return {
        "top": [rows[:cutoff].mean(axis=0).tolist() for cutoff in _CUTOFFS],
        "bins": [x.mean(axis=0).tolist() for x in bins if len(x) >= _MIN_BIN_SIZE],
    }
