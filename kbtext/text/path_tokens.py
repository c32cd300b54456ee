"""Tokenizers for dependency paths."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
import tensorflow_text

from kbtext.data.dependency_paths import ARC_PATTERN
from kbtext.data.triples import encode_labels
from kbtext.errors import InvalidDataError
from kbtext.text.tokens import (
    ENTITY_MARKERS,
    PADDING_TOKEN_ID,
    RESERVED_TOKENS,
    SPECIAL_TOKENS,
    UNKNOWN_TOKEN_ID,
    Tokens,
    build_vocabulary,
    compute_reversed_ids,
    is_arc,
    reverse_token,
)
from kbtext.utils.arrays import Int32Array, Int64Array, pack_pairs, unpack_pairs
from kbtext.utils.threads import map_in_threads

_PATH_CHUNK_SIZE = 100_000


class _PathChunk(NamedTuple):
    """Concatenated paths, dictionary-encoded so that only distinct tokens are stored as strings."""

    codes: Int32Array
    lengths: Int64Array


def tokenize_paths(
    paths: pa.Array, *, max_tokens: int, min_count: int, vocabulary: list[str] | None = None
) -> Tokens:
    """Split dependency paths into arcs and lowercase words.

    Args:
        paths: Distinct paths, as strings.
        max_tokens: The maximum width of a row. A longer path is truncated in the middle.
        min_count: A word is unknown if fewer paths contain it, or if more frequent words fill the
            vocabulary.
        vocabulary: An existing vocabulary to use. By default one is built from `paths`.

    Raises:
        InvalidDataError: If `paths` is empty.
    """
    if not len(paths):
        raise InvalidDataError("paths: expected at least one dependency path; got 0")
    tokens, chunks = _split_paths(paths)
    if vocabulary is None:
        counts = sum(_count_paths_per_token(chunk, len(tokens)) for chunk in chunks)
        frequencies = dict(zip(tokens, np.asarray(counts).tolist(), strict=True))
        arcs = set(filter(is_arc, tokens))
        fixed_tokens = [*RESERVED_TOKENS, *sorted(arcs | set(map(reverse_token, arcs)))]
        vocabulary = build_vocabulary(fixed_tokens, frequencies, min_count)
    token_ids = {token: token_id for token_id, token in enumerate(vocabulary)}
    ids_by_code = np.array([token_ids.get(token, UNKNOWN_TOKEN_ID) for token in tokens], np.int32)

    width = min(max(int(chunk.lengths.max()) for chunk in chunks), max_tokens)
    ids = np.empty((len(paths), width), np.int32)
    for index, chunk in enumerate(chunks):
        rows = slice(index * _PATH_CHUNK_SIZE, (index + 1) * _PATH_CHUNK_SIZE)
        ids[rows] = _pad_or_truncate(ids_by_code[chunk.codes], chunk.lengths, width)
    return Tokens(vocabulary, ids, compute_reversed_ids(vocabulary))


def tokenize_whole_paths(paths: pa.Array, vocabulary: list[str] | None = None) -> Tokens:
    """Make each of `paths` one token. In `vocabulary`, each path is followed by its reverse."""
    if vocabulary is None:
        path_tokens = (token for path in paths.to_pylist() for token in (path, f"reversed {path}"))
        vocabulary = [*SPECIAL_TOKENS, *path_tokens]
    ids = pc.index_in(paths, pa.array(vocabulary, paths.type)).fill_null(UNKNOWN_TOKEN_ID)
    all_ids = np.arange(len(vocabulary), dtype=np.int32)
    reversed_ids = np.where(all_ids > UNKNOWN_TOKEN_ID, all_ids ^ 1, all_ids)
    return Tokens(vocabulary, ids.to_numpy()[:, None], reversed_ids)


def _split_paths(paths: pa.Array) -> tuple[list[str], list[_PathChunk]]:
    """Return the distinct tokens, and the paths as indices into them."""
    starts = range(0, len(paths), _PATH_CHUNK_SIZE)
    path_chunks = (paths[start : start + _PATH_CHUNK_SIZE] for start in starts)
    chunk_tokens, chunks = zip(*map_in_threads(_split_at_arcs, path_chunks), strict=True)

    raw_tokens, raw_ids_by_chunk = encode_labels(chunk_tokens)
    codes_by_token: dict[str, int] = {}
    tokens = map(_normalize_token, raw_tokens.to_pylist())
    codes = np.array([codes_by_token.setdefault(token, len(codes_by_token)) for token in tokens])
    for chunk, raw_ids in zip(chunks, raw_ids_by_chunk, strict=True):
        chunk.codes[:] = codes[raw_ids][chunk.codes]
    return list(codes_by_token), list(chunks)


def _split_at_arcs(paths: pa.Array) -> tuple[pa.ChunkedArray, _PathChunk]:
    with tf.device("CPU"):
        strings = paths.to_numpy(zero_copy_only=False)
        rows = tensorflow_text.regex_split(strings, ARC_PATTERN, ARC_PATTERN)
        raw_tokens, codes = tf.unique(rows.flat_values)
    chunk = _PathChunk(codes.numpy(), np.diff(rows.row_splits.numpy()))
    return pa.chunked_array([raw_tokens.numpy()], pa.string()), chunk


def _count_paths_per_token(chunk: _PathChunk, token_count: int) -> Int64Array:
    rows = np.repeat(np.arange(len(chunk.lengths)), chunk.lengths)
    keys = np.sort(pack_pairs(rows, chunk.codes, token_count))
    _, codes = unpack_pairs(keys[np.diff(keys, prepend=-1) > 0], token_count)
    return np.bincount(codes, minlength=token_count)


def _normalize_token(raw_token: str) -> str:
    if raw_token in ENTITY_MARKERS:
        return raw_token
    if raw_token.startswith(":<") and raw_token.endswith(">:"):
        return raw_token[1:-1]
    # Escape a word that looks like an arc, such as the HTML tag <b>.
    return ("\\" if is_arc(raw_token) else "") + raw_token.lower()


def _pad_or_truncate(ids: Int32Array, lengths: Int64Array, width: int) -> Int32Array:
    """Reshape concatenated paths into rows of `width` ids. Long paths lose their middle tokens."""
    columns = np.arange(width)
    starts, excess = np.cumsum(lengths) - lengths, np.maximum(lengths - width, 0)
    positions = starts[:, None] + columns + excess[:, None] * (columns >= (width + 1) // 2)
    return np.where(columns < lengths[:, None], ids.take(positions, mode="clip"), PADDING_TOKEN_ID)
