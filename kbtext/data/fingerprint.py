"""Detects whether a run or a search is resumed on the data that it started with."""

import hashlib
import json

import numpy as np

from kbtext.data.descriptions import list_entity_texts
from kbtext.data.graph import SPLITS
from kbtext.data.training_data import TrainingData

_STRING_CHUNK_SIZE = 100_000  # Part of the stored format, as chunks are joined without a separator.


def compute_fingerprint(
    data: TrainingData, *, include_types: bool = False, include_sentences: bool = False
) -> str:
    """Compute the SHA-256 digest of the labels, splits, weights and textual triples of `data`.

    `include_types` and `include_sentences` add the parts that only some settings train on.
    """
    graph = data.graph
    digest = hashlib.sha256(json.dumps([graph.entities, graph.relations]).encode())
    arrays = [graph.get_split(split) for split in SPLITS]
    if include_types:
        digest.update(json.dumps(graph.entity_types, sort_keys=True).encode())
    string_columns = []
    if (text := data.text) is not None:
        string_columns.append(text.paths)
        arrays += [text.heads, text.tails, text.path_ids, text.counts]
    if include_sentences and (sentences := data.sentences):
        string_columns.append(sentences.texts)
        arrays.append(sentences.spans)
    for strings in string_columns:
        for start in range(0, len(strings), _STRING_CHUNK_SIZE):
            chunk = strings[start : start + _STRING_CHUNK_SIZE]
            digest.update("\n".join(chunk.to_pylist()).encode())
    for array in arrays:
        digest.update(str(array.shape).encode())
        digest.update(np.ascontiguousarray(array, "<i4").data)
    # Optional parts are hashed only if present, so that they change no other fingerprint.
    if graph.train_weights is not None:
        digest.update(b"weights" + graph.train_weights.astype("<f4").tobytes())
    if (negatives := data.negatives.get("train")) is not None:
        digest.update(b"negatives" + negatives.astype("<i4").tobytes())
    if graph.entity_descriptions:
        digest.update(json.dumps(list_entity_texts(graph)).encode())
    return digest.hexdigest()
