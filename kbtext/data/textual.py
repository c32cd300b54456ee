"""Textual triples: two entities, the dependency path between them, and a sentence count."""

import gzip
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtext.data.dependency_paths import ARC_PATTERN, HEAD_MARKER, NEGATION_ARC, TAIL_MARKER
from kbtext.data.fact_columns import HEAD_COLUMN, TAIL_COLUMN
from kbtext.data.graph import HEAD, TAIL, Graph
from kbtext.data.normal_forms import find_labels
from kbtext.data.tables.header import Column
from kbtext.data.tables.options import DEFAULT_OPTIONS, ReadOptions
from kbtext.data.tables.readers import read_table
from kbtext.data.tables.table import Table
from kbtext.data.triples import encode_labels
from kbtext.errors import InvalidDataError
from kbtext.utils.arrays import BoolArray, Int32Array, Int64Array, isin_sorted, pack_pairs
from kbtext.utils.files import write_atomically

log = logging.getLogger(__name__)

_PATH_PATTERN = (
    rf"^{re.escape(HEAD_MARKER)}{ARC_PATTERN}(.+{ARC_PATTERN})?{re.escape(TAIL_MARKER)}$"
)
_COUNT_PATTERN = r"^0*[1-9][0-9]{0,8}$"
_COLUMNS = (
    HEAD_COLUMN,
    Column("path", ("dependencypath", "pattern"), ("relation", "text")),
    TAIL_COLUMN,
    Column("count", ("sentences", "frequency", "n")),
)


@dataclass(frozen=True, eq=False)
class TextualTriples:
    """Distinct textual triples, as parallel arrays of shape `(triple_count,)`.

    Attributes:
        heads: Entity ids.
        tails: Entity ids.
        path_ids: Indices into `paths`.
        counts: The number of sentences that contain each triple.
        paths: The distinct dependency paths, as strings.
    """

    heads: Int32Array
    tails: Int32Array
    path_ids: Int32Array
    counts: Int32Array
    paths: pa.Array

    def __len__(self) -> int:
        return len(self.heads)

    def has_mention(self, triples: Int32Array) -> BoolArray:
        """Test which `triples` have a textual triple between their entities, in either order."""
        keys = _pack_unordered_pairs(triples[:, HEAD], triples[:, TAIL])
        return isin_sorted(keys, self._sorted_pair_keys)

    def select_entities_below(self, entity_count: int) -> TextualTriples:
        """Return the triples whose entity ids are below `entity_count`, without unused paths."""
        mask = np.maximum(self.heads, self.tails) < entity_count
        if mask.all():
            return self
        used_path_ids, path_ids = np.unique(self.path_ids[mask], return_inverse=True)
        arrays = self.heads[mask], self.tails[mask], path_ids.astype(np.int32), self.counts[mask]
        return TextualTriples(*arrays, self.paths.take(used_path_ids))

    @cached_property
    def _sorted_pair_keys(self) -> Int64Array:
        return np.sort(_pack_unordered_pairs(self.heads, self.tails))


def read_textual_triples(
    path: Path, graph: Graph, options: ReadOptions = DEFAULT_OPTIONS
) -> TextualTriples:
    """Read the rows of `path` whose entities are in `graph`, and sum the counts of duplicates.

    Rows with a negated path are skipped here, so that no later stage can use them as support.

    Raises:
        InvalidDataError: If the file is malformed, or no row has both of its entities in `graph`.
    """
    table = read_table(path, _COLUMNS, options.drop_columns())
    table.check_not_empty("textual triple")
    _check_paths_and_counts(table)
    head_labels, paths, tail_labels, counts = table.columns

    heads, tails = (find_labels(labels, graph.entities) for labels in (head_labels, tail_labels))
    rows = pa.table([heads, paths, tails, counts], names=[column.name for column in _COLUMNS])
    if heads.null_count or tails.null_count:
        _report_unknown_entities(table, heads.is_null().to_numpy(), tails.is_null().to_numpy())
        rows = rows.drop_null()
    rows = _drop_negated_rows(rows, path)

    distinct_paths, (path_ids,) = encode_labels([rows["path"]])
    heads, tails, path_ids, counts = _merge_duplicates(
        rows["head"].to_numpy(),
        rows["tail"].to_numpy(),
        path_ids,
        rows["count"].cast(pa.int64()).to_numpy(),
    )
    log.info("Read %s textual triples with %s paths", f"{len(heads):,}", f"{len(distinct_paths):,}")
    return TextualTriples(heads, tails, path_ids, counts, distinct_paths)


@contextmanager
def open_tsv_writer(path: Path) -> Iterator[Callable[[Sequence[str]], None]]:
    """Yield a function that writes a TSV row. `path` is written atomically, and gzipped if `.gz`.

    Raises:
        InvalidDataError: If a field contains a tab or a line break.
    """
    with write_atomically(path) as file:
        # By default a gzip header records the current time and the temporary file's name.
        is_gzip = path.suffix == ".gz"
        with gzip.GzipFile("", "wb", 6, file, mtime=0) if is_gzip else nullcontext(file) as stream:

            def write_row(fields: Sequence[str]) -> None:
                if re.search(r"[\t\r\n]", "".join(fields)):
                    raise InvalidDataError(
                        f"{path}: a TSV field cannot contain a tab or line break; got {fields}"
                    )
                stream.write(("\t".join(fields) + "\n").encode())

            yield write_row


def _check_paths_and_counts(table: Table) -> None:
    _, paths, _, counts = table.columns
    table.reject_rows(
        pc.invert(pc.match_substring_regex(paths, _PATH_PATTERN)),
        lambda row: (
            f"expected a path such as {HEAD_MARKER}:<-nsubj>:founded:<dobj>:{TAIL_MARKER}; "
            f"got {paths[row].as_py()!r}"
        ),
    )
    table.reject_rows(
        pc.invert(pc.match_substring_regex(counts, _COUNT_PATTERN)),
        lambda row: f"expected a count from 1 to 999999999; got {counts[row].as_py()!r}",
    )


def _drop_negated_rows(rows: pa.Table, path: Path) -> pa.Table:
    is_negated = pc.match_substring(rows["path"], NEGATION_ARC)
    if not (negated_count := pc.sum(is_negated).as_py()):
        return rows
    if negated_count == len(rows):
        raise InvalidDataError(f"{path}: every path is negated, so none can support a fact")
    log.info("Skipped %s textual triples with a negated path", f"{negated_count:,}")
    return rows.filter(pc.invert(is_negated))


def _report_unknown_entities(
    table: Table, is_unknown_head: BoolArray, is_unknown_tail: BoolArray
) -> None:
    row_indices = np.flatnonzero(is_unknown_head | is_unknown_tail)
    first_row = row_indices[0]
    label = table.columns[HEAD if is_unknown_head[first_row] else TAIL][first_row].as_py()
    example = f"such as {label!r} on line {table.line_numbers[first_row]}"
    if len(row_indices) == len(table):
        raise InvalidDataError(
            f"{table.source}: every line names an entity that is not in the dataset, {example}. "
            "Was the text aligned with another dataset?"
        )
    log.warning(
        "%s: skipped %s lines that name an entity outside the dataset, %s",
        table.source,
        f"{len(row_indices):,} of {len(table):,}",
        example,
    )


def _merge_duplicates(
    heads: Int32Array, tails: Int32Array, path_ids: Int32Array, counts: Int64Array
) -> tuple[Int32Array, Int32Array, Int32Array, Int32Array]:
    pair_keys = pack_pairs(heads, tails)
    order = np.lexsort((pair_keys, path_ids))
    starts = np.flatnonzero(
        np.diff(pair_keys[order], prepend=-1) | np.diff(path_ids[order], prepend=-1)
    )
    totals = np.add.reduceat(counts[order], starts).clip(max=np.iinfo(np.int32).max)
    first_rows = order[starts]
    return heads[first_rows], tails[first_rows], path_ids[first_rows], totals.astype(np.int32)


def _pack_unordered_pairs(heads: Int32Array, tails: Int32Array) -> Int64Array:
    return pack_pairs(np.minimum(heads, tails), np.maximum(heads, tails))
