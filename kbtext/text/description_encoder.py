"""Embeds texts with a frozen, pretrained language model."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tokenizers import CompiledTokenizer, Padding, Tokenizer, Truncation

from kbtext.errors import InvalidArgumentError
from kbtext.storage.vector_cache import VectorCache
from kbtext.utils.arrays import Float32Array
from kbtext.utils.progress import ProgressCallback

log = logging.getLogger(__name__)

_TOKENIZER_FILE = "tokenizer.json"
_MAX_TOKEN_COUNT = 128
_MAX_CHARACTER_COUNT = 20 * _MAX_TOKEN_COUNT  # The tokenizer would read the rest in vain.
_PADDED_LENGTHS = np.array([8, 12, 16, 20, 24, 28, 32, 40, 48, 64, 80, 96, _MAX_TOKEN_COUNT])
_MIN_COMPILED_BATCH_COUNT = 4  # XLA saves a third of the time, but compiles each shape for seconds.
_TOKENS_PER_BATCH = 2048
_TEXT_CHUNK_SIZE = 8192


def embed_texts(
    texts: Sequence[str], model: str, progress: ProgressCallback | None = None
) -> Float32Array:
    """Embed `texts`, loading `model` only if one of them is not in the cache.

    Args:
        texts: At least one must be non-empty. An empty text gets a vector of zeros.
        model: The name of a sentence embedding model on Hugging Face, or its directory.
        progress: Called after each batch.

    Returns:
        Shape `(len(texts), vector_size)`.

    Raises:
        InvalidArgumentError: If `model` cannot be loaded.
    """
    model = str(path) if (path := Path(model).expanduser()).is_dir() else model
    with closing(VectorCache(model, _MAX_TOKEN_COUNT)) as cache:
        cached = {text: cache.find_vector(text) for text in texts if text}
        vectors = {text: vector for text, vector in cached.items() if vector is not None}
        if missing := sorted(cached.keys() - vectors.keys(), key=lambda x: (len(x), x)):
            log.info("Embedding %s texts with %s", f"{len(missing):,}", model)
            completed_size, total_size = 0, sum(map(len, missing))
            for batch, rows in _embed_batches(*_load_model(model), missing):
                cache.save_vectors(batch, rows)
                vectors.update(zip(batch, rows, strict=True))
                completed_size += sum(map(len, batch))
                if progress:
                    progress(completed_size / total_size, "embedding descriptions")
    zeros = np.zeros_like(next(iter(vectors.values())))
    return np.stack([vectors.get(text, zeros) for text in texts])


def _load_model(model: str) -> tuple[Any, CompiledTokenizer]:
    """Return the Keras model and the tokenizer, which keras-hub lacks for multilingual MiniLM."""
    import keras_hub  # Slow to import.

    try:
        if Path(model).is_dir():
            preset, tokenizer = model, Tokenizer.from_file(Path(model, _TOKENIZER_FILE))
        else:
            preset, tokenizer = f"hf://{model}", Tokenizer.from_pretrained(model)
        embedder = keras_hub.models.TextEmbedder.from_preset(preset, preprocessor=None)
    except Exception as error:  # These libraries and the hub's client raise unrelated types.
        raise InvalidArgumentError(
            f"description_model: cannot load {model!r}, which must be a sentence embedding model "
            f"on Hugging Face or in a directory, with a {_TOKENIZER_FILE}: {error}"
        ) from None
    tokenizer.truncation = Truncation(_MAX_TOKEN_COUNT)
    tokenizer.padding = Padding(length=_MAX_TOKEN_COUNT)
    return embedder, tokenizer.compile()


def _embed_batches(
    embedder: Any, tokenizer: CompiledTokenizer, texts: list[str]
) -> Iterator[tuple[list[str], Float32Array]]:
    """Yield texts with their vectors, in batches of equal length, which need little padding."""

    def embed_tokens(ids: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        inputs = {"token_ids": ids, "padding_mask": mask, "segment_ids": tf.zeros_like(ids)}
        return embedder({name: inputs[name] for name in embedder.input})

    signature = [tf.TensorSpec([None, None], tf.int32)] * 2
    embed_uncompiled, embed_compiled = (
        tf.function(embed_tokens, signature, autograph=False, jit_compile=is_compiled)
        for is_compiled in (False, True)
    )
    compiled_lengths = set()
    for start in range(0, len(texts), _TEXT_CHUNK_SIZE):
        chunk = texts[start : start + _TEXT_CHUNK_SIZE]
        encodings = tokenizer.encode_batch([text[:_MAX_CHARACTER_COUNT] for text in chunk])
        ids = np.array([encoding.ids for encoding in encodings], np.int32)
        masks = np.array([encoding.attention_mask for encoding in encodings], np.int32)
        lengths = _PADDED_LENGTHS[np.searchsorted(_PADDED_LENGTHS, masks.sum(axis=1))]
        for length in np.unique(lengths):
            rows, batch_size = np.flatnonzero(lengths == length), _TOKENS_PER_BATCH // length
            if len(rows) >= _MIN_COMPILED_BATCH_COUNT * batch_size:
                compiled_lengths.add(length)
            for batch in np.split(rows, range(batch_size, len(rows), batch_size)):
                embed, padded = embed_uncompiled, batch
                if length in compiled_lengths and 2 * len(batch) > batch_size:
                    embed, padded = embed_compiled, np.resize(batch, batch_size)
                vectors = embed(ids[padded, :length], masks[padded, :length])[: len(batch)]
                yield [chunk[row] for row in batch], np.asarray(vectors, np.float32)
