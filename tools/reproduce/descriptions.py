"""Entity descriptions, entities that are added to a run, and graphs that are entirely new."""

import random
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from kbtext.data.datasets import find_dataset_directory, load_dataset
from kbtext.data.descriptions import read_descriptions
from kbtext.data.graph import SPLITS
from kbtext.data.tables.options import DEFAULT_OPTIONS
from kbtext.runs.run import Run
from tools.reproduce.defaults import STAGE_HEADERS, format_stage_cells, measure_stages
from tools.reproduce.markdown import NOT_RUN, format_metric, format_table
from tools.reproduce.store import ResultStore
from tools.reproduce.trials import Result, Trial

_DIRECTORY = Path("build/descriptions")
# By the stem of a file in `_DIRECTORY`: the dataset, and its side file.
_SOURCES = {
    "wn18rr": ("WN18RR", "descriptions"),
    "codex-s": ("CoDEx-S", "descriptions"),
}
_PERSON_TYPE, _PERSON_COUNT, _GIVEN_FACT_COUNT, _MIN_FACT_COUNT = "Q5", 100, 2, 4


def _get_path(stem: str) -> str:
    return str(_DIRECTORY / f"{stem}.tsv")


# By trial name: the row's title, and the settings.
_DESCRIPTION_ROWS = {
    "wn18rr": ("WN18RR, glosses", {"dataset": "WN18RR", "descriptions": _get_path("wn18rr")}),
}
_GRAPH_ROWS = {
    name.lower(): (name, {"dataset": name}) for name in ("GraIL-fb237-v1", "GraIL-WN18RR-v1")
}
_PEOPLE_ROWS = {"added": "`update`", "retrained": "training again"}


def list_trials() -> list[Trial]:
    rows = _DESCRIPTION_ROWS | _GRAPH_ROWS
    trials = [_build_trial(name, overrides) for name, (_, overrides) in rows.items()]
    return trials + list(map(_build_people_trial, _PEOPLE_ROWS))


def render_tables(store: ResultStore) -> dict[str, str]:
    tables = {}
    for key, rows in ("descriptions", _DESCRIPTION_ROWS), ("new_graphs", _GRAPH_ROWS):
        cells = (
            [title, *format_stage_cells(store.get_result(_build_trial(name, overrides)))]
            for name, (title, overrides) in rows.items()
        )
        tables[key] = format_table(["dataset", *STAGE_HEADERS], cells)

    def format_people_row(name: str, title: str) -> list[str]:
        if not (result := store.get_result(_build_people_trial(name))):
            return [title, NOT_RUN]
        seconds = result.get("update_seconds", result["cpu_seconds"])
        return [title, format_metric(result["people_mrr"]), f"{seconds:.0f}"]

    cells = (format_people_row(*item) for item in _PEOPLE_ROWS.items())
    return tables | {"new_entities": format_table(["added by", "tail MRR", "CPU seconds"], cells)}


def prepare_description_files(trials: list[Trial]) -> None:
    """Write the descriptions and the splits that `trials` need."""
    required_paths = {trial.overrides.get("descriptions") for trial in trials}
    for stem, (dataset, side_stem) in _SOURCES.items():
        if _get_path(stem) in required_paths:
            path = find_dataset_directory(dataset) / f"{side_stem}.tsv.gz"
            _write_rows(_get_path(stem), read_descriptions(path, DEFAULT_OPTIONS).items())
    if any(trial.name.startswith("descriptions/people") for trial in trials):
        _write_people_files()


def _write_people_files() -> None:
    """Remove some people from CoDEx-S. Two facts of each are added back, and the rest held out."""
    graph, rng = load_dataset("CoDEx-S"), random.Random(0)
    entities, relations = graph.entities, graph.relations
    splits = {
        split: [(entities[h], relations[r], entities[t]) for h, r, t in graph.get_split(split)]
        for split in SPLITS
    }
    facts_by_head = defaultdict(list)
    for fact in sorted({fact for facts in splits.values() for fact in facts}):
        facts_by_head[fact[0]].append(fact)
    candidates = [
        head
        for head, facts in facts_by_head.items()
        if _PERSON_TYPE in graph.entity_types.get(head, ()) and len(facts) >= _MIN_FACT_COUNT
    ]
    people = rng.sample(candidates, _PERSON_COUNT)
    splits = {x: [y for y in facts if {*people}.isdisjoint(y)] for x, facts in splits.items()}
    tails = {entity for fact in splits["train"] for entity in fact[::2]}
    given, held_out = [], []
    for person in people:
        rng.shuffle(facts := [fact for fact in facts_by_head[person] if fact[2] in tails])
        given += [(*fact, graph.entity_names[person]) for fact in facts[:_GIVEN_FACT_COUNT]]
        held_out += facts[_GIVEN_FACT_COUNT:]

    for name in _PEOPLE_ROWS:
        for split, facts in splits.items():
            extra = [fact[:3] for fact in given] if (name, split) == ("retrained", "train") else []
            _write_rows(_get_path(f"people-{name}/{split}"), facts + extra)
        _write_rows(_get_path(f"people-{name}/names"), graph.entity_names.items())
    texts = read_descriptions(_get_path("codex-s"), DEFAULT_OPTIONS)
    _write_rows(_get_path("people-given"), [("head", "relation", "tail", "head_name"), *given])
    _write_rows(_get_path("people-held-out"), held_out)
    _write_rows(_get_path("people"), ((x, texts[x]) for x in people if x in texts))


def _write_rows(path: str, rows: Iterable[Iterable[str]]) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")


def _build_trial(name: str, overrides: dict[str, str]) -> Trial:
    return Trial(f"descriptions/{name}", None, overrides, "entities", (measure_stages,), True)


def _build_people_trial(name: str) -> Trial:
    dataset, descriptions = str(_DIRECTORY / f"people-{name}"), _get_path("codex-s")
    overrides = {"dataset": dataset, "descriptions": descriptions}
    measure = _measure_update if name == "added" else _measure_people
    return Trial(f"descriptions/people-{name}", None, overrides, "entities", (measure,), True)


def _measure_update(run: Run) -> Result:
    start_time = time.process_time()
    updated = run.update(facts=_get_path("people-given"), descriptions=_get_path("people"))
    return {"update_seconds": time.process_time() - start_time} | _measure_people(updated)


def _measure_people(run: Run) -> Result:
    metrics = run.evaluate(triples=_get_path("people-held-out"), only="tails")
    return {"people_mrr": metrics["tail"]["filtered"]["micro"]["mrr"]}
