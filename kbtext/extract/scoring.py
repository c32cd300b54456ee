"""Score relations by the text and by the KB embeddings: Rosset (2017), equations 2.1 and 2.2."""

import numpy as np
import pyarrow as pa

from kbtext.data.sentences import Sentences
from kbtext.errors import InvalidArgumentError
from kbtext.runs.run import Run
from kbtext.text.options import TextOptions
from kbtext.utils.arrays import BoolArray, Float32Array, Int32Array

_KB_TOP_K = 3  # The number of relations per entity pair that get a vote from the embeddings.
_TEXT_CHUNK_SIZE = 8192


def check_has_classifier(run: Run) -> None:
    """Raise `InvalidArgumentError`, with the flags that add a classifier, if `run` has none."""
    if run.artifacts.classifier is not None:
        return
    advice = "It has no text, so train a new run with --text FILE --evidence text"
    if run.settings.has_text:
        sources = "+".join(dict.fromkeys([*run.settings.sources, "text"]))
        advice = f"To add one: kbtext train --out RUN --resume --evidence {sources}"
    raise InvalidArgumentError(f"run: has no relation classifier. {advice}")


def classify_texts(run: Run, texts: pa.Array | Sentences) -> Float32Array:
    """Return the relation classifier's probabilities for paths or sentences.

    The shape is `(text_count, 2, relation_count)`. Axis 1 is head to tail, then tail to head.
    """
    from kbtext.text.corpus import tokenize_texts
    from kbtext.text.relation_classifier import RelationClassifier

    state, options = run.artifacts.classifier, run.settings.select(TextOptions)
    assert state is not None
    tokens = tokenize_texts(texts, options, state.vocabulary)
    classifier = RelationClassifier.from_weights(tokens, options, state.weights)
    chunks = np.split(tokens.ids, range(_TEXT_CHUNK_SIZE, len(tokens.ids), _TEXT_CHUNK_SIZE))
    return np.concatenate([classifier.predict_probabilities(ids) for ids in chunks])


def compute_kb_votes(run: Run, queries: Int32Array) -> BoolArray:
    """Test which relations the embeddings, without evidence, rank highest: h in equation 2.2.

    `queries` are triples whose relation is ignored. The shape is `(query_count, relation_count)`.
    """

    scores = run.trained_model.embedding_ranker.score_candidates(queries, "relation")
    scores = scores[:, : run.graph.count_trained("relation")]
    top_k = min(_KB_TOP_K, scores.shape[1])
    return scores >= np.sort(scores, axis=1)[:, -top_k, None]
