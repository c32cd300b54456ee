"""The source `text`: whether a pair is mentioned, and which relations the mentions state."""

import numpy as np

from kbtext.data.graph import RELATION
from kbtext.evidence.context import EvidenceContext
from kbtext.evidence.signals import WILDCARD_ID, Signal, build_signal
from kbtext.storage import keys

_MIN_PROBABILITY = 0.005  # Lower probabilities are dropped, which keeps the signal sparse.
_TEXT_CHUNK_SIZE = 8192


def compute_text_signals(context: EvidenceContext) -> dict[str, Signal]:
    """Compute mention indicators and classifier probabilities. Reasons are rows of the text."""
    corpus, classifier = context.corpus, context.classifier
    assert corpus is not None and classifier is not None
    pairs = corpus.get_pairs()
    directed_pairs = np.stack([pairs, pairs[:, ::-1]], axis=1)
    entries = []
    for start in range(0, len(pairs), _TEXT_CHUNK_SIZE):
        ids = corpus.tokens.ids[corpus.token_rows[start : start + _TEXT_CHUNK_SIZE]]
        probabilities = classifier.predict_probabilities(ids)
        rows, directions, relations = indices = np.nonzero(probabilities > _MIN_PROBABILITY)
        triples = directed_pairs[start + rows, directions]
        triples[:, RELATION] = relations
        entries.append((triples, probabilities[indices], corpus.source_rows[start + rows]))
    stated = build_signal(*map(np.concatenate, zip(*entries, strict=True)))

    directed_pairs[..., RELATION] = WILDCARD_ID
    ones = np.ones(len(pairs), np.float32)
    # The logarithm separates low probabilities, and the probability itself separates high ones.
    log_values = np.log(stated.values / _MIN_PROBABILITY) / np.log(1 / _MIN_PROBABILITY)
    return {
        "text: head first": build_signal(directed_pairs[:, 0], ones, corpus.source_rows),
        "text: tail first": build_signal(directed_pairs[:, 1], ones, corpus.source_rows),
        keys.STATED_SIGNAL: stated,
        "text: hinted": Signal(stated.triples, log_values.astype(np.float32), stated.reasons),
    }
