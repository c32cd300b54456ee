"""Save runs and their results with the imported release of kbtext. See README.md."""

import argparse
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np

import kbtext
from tests.released import scenarios

_SAMPLE = Path(kbtext.__file__).parents[1] / "corpora" / "sample"
_COUNTRIES = {"United Kingdom", "France", "Italy", "Austria"}
_TYPES_BY_RELATION = {
    "born_in": ("person", "city"),
    "died_in": ("person", "city"),
    "nationality": ("person", "country"),
    "speaks": ("person", "language"),
    "city_in": ("city", "country"),
    "has_language": ("country", "language"),
}
_SPLITS = ("train", "valid", "test")


def read_sample_rows(name):
    lines = (_SAMPLE / f"{name}.tsv").read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines]


def write_rows(name, rows):
    text = "".join("\t".join(row) + "\n" for row in rows)
    Path("data", f"{name}.tsv").write_text(text, encoding="utf-8")


def make_label(name):
    return name.replace(" ", "_")


def select_rows(rows, entities):
    """Keep the rows between two of `entities`, and replace both names with labels."""
    return [
        (make_label(head), relation, make_label(tail), *rest)
        for head, relation, tail, *rest in rows
        if head in entities and tail in entities
    ]


def write_dataset():
    """Write the part of the bundled sample that is about `_COUNTRIES`, with every side file."""
    Path("data").mkdir()
    splits = {
        split: [row for row in read_sample_rows(split) if row[1] in _TYPES_BY_RELATION]
        for split in _SPLITS
    }
    sample = [row for rows in splits.values() for row in rows]
    heads = _COUNTRIES | {head for head, _, tail in sample if tail in _COUNTRIES}
    triples = [row for row in sample if row[0] in heads]
    types = {
        entity: entity_type
        for head, relation, tail in triples
        for entity, entity_type in zip((head, tail), _TYPES_BY_RELATION[relation], strict=True)
    }
    splits = {split: select_rows(rows, types) for split, rows in splits.items()}
    positives = set(select_rows(sample, types))
    rng = np.random.default_rng(0)
    for split in _SPLITS[1:]:
        negatives = []
        for head, relation, _ in splits[split]:
            tails = sorted({t for _, r, t in splits["train"] if r == relation})
            tails = [tail for tail in tails if (head, relation, tail) not in positives]
            negatives.append((head, relation, tails[rng.integers(len(tails))]))
        write_rows(f"{split}_negatives", negatives)
    splits["test"].append(("Unseen_Person", "speaks", "French"))
    for split, rows in splits.items():
        write_rows(split, rows)

    names = sorted(types)
    write_rows("names", [(make_label(name), name) for name in names if " " in name])
    write_rows("types", [(make_label(name), types[name]) for name in names])
    write_rows("relation_names", [("born_in", "born in"), ("city_in", "city in")])
    write_rows("text", select_rows(read_sample_rows("text"), types))
    header, *sentences = read_sample_rows("text.sentences")
    write_rows("text.sentences", [header, *select_rows(sentences, types)])
    # The size differs from `dim`, so a run learns a linear map.
    vectors = [" ".join([make_label(x), *map(str, rng.normal(0, 0.3, 5).round(3))]) for x in names]
    Path("data/vectors.vec").write_text("\n".join(vectors) + "\n", encoding="utf-8")


@contextmanager
def enter_temporary_copy() -> Iterator[None]:
    """Change to a temporary copy of the working directory."""
    with tempfile.TemporaryDirectory() as directory:
        shutil.copytree(".", directory, dirs_exist_ok=True)
        with chdir(directory):
            yield


def collect_results(name):
    run = kbtext.load(name)
    results = {collect.__name__: collect(run) for collect in scenarios.COLLECTORS[name]}
    results["collect_probabilities"] = scenarios.collect_probabilities(run)
    operations = [scenarios.export_run, scenarios.resume_run]
    if name in scenarios.WARM_START_RUNS:
        operations.append(scenarios.warm_start_run)
    for operation in operations:
        with enter_temporary_copy():
            results[operation.__name__] = operation(name)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path, help="It must not exist.")
    output_directory = parser.parse_args().output_directory
    output_directory.mkdir(parents=True)
    from kbtext.tuning.search import tune

    with chdir(output_directory):
        write_dataset()
        for name in scenarios.RUN_SETTINGS:
            scenarios.train_run(name, name)
            shutil.rmtree(Path(name, "tensorboard"))  # Event files are named after the host.
        tune(out="search", minutes=10, trials=2, **scenarios.SEARCH_SETTINGS)
        expected = {name: collect_results(name) for name in scenarios.RUN_SETTINGS}
        with enter_temporary_copy():
            expected["search"] = scenarios.resume_search()
        Path("expected.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
