"""Textual triples, together with the tokens that the configured encoder reads."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kbtext.data.graph import Graph
from kbtext.data.sentences import Sentences
from kbtext.data.textual import TextualTriples
from kbtext.data.vectors import read_vectors
from kbtext.errors import InvalidDataError
from kbtext.text.options import TextOptions
from kbtext.text.path_tokens import tokenize_paths, tokenize_whole_paths
from kbtext.text.sentence_tokens import tokenize_sentences
from kbtext.text.tokens import Tokens
from kbtext.utils.arrays import Int32Array, IntArray, SparseRows

log = logging.getLogger(__name__)


class Corpus(NamedTuple):
    """The text that models train on.

    Attributes:
        triples: The textual triples between entities that occur in train.
        tokens: Their distinct paths, or their sentences, as tokens.
        token_rows: The row of `tokens.ids` for each triple.
        source_rows: The index of each triple in the unfiltered textual triples.
    """

    triples: TextualTriples
    tokens: Tokens
    token_rows: IntArray
    source_rows: IntArray

    def get_pairs(self) -> Int32Array:
        """Return the entity pairs as triples of shape `(triple_count, 3)`, with relation 0."""
        heads, tails = self.triples.heads, self.triples.tails
        return np.stack([heads, np.zeros_like(heads), tails], axis=1)


def build_corpus(
    text: TextualTriples,
    sentences: Sentences | None,
    graph: Graph,
    options: TextOptions,
    vocabulary: list[str] | None = None,
) -> Corpus:
    """Select the triples of `text` between trained entities of `graph`, and tokenize them.

    Args:
        text: All textual triples.
        sentences: One sentence for each of them. Required if the encoder reads sentences.
        graph: The knowledge graph. An entity that occurs only in valid or test is excluded, because
            it would be a positive in training and never a negative.
        options: Selects the tokenizer and its limits.
        vocabulary: The tokens of a trained model. By default, they are chosen from `text`.

    Raises:
        InvalidDataError: If no textual triple remains.
    """
    triples = text.select_entities_below(graph.count_trained("head"))
    if not triples:
        raise InvalidDataError("every textual triple names an entity that is not in train")
    is_trained = graph.is_trained("head", text.heads) & graph.is_trained("tail", text.tails)
    source_rows = np.flatnonzero(is_trained)
    if skipped_count := len(text) - len(triples):
        log.info("Skipped %d textual triples that name an entity not in train", skipped_count)
    if not options.encoder_spec.reads_sentences:
        tokens = tokenize_texts(triples.paths, options, vocabulary)
        return Corpus(triples, tokens, triples.path_ids, source_rows)
    assert sentences is not None
    sentences = Sentences(sentences.texts.take(source_rows), sentences.spans[source_rows])
    tokens = tokenize_texts(sentences, options, vocabulary)
    return Corpus(triples, tokens, np.arange(len(triples)), source_rows)


def tokenize_texts(
    texts: pa.Array | Sentences, options: TextOptions, vocabulary: list[str] | None = None
) -> Tokens:
    """Tokenize dependency paths or sentences for `options.encoder`.

    Pass a trained model's `vocabulary` to give new `texts` the ids that it was trained with.
    """
    if not options.encoder_spec.has_words:
        return tokenize_whole_paths(texts, vocabulary)
    is_sentences = isinstance(texts, Sentences)
    tokenize = tokenize_sentences if is_sentences else tokenize_paths
    max_tokens = options.max_sentence_tokens if is_sentences else options.max_path_tokens
    min_count = options.min_word_count
    return tokenize(texts, max_tokens=max_tokens, min_count=min_count, vocabulary=vocabulary)


def read_word_vectors(tokens: Tokens, options: TextOptions) -> SparseRows | None:
    """Read the vectors of `tokens.vocabulary` from the file `options.word_vectors`, if any."""
    if options.word_vectors is None:
        return None
    words = [[token] for token in tokens.vocabulary]
    return read_vectors(Path(options.word_vectors), words, "tokens", options.encoding)
