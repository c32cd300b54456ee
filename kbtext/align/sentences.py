"""Split documents into sentences, and select and clean the ones to parse."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from spacy.language import Language
from spacy.pipeline import Sentencizer
from spacy.tokens import Doc, Span, Token

from kbtext.align.counters import CounterName, Counters
from kbtext.align.documents import Document, Mention

# A longer sentence is a list or a table, whose parse would be slow and meaningless.
MAX_SENTENCE_TOKENS = 150
# Avoids the cost of cleaning a sentence that would still exceed MAX_SENTENCE_TOKENS.
_MAX_RAW_SENTENCE_TOKENS = 10 * MAX_SENTENCE_TOKENS
# spaCy strips a word's symbols one at a time, in quadratic time, so such words are blanked out.
_OVERLONG_WORD = re.compile(r"(?<!\S)\S{300,}")

# spaCy tokenizes a bracket next to a colon or a semicolon as one emoticon token.
_OPENING_BRACKETS = frozenset({"(", "[", "(;", "(:"})
_CLOSING_BRACKETS = frozenset({")", "]", ";)", ":)", "):"})
_sentencizer = Sentencizer()


class Sentence(NamedTuple):
    """A sentence's original `text`, and the cleaned `doc` that the parser receives."""

    text: str
    doc: Doc
    mentions: dict[Mention, Span]
    """Maps each mention, with offsets into `text`, to its tokens in `doc`. Sorted by offset."""


def select_sentences(document: Document, nlp: Language, counters: Counters) -> Iterator[Sentence]:
    """Yield the unparsed sentences of `document` that mention two different entities.

    Only punctuation and block separators end a sentence, so the rest of the text is never parsed.
    """
    for block in document.split_blocks():
        for span, mentions in _find_spans_with_pairs(block, nlp):
            counters[CounterName.SENTENCES] += 1
            is_cleanable = len(span) <= _MAX_RAW_SENTENCE_TOKENS
            sentence = _clean_sentence(span, mentions) if is_cleanable else None
            if sentence and len(sentence.doc) <= MAX_SENTENCE_TOKENS:
                yield sentence
            else:
                counters[CounterName.LONG_SENTENCES] += 1


def tokenize_sentence(document: Document, nlp: Language) -> Sentence:
    """Tokenize and clean the whole of `document` as one sentence."""
    doc = _tokenize_text(document.text, nlp)
    return _clean_sentence(doc[:], locate_mentions(document.mentions, doc))


def locate_mentions(mentions: Iterable[Mention], doc: Doc) -> dict[Mention, Span]:
    """Map each of `mentions`, in order of offset, to the tokens of `doc` that cover it."""
    return {
        mention: span
        for mention in sorted(mentions)
        if (span := doc.char_span(mention.start, mention.end, alignment_mode="expand"))
    }


def _tokenize_text(text: str, nlp: Language) -> Doc:
    return nlp.tokenizer(_OVERLONG_WORD.sub(lambda word: " " * len(word[0]), text))


def _find_spans_with_pairs(
    block: Document, nlp: Language
) -> Iterator[tuple[Span, dict[Mention, Span]]]:
    if not _has_entity_pair(block.mentions):
        return
    doc = _sentencizer(_tokenize_text(block.text, nlp))
    located = list(locate_mentions(block.mentions, doc).items())
    starts = [span.start for _, span in located]
    for span in _split_sentences(doc, [span for _, span in located]):
        mentions = dict(located[bisect_left(starts, span.start) : bisect_left(starts, span.end)])
        if _has_entity_pair(mentions):
            yield span, mentions


def _has_entity_pair(mentions: Iterable[Mention]) -> bool:
    return len({mention.entity for mention in mentions}) > 1


def _split_sentences(doc: Doc, mentions: list[Span]) -> Iterator[Span]:
    """Never split inside one of `mentions`, such as "Panic! at the Disco"."""
    interior = {index for mention in mentions for index in range(mention.start + 1, mention.end)}
    starts = [token.i for token in doc if token.is_sent_start and token.i not in interior]
    return (doc[start:end] for start, end in pairwise([*starts, len(doc)]))


def _remove_noise_tokens(sentence: Span, mentions: list[Span]) -> list[Token]:
    """Drop whitespace, and the bracketed dates and pronunciations that cause parse errors."""
    tokens: list[Token] = []
    open_bracket_indices: list[int] = []
    for token in sentence:
        if token.is_space:
            continue
        tokens.append(token)
        if token.text in _OPENING_BRACKETS:
            open_bracket_indices.append(len(tokens) - 1)
        elif token.text in _CLOSING_BRACKETS and open_bracket_indices:
            start = open_bracket_indices.pop()
            tokens[start:] = _trim_parenthetical(tokens[start:], mentions)
    return tokens


def _trim_parenthetical(tokens: list[Token], mentions: list[Span]) -> list[Token]:
    """Drop `tokens` if they hold no mention. Trim the gloss "(German: Köln)" to "(German)"."""
    start, end = tokens[0].i, tokens[-1].i + 1
    overlapping = [mention for mention in mentions if mention.start < end and start < mention.end]
    if not overlapping:
        return []
    if any(token.text == ":" for token in tokens):
        mention_tokens = [token for token in tokens[1:-1] if token in overlapping[0]]
        return [tokens[0], *mention_tokens, tokens[-1]]
    return tokens


def _clean_sentence(sentence: Span, mentions: dict[Mention, Span]) -> Sentence:
    tokens = _remove_noise_tokens(sentence, list(mentions.values()))
    doc = Doc(
        sentence.vocab,
        words=[token.text for token in tokens],
        spaces=[bool(token.whitespace_) for token in tokens],
        # Otherwise the parser may split the sentence into trees with no path between them.
        sent_starts=[index == 0 for index in range(len(tokens))],
    )
    new_indices = {token.i: index for index, token in enumerate(tokens)}
    single_line = re.sub(r"[\s\0]", " ", sentence.text)
    text = single_line.strip()
    offset = sentence.start_char + single_line.index(text)
    new_mentions = {}
    for mention, span in mentions.items():
        if indices := [new_indices[token.i] for token in span if token.i in new_indices]:
            start, end = max(mention.start - offset, 0), min(mention.end - offset, len(text))
            new_mentions[mention._replace(start=start, end=end)] = doc[indices[0] : indices[-1] + 1]
    return Sentence(text, doc, new_mentions)
