"""Reading pretrained vectors from a word2vec or GloVe text file, or from an `.npz` file."""

import logging
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from kbtext.data.tables.content import read_lines
from kbtext.data.tables.limits import check_size
from kbtext.errors import InvalidDataError
from kbtext.utils.arrays import Float32Array, SparseRows

log = logging.getLogger(__name__)


def read_vectors(
    path: Path, spellings: Sequence[Sequence[str]], kind: str, encoding: str | None = None
) -> SparseRows:
    """Read a pretrained vector for each row of a table.

    Args:
        path: The vector file.
        spellings: For each row, the keys to look up, in order of preference.
        kind: What the rows are, for messages, such as `"entities"`.
        encoding: The encoding of a text file, if it is not UTF-8.

    Returns:
        The rows that have a vector, with values of shape `(len(ids), vector_size)`.

    Raises:
        InvalidDataError: If the file is missing or malformed, or has a vector for no row.
    """
    vectors = _look_up_vectors(path, {key for keys in spellings for key in keys}, encoding)
    first_matches = [[vectors[key] for key in keys if key in vectors][:1] for keys in spellings]
    return _average_by_row(path, first_matches, kind)


def read_mean_word_vectors(
    path: Path, names: Sequence[str], kind: str, encoding: str | None = None
) -> SparseRows:
    """Like `read_vectors`, but average the vectors of the words in each of `names`."""
    word_lists = [re.findall(r"[^\W_]+", name) for name in names]
    vectors = _look_up_vectors(path, {word for words in word_lists for word in words}, encoding)
    matches = [[vectors[word] for word in words if word in vectors] for words in word_lists]
    return _average_by_row(path, matches, kind)


def _average_by_row(path: Path, matches: list[list[Float32Array]], kind: str) -> SparseRows:
    ids = np.flatnonzero([len(vectors) for vectors in matches])
    if not len(ids):
        raise InvalidDataError(f"{path} has a vector for none of the {len(matches):,} {kind}")
    log.info("%s has vectors for %s of %s %s", path, f"{len(ids):,}", f"{len(matches):,}", kind)
    return SparseRows(ids, np.stack([np.mean(matches[i], axis=0) for i in ids]))


def _look_up_vectors(path: Path, keys: set[str], encoding: str | None) -> dict[str, Float32Array]:
    """Map each key to its exact match, or else to the first match after normalization."""
    if not path.is_file():
        raise InvalidDataError(f"{path}: no such file")
    normalized_keys = set(map(_normalize_key, keys))
    exact_matches: dict[str, Float32Array] = {}
    normalized_matches: dict[str, Float32Array] = {}
    is_npz = path.suffix.lower().startswith(".np")
    entries = _read_npz_entries(path) if is_npz else _read_text_entries(path, encoding)
    for key, numbers, location in entries:
        normalized_key = _normalize_key(unquote(key))
        if normalized_key in normalized_keys or key in keys:
            vector = _parse_vector(numbers, location)
            exact_matches.setdefault(key if key in keys else unquote(key), vector)
            normalized_matches.setdefault(normalized_key, vector)
    return {
        key: exact_matches[key] if key in exact_matches else normalized_matches[_normalize_key(key)]
        for key in keys
        if key in exact_matches or _normalize_key(key) in normalized_matches
    }


def _normalize_key(key: str) -> str:
    return unicodedata.normalize("NFC", key).casefold().replace("_", " ")


def _read_text_entries(
    path: Path, encoding: str | None
) -> Iterator[tuple[str, Iterable[str], str]]:
    """Yield `(key, numbers, location)`. A key ends at a tab, or else before the last numbers."""
    declared_count, vector_size, count = None, 0, 0
    for line, location in _read_non_empty_lines(path, encoding):
        if not (vector_size or count) and (header := re.fullmatch(r"(\d+)[ \t]+(\d+)", line)):
            declared_count, vector_size = map(int, header.groups())
            continue
        word, tab, rest = line.partition("\t")
        fields = [word.strip(" "), *rest.split()] if tab else list(filter(None, line.split(" ")))
        vector_size = vector_size or sum(1 for _ in takewhile(_is_number, reversed(fields[1:])))
        words = fields[:-vector_size]
        # Without a header or a tab, a numeric last word could be an extra vector component.
        is_ambiguous = len(words) > 1 and (
            tab or (declared_count is None and _is_number(words[-1]))
        )
        if not (vector_size and words) or is_ambiguous:
            raise InvalidDataError(
                f"{location}: expected a word and {vector_size or 'its'} numbers; got "
                f"{len(fields)} fields. Put a tab after a label that contains spaces"
            )
        count += 1
        yield " ".join(words), fields[-vector_size:], location
    if declared_count not in (None, count):
        raise InvalidDataError(f"{path}: the header declares {declared_count} vectors; got {count}")


def _read_non_empty_lines(path: Path, encoding: str | None) -> Iterator[tuple[str, str]]:
    for line_number, line in read_lines(path, encoding):
        yield line.strip(" \t"), f"{path}, line {line_number}"


def _read_npz_entries(path: Path) -> Iterator[tuple[str, Float32Array, str]]:
    message = f"{path}: expected an .npz file with the arrays labels (strings) and vectors (2-D)"
    try:
        with np.load(path) as arrays:
            check_size(path, sum(x.file_size for x in arrays.zip.infolist()), path.stat().st_size)
            is_export = "entity_vectors" in arrays
            names = ("entities", "entity_vectors") if is_export else ("labels", "vectors")
            labels, vectors = (arrays[name] for name in names)
    except KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile:
        raise InvalidDataError(message) from None
    if labels.dtype.kind != "U" or vectors.ndim != 2 or labels.shape != vectors.shape[:1]:
        raise InvalidDataError(
            f"{message}, with one row for each label; got shapes {labels.shape} and {vectors.shape}"
        )
    for row, label in enumerate(labels.tolist()):
        yield label, vectors[row], f"{path}, row {row}"


def _parse_vector(numbers: Iterable[str] | Float32Array, location: str) -> Float32Array:
    try:
        return np.asarray_chkfinite(numbers, np.float32)
    except ValueError as error:
        raise InvalidDataError(f"{location}: expected finite numbers: {error}") from None


def _is_number(field: str) -> bool:
    return bool(re.fullmatch(r"[-+]?\d*\.?\d+(e[-+]?\d+)?", field, re.IGNORECASE))
