"""Rank the relations that one sentence states between two entities."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kbtext.align.defaults import DEFAULT_SPACY_MODEL
from kbtext.align.parser import load_parser
from kbtext.align.paths import path_between
from kbtext.data.dependency_paths import NEGATION_ARC
from kbtext.data.sentences import Sentences
from kbtext.errors import InvalidArgumentError
from kbtext.extract.scoring import check_has_classifier, classify_texts, compute_kb_votes
from kbtext.runs.run import Run

CharacterSpan = tuple[int, int]


class RelationScore(NamedTuple):
    """A relation label, and its probability plus the embeddings' vote of 0 or 1, if requested."""

    relation: str
    score: float


def extract(
    run: Run,
    sentence: str,
    head: str,
    tail: str,
    *,
    with_kb: bool = False,
    spacy_model: str = DEFAULT_SPACY_MODEL,
) -> list[RelationScore]:
    """Rank the relations that `sentence` may state from `head` to `tail`.

    Args:
        run: A run that was trained with `evidence="text"`, and so has a relation classifier.
        sentence: One sentence that mentions both entities.
        head: An entity label, or a phrase of `sentence`. It must be a label if `with_kb` is true.
        tail: The other entity, in the same form.
        with_kb: Whether to add 1 for the three relations that the embeddings rank highest.
        spacy_model: The spaCy pipeline that parses `sentence`, if the run's encoder reads paths.

    Returns:
        Every trained relation with its score, best first.

    Raises:
        InvalidArgumentError: If `run` has no relation classifier, `sentence` does not mention both
            entities, their dependency path is missing or negated, or `spacy_model` is unavailable.
        UnknownLabelError: If `with_kb` is true and `head` or `tail` is not an entity of `run`.
    """
    check_has_classifier(run)
    # The longer name is located first, since it may contain the shorter one.
    longer, shorter = sorted([head, tail], key=lambda entity: -len(_get_name(run, entity)))
    longer_span = _find_span(run, sentence, longer)
    shorter_span = _find_span(run, sentence, shorter, excluded_span=longer_span)
    spans = (longer_span, shorter_span) if longer == head else (shorter_span, longer_span)
    queries = run.label_index.encode_queries({"head": head, "tail": tail}) if with_kb else None
    if run.settings.encoder_spec.reads_sentences:
        texts = Sentences(pa.array([sentence]), np.array([[*spans[0], *spans[1]]], np.int32))
    else:
        path = path_between(sentence, *spans, load_parser(spacy_model))
        if NEGATION_ARC in path:
            raise InvalidArgumentError(
                f"sentence: {sentence!r} is negated, so it states no relation between {head!r} "
                f"and {tail!r}. Its path is {path}"
            )
        texts = pa.array([path])
    scores = classify_texts(run, texts)[0, 0]
    if queries is not None:
        scores = scores + compute_kb_votes(run, queries)[0]
    order = np.argsort(-scores, kind="stable")
    return [RelationScore(run.graph.relations[index], float(scores[index])) for index in order]


def _get_name(run: Run, entity: str) -> str:
    return run.graph.entity_names.get(entity, entity.replace("_", " "))


def _find_span(
    run: Run, sentence: str, entity: str, excluded_span: CharacterSpan = (0, 0)
) -> CharacterSpan:
    name = _get_name(run, entity)
    for phrase in filter(str.strip, (name, entity)):
        for match in re.finditer(rf"(?<!\w){re.escape(phrase)}(?!\w)", sentence, re.IGNORECASE):
            if match.end() <= excluded_span[0] or match.start() >= excluded_span[1]:
                return match.span()
    raise InvalidArgumentError(
        f"sentence: does not contain {name!r}. Spell head and tail as they are in {sentence!r}"
    )
