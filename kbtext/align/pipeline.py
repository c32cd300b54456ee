"""Convert documents with mentions, from any source, to counted textual triples."""

from collections.abc import Iterable, Iterator

from spacy.language import Language
from spacy.tokens import Doc

from kbtext.align.counters import CounterName, Counters
from kbtext.align.documents import Document
from kbtext.align.merge import TripleKey, get_triple_key, merge_duplicates
from kbtext.align.paths import find_mention_paths
from kbtext.align.sentences import Sentence, select_sentences
from kbtext.data.sentences import AlignedTriple


def align_documents(
    documents: Iterable[Document], nlp: Language, counters: Counters, *, max_arcs: int
) -> list[AlignedTriple]:
    """Stream `documents` through the parser `nlp`, and return their distinct triples, sorted."""

    def generate_parser_inputs() -> Iterator[tuple[Doc, Sentence]]:
        for document in documents:
            counters[CounterName.DOCUMENTS] += 1
            counters[CounterName.MENTIONS] += len(document.mentions)
            for sentence in select_sentences(document, nlp, counters):
                yield sentence.doc, sentence

    triples: dict[TripleKey, AlignedTriple] = {}
    for _, sentence in nlp.pipe(generate_parser_inputs(), as_tuples=True):
        for key, triple in _extract_triples(sentence, max_arcs).items():
            triples[key] = merge_duplicates(triples[key], triple) if key in triples else triple
    return sorted(triples.values())


def _extract_triples(sentence: Sentence, max_arcs: int) -> dict[TripleKey, AlignedTriple]:
    """Each triple has a count of 1, however often `sentence` repeats it."""
    triples = {}
    for head, path, tail in find_mention_paths(sentence, max_arcs=max_arcs):
        offsets = head.start, head.end, tail.start, tail.end
        triple = AlignedTriple(head.entity, path, tail.entity, 1, *offsets, sentence.text)
        triples[get_triple_key(triple)] = triple
    return triples
