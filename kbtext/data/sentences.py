"""The companion file of a textual triples file, which holds an example sentence for each triple."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtext.data.graph import Graph
from kbtext.data.normal_forms import find_labels
from kbtext.data.tables.header import Column
from kbtext.data.tables.readers import read_table
from kbtext.data.tables.table import Table
from kbtext.data.textual import TextualTriples, open_tsv_writer
from kbtext.utils.arrays import Int32Array

_HEADER = ("head", "path", "tail", "head_start", "head_end", "tail_start", "tail_end", "sentence")
_COLUMNS = [Column(name.replace("_", "")) for name in _HEADER]
# A spreadsheet parses such a field as a formula or as quoted, unless an apostrophe escapes it.
_NEEDS_ESCAPE = re.compile(r"""^(?=[-=+@"'])""")


class AlignedTriple(NamedTuple):
    """A textual triple from `count` sentences, with one `sentence` and its mentions' offsets."""

    head: str
    path: str
    tail: str
    count: int  # type: ignore[assignment]  # Shadows `tuple.count`.
    head_start: int
    head_end: int
    tail_start: int
    tail_end: int
    sentence: str


@dataclass(frozen=True, eq=False)
class Sentences:
    """An example sentence for each textual triple. A triple without one has "" and zero offsets.

    Attributes:
        texts: The sentences, as strings.
        spans: The character offsets of the head's start and end, then of the tail's, of shape
            `(triple_count, 4)`.
    """

    texts: pa.Array
    spans: Int32Array


def get_sentences_path(text_path: Path) -> Path:
    """Return the companion of `text_path`: `text.sentences.tsv.gz` for `text.tsv.gz`."""
    name = re.sub(r"(\.tsv|\.txt|\.csv)?(\.gz)?$", r".sentences\g<0>", text_path.name, count=1)
    return text_path.with_name(name)


def write_with_sentences(text_path: Path, triples: Iterable[AlignedTriple]) -> None:
    """Write `triples` to `text_path`, and their sentences to its companion file, in order."""
    with (
        open_tsv_writer(text_path) as write_triple,
        open_tsv_writer(get_sentences_path(text_path)) as write_sentence,
    ):
        write_sentence(_HEADER)
        for head, path, tail, count, *offsets_and_sentence in triples:
            write_triple((head, path, tail, str(count)))
            fields = (head, path, tail, *offsets_and_sentence)
            write_sentence([_NEEDS_ESCAPE.sub("'", str(field)) for field in fields])


def read_sentences(text_path: Path, graph: Graph, text: TextualTriples) -> Sentences | None:
    """Read the sentences of `text`, the textual triples that were read from `text_path`.

    Returns:
        The first sentence of each triple, or None if `text_path` has no companion file.

    Raises:
        InvalidDataError: If the companion file is malformed.
    """
    if not (path := get_sentences_path(text_path)).exists():
        return None
    table = read_table(path, _COLUMNS)
    heads, paths, tails, *offsets, texts = (
        pc.replace_substring_regex(column, "^'", "", max_replacements=1) for column in table.columns
    )
    spans = _parse_spans(table, offsets, texts)

    entities, keys = graph.entities, ["head", "path", "tail"]
    ids = find_labels(heads, entities), pc.index_in(paths, text.paths), find_labels(tails, entities)
    sentence_keys = pa.table([*ids, np.arange(len(table))], [*keys, "row_index"])
    triple_keys = pa.table(
        [text.heads, text.path_ids, text.tails, np.arange(len(text))], [*keys, "triple_index"]
    )
    matches = triple_keys.join(sentence_keys, keys, join_type="inner")
    # A triple without a sentence selects a padding row after the last one.
    row_indices = np.full(len(text), len(table))
    np.minimum.at(row_indices, matches["triple_index"].to_numpy(), matches["row_index"].to_numpy())
    padded_texts = pa.chunked_array([*texts.chunks, [""]], pa.string()).cast(pa.large_string())
    padded_spans = np.pad(spans, ((0, 1), (0, 0)))
    return Sentences(padded_texts.take(row_indices).combine_chunks(), padded_spans[row_indices])


def _parse_spans(
    table: Table, offsets: list[pa.ChunkedArray], texts: pa.ChunkedArray
) -> Int32Array:
    for column in offsets:
        table.reject_rows(
            pc.invert(pc.match_substring_regex(column, "^[0-9]{1,9}$")),
            lambda _: "expected four non-negative integers between the tail and the sentence",
        )
    spans = np.column_stack([column.cast(pa.int32()).to_numpy() for column in offsets])
    starts, ends, lengths = spans[:, ::2], spans[:, 1::2], pc.utf8_length(texts).to_numpy()
    table.reject_rows(
        pa.chunked_array([((starts >= ends) | (ends > lengths[:, None])).any(axis=1)]),
        lambda row: f"expected two spans within {lengths[row]} characters; got {spans[row]}",
    )
    return spans
