"""Find a run's entities in a sentence, and rank the facts that it states between them."""

from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kbtext.align.counters import Counters
from kbtext.align.defaults import DEFAULT_MAX_ARCS, DEFAULT_SPACY_MODEL
from kbtext.align.linking.document_linking import link_text
from kbtext.align.linking.name_linker import NameLinker
from kbtext.align.parser import load_parser
from kbtext.align.pipeline import align_documents
from kbtext.data.dependency_paths import NEGATION_ARC
from kbtext.data.label_index import UNKNOWN_ID
from kbtext.data.sentences import AlignedTriple, Sentences
from kbtext.errors import InvalidArgumentError
from kbtext.extract.scoring import check_has_classifier, classify_texts, compute_kb_votes
from kbtext.runs.run import Run
from kbtext.utils.arrays import Float32Array


class ExtractedFact(NamedTuple):
    """Three labels, and their probability plus the embeddings' vote of 0 or 1, if requested."""

    head: str
    relation: str
    tail: str
    score: float


def extract_facts(
    run: Run, sentence: str, *, with_kb: bool = False, spacy_model: str = DEFAULT_SPACY_MODEL
) -> list[ExtractedFact]:
    """Rank the facts that `sentence` may state between the entities of `run` that it names.

    Entities are found by their names, as `kbtext align` finds them, but without the aliases file.

    Args:
        run: A run that was trained with `evidence="text"`, and so has a relation classifier.
        sentence: One sentence, or a few.
        with_kb: Whether to add 1 for the three relations that the embeddings rank highest.
        spacy_model: The spaCy pipeline that parses `sentence`.

    Returns:
        Every trained relation in both directions, for each pair of entities that a short path
        without a negation joins, best first.

    Raises:
        InvalidArgumentError: If `run` has no relation classifier, `sentence` has no such pair, or
            `spacy_model` is unavailable.
    """
    check_has_classifier(run)
    mentions = _find_entity_pairs(run, sentence, spacy_model)
    if run.settings.encoder_spec.reads_sentences:
        spans = [(x.head_start, x.head_end, x.tail_start, x.tail_end) for x in mentions]
        texts = Sentences(pa.array([x.sentence for x in mentions]), np.array(spans, np.int32))
    else:
        texts = pa.array([mention.path for mention in mentions])

    scores_by_pair: dict[tuple[str, str], Float32Array] = {}
    for mention, directions in zip(mentions, classify_texts(run, texts), strict=True):
        pair = mention.head, mention.tail
        for key, scores in zip((pair, pair[::-1]), directions, strict=True):
            scores_by_pair[key] = np.maximum(scores, scores_by_pair.get(key, scores))
    if with_kb:
        _add_kb_votes(run, scores_by_pair)
    facts = (
        ExtractedFact(head, relation, tail, score)
        for (head, tail), scores in scores_by_pair.items()
        for relation, score in zip(run.relations, scores.tolist(), strict=False)
    )
    return sorted(facts, key=lambda fact: -fact.score)


def _find_entity_pairs(run: Run, sentence: str, spacy_model: str) -> list[AlignedTriple]:
    document = link_text(sentence, None, NameLinker(run.graph))
    entities = list(dict.fromkeys(mention.entity for mention in document.mentions))
    advice = "To choose two phrases, pass --head and --tail"
    if len(entities) < 2:
        raise InvalidArgumentError(
            f"sentence: expected the names of two entities of the run; found {entities}. {advice}"
        )
    nlp = load_parser(spacy_model)
    triples = align_documents([document], nlp, Counters(), max_arcs=DEFAULT_MAX_ARCS)
    if not triples:
        raise InvalidArgumentError(
            f"sentence: no path of up to {DEFAULT_MAX_ARCS} arcs joins two of {entities}. {advice}"
        )
    if asserted := [triple for triple in triples if NEGATION_ARC not in triple.path]:
        return asserted
    raise InvalidArgumentError(f"sentence: {sentence!r} is negated, so it states no relation")


def _add_kb_votes(run: Run, scores_by_pair: dict[tuple[str, str], Float32Array]) -> None:
    """A pair with an entity that has no trained embedding gets no votes."""
    queries = run.label_index.encode_rows([(head, None, tail) for head, tail in scores_by_pair])
    is_trained = (queries != UNKNOWN_ID).all(axis=1)
    if is_trained.any():
        votes = compute_kb_votes(run, queries[is_trained])
        for pair, row in zip(compress(scores_by_pair, is_trained), votes, strict=True):
            scores_by_pair[pair] += row
