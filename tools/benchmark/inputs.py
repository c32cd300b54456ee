"""The benchmark's inputs: real datasets as plain text, seeded synthetic ones, and runs."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

import kbtext
from kbtext.data.datasets import find_dataset_directory, load_dataset, load_splits
from kbtext.data.side_files import read_entity_texts
from kbtext.utils.files import write_atomically
from tools.benchmark.synthetic_corpus import build_sentence_pool, write_synthetic_corpus

_DEPENDENCY_LABELS = ["nsubj", "dobj", "prep", "pobj", "appos", "conj", "nn", "poss", "amod", "dep"]
_VOCABULARY_SIZE = 200_000
_CORPUS_FILE_COUNTS = {"small-web": 1, "large-web": 10}
_PAGES_PER_FILE = 400
_RUN_SUFFIX = "-run"  # After a dataset's name, it names a run with the default settings.


def write_input(name: str, directory: Path) -> None:
    """Write the input called `name` into `directory`."""
    if name in _CORPUS_FILE_COUNTS:
        extracts = read_entity_texts(find_dataset_directory("CoDEx-S") / "extracts.tsv.gz")
        pool = build_sentence_pool(load_dataset("CoDEx-S"), extracts)
        write_synthetic_corpus(
            pool, directory, file_count=_CORPUS_FILE_COUNTS[name], pages_per_file=_PAGES_PER_FILE
        )
        return
    if name.endswith(_RUN_SUFFIX):
        kbtext.fit(dataset=name.removesuffix(_RUN_SUFFIX), out=directory, overwrite=True)
        return
    tables = _GENERATORS[name]() if name in _GENERATORS else load_splits(name)
    options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    for stem, table in tables.items():
        with write_atomically(directory / f"{stem}.txt") as file:
            csv.write_csv(table, file, options)


def _sample_zipf_ids(rng: np.random.Generator, id_count: int, size: int) -> NDArray[np.int64]:
    """Sample `size` ids below `id_count`, with a probability roughly proportional to 1 / rank."""
    return (np.exp(rng.random(size) * np.log(1 + id_count / 10)) * 10 - 10).astype(np.int64)


def _create_labels(prefix: str, count: int) -> pa.Array:
    return pa.array([f"{prefix}{number}" for number in range(count)])


def _generate_graph(
    entity_count: int, triple_count: int, *, held_out_count: int = 500
) -> dict[str, pa.Table]:
    rng, size = np.random.default_rng(0), triple_count + 2 * held_out_count
    heads, tails = (_sample_zipf_ids(rng, entity_count, size) for _ in range(2))
    heads[:entity_count] = np.arange(entity_count)  # Every entity must occur in train.
    entities, relations = _create_labels("/m/", entity_count), _create_labels("/r/", 1000)
    table = pa.table(
        {
            "head": entities.take(heads),
            "relation": relations.take(_sample_zipf_ids(rng, len(relations), size)),
            "tail": entities.take(tails),
        }
    )
    train = table.take(rng.permutation(triple_count))
    return {
        "train": train,
        "valid": table[triple_count:-held_out_count],
        "test": table[-held_out_count:],
    }


def _generate_text(triple_count: int, path_count: int) -> dict[str, pa.Table]:
    """Generate textual triples between FB15k-237's entities, with paths of 2 to 5 arcs."""
    rng, sample_count = np.random.default_rng(0), path_count * 3 // 2
    arcs = pa.array(
        [f"<{direction}{label}>" for label in _DEPENDENCY_LABELS for direction in ("", "-")]
    )
    words, lengths = _create_labels("w", _VOCABULARY_SIZE), rng.integers(2, 6, sample_count)
    parts = []
    for arc_index in range(1, 5):
        is_absent = arc_index >= lengths
        word_ids = _sample_zipf_ids(rng, _VOCABULARY_SIZE, sample_count)
        arc_ids = rng.integers(len(arcs), size=sample_count)
        parts.append(words.take(pa.array(word_ids, mask=is_absent)))
        parts.append(arcs.take(pa.array(arc_ids, mask=is_absent)))
    first_arcs = arcs.take(rng.integers(len(arcs), size=sample_count))
    paths = pc.binary_join_element_wise(
        "[XXX]", first_arcs, *parts, "[YYY]", ":", null_handling="skip"
    )
    paths = pc.unique(paths)[:path_count]
    assert len(paths) == path_count

    entities = pa.array(load_dataset("FB15k-237").entities)
    path_ids = np.append(
        np.arange(path_count), _sample_zipf_ids(rng, path_count, triple_count - path_count)
    )
    columns = {
        "head": entities.take(_sample_zipf_ids(rng, len(entities), triple_count)),
        "path": paths.take(rng.permutation(path_ids)),
        "tail": entities.take(_sample_zipf_ids(rng, len(entities), triple_count)),
        "count": rng.geometric(0.5, triple_count),
    }
    return {"text": pa.table(columns)}


def _generate_facts(fact_count: int, relation_count: int) -> dict[str, pa.Table]:
    """Generate one file, in which the largest hub has about a fifteenth of the facts."""
    rng, entity_count = np.random.default_rng(0), fact_count // 5
    heads = rng.integers(entity_count, size=fact_count)
    tails = (np.exp(rng.random(fact_count) * np.log(entity_count)) - 1).astype(np.int64)
    relations = rng.permutation(fact_count) % relation_count
    entities = _create_labels("/m/", entity_count)
    columns = entities.take(heads), _create_labels("/r/", relation_count).take(relations)
    return {"facts": pa.table([*columns, entities.take(tails)], ["head", "relation", "tail"])}


_GENERATORS: dict[str, Callable[[], dict[str, pa.Table]]] = {
    **{f"hubs-{x}x": partial(_generate_facts, 10_000 * x, 20) for x in (1, 10)},
    **{f"relations-{x}x": partial(_generate_facts, 10_000 * x, 2000 * x) for x in (1, 10)},
    "huge-graph": partial(_generate_graph, 5_000_000, 20_000_000, held_out_count=50),
    "large-graph": partial(_generate_graph, 1_000_000, 10_000_000),
    "medium-graph": partial(_generate_graph, 100_000, 1_000_000),
    "long-text": partial(_generate_text, 4_000_000, 2_700_000),
    "short-text": partial(_generate_text, 272_115, 180_000),
}


if __name__ == "__main__":
    write_input(sys.argv[1], Path(sys.argv[2]))
