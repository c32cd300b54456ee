"""Generates a corpus in the ClueWeb and FACC1 formats, together with its ground-truth mentions."""

import gzip
import html
import random
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import spacy

from kbtext.align.counters import Counters
from kbtext.align.documents import Document
from kbtext.align.linking.document_linking import link_extracts
from kbtext.align.linking.name_linker import NameLinker
from kbtext.align.sentences import select_sentences
from kbtext.data.graph import Graph

_PARAGRAPHS_PER_PAGE, _SENTENCES_PER_PARAGRAPH, _PAIR_SENTENCES_PER_PAGE = 10, 3, 3

_ENCODINGS = ("UTF-8", "UTF-8", "ISO-8859-1", "windows-1252", "Shift_JIS", "KOI8-R", "GB18030")
_BLOCK_MARKUP = (
    ("<p>", "</p>"),
    ("<ul><li>", "</ul>"),
    ("<table><tr><td>", "</table>"),
    ("<div>", "<br>"),
)
_INLINE_TAGS = ("b", "i", "span", "a")
_HIDDEN_MARKUP = (
    ('<script>if (a < b) document.write("<p>', '</p>")</script>'),
    ("<style>p:after { content: '", "' }</style>"),
    ('<img src="photo.jpg" alt="', '">'),
    ("<!-- ", " -->"),
)
_MENU = "".join(
    f'<li class="menu"><a href="/topics/{n}?a=1&amp;b">Topic {n}</a>' for n in range(300)
)


class ExpectedMention(NamedTuple):
    """A mention, located by the text that precedes it in its paragraph, without whitespace."""

    page_id: str
    preceding_text: str
    text: str
    entity: str


def build_sentence_pool(graph: Graph, extracts: Sequence[tuple[str, str]]) -> list[Document]:
    """Return the sentences of `extracts` that name at least two entities of `graph`."""
    tokenizer = spacy.blank("en")
    documents = (
        Document(text, [mention for mention in mentions if not mention.is_implied])
        for text, mentions in link_extracts(extracts, NameLinker(graph))
    )
    return [
        Document(sentence.text, list(sentence.mentions))
        for document in documents
        for sentence in select_sentences(document, tokenizer, Counters())
    ]


def write_synthetic_corpus(
    pool: Sequence[Document], directory: Path, *, file_count: int, pages_per_file: int
) -> list[ExpectedMention]:
    """Write WARC and FACC1 files of sentences from `pool`, and return their valid mentions."""
    directory.mkdir(parents=True, exist_ok=True)
    expected_mentions = []
    for file_index in range(file_count):
        segment, rng = f"0000wb-{file_index:02}", random.Random(file_index)
        pages = [_Page(f"clueweb12-{segment}-{n:05}", pool, rng) for n in range(pages_per_file)]
        records = (gzip.compress(page.encode_record(), compresslevel=1, mtime=0) for page in pages)
        (directory / f"{segment}.warc.gz").write_bytes(b"".join(records))
        lines = "".join(line for page in pages for line in page.annotations)
        (directory / f"{segment}.anns.tsv").write_text(lines, encoding="utf-8")
        expected_mentions += [mention for page in pages for mention in page.expected_mentions]
    return expected_mentions


def remove_whitespace(text: str) -> str:
    return "".join(text.split())


class _Page:
    def __init__(self, page_id: str, pool: Sequence[Document], rng: random.Random) -> None:
        self._page_id, self._rng, self._encoding = page_id, rng, rng.choice(_ENCODINGS)
        self._source = bytearray()  # UTF-8, because FACC1 offsets count UTF-8 bytes.
        self.annotations: list[str] = []
        self.expected_mentions: list[ExpectedMention] = []
        self._write_markup(
            f"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset={self._encoding}\r\n\r\n"
        )
        self._write_markup(
            f"<!DOCTYPE html><title>Café, Москва, 東京</title><body><ul>{_MENU}</ul>\n"
        )
        for paragraph in self._generate_paragraphs(pool):
            self._write_paragraph(paragraph)
            self._write_distractors(rng.choice(pool))

    def encode_record(self) -> bytes:
        content = self._source.decode().encode(self._encoding)
        header = (
            f"WARC/1.0\r\nWARC-Type: response\r\nWARC-TREC-ID: {self._page_id}\r\n"
            f"Content-Type: application/http; msgtype=response\r\nContent-Length: {len(content)}"
        )
        return b"\r\n\r\n".join([header.encode(), content, b""])

    def _generate_paragraphs(self, pool: Sequence[Document]) -> Iterator[Document]:
        """Yield paragraphs in which most sentences keep one mention, and so contain no pair."""
        sentence_count = _PARAGRAPHS_PER_PAGE * _SENTENCES_PER_PARAGRAPH
        pair_sentence_indices = self._rng.sample(range(sentence_count), _PAIR_SENTENCES_PER_PAGE)
        for first_index in range(0, sentence_count, _SENTENCES_PER_PARAGRAPH):
            text, mentions = "", []
            for index in range(first_index, first_index + _SENTENCES_PER_PARAGRAPH):
                sentence = self._rng.choice(pool)
                mentions += [
                    mention._replace(start=mention.start + len(text), end=mention.end + len(text))
                    for mention in sentence.mentions[
                        : None if index in pair_sentence_indices else 1
                    ]
                ]
                text += sentence.text + " "
            yield Document(text, mentions)

    def _write_paragraph(self, paragraph: Document) -> None:
        text, mentions = paragraph
        opening, closing = self._rng.choice(_BLOCK_MARKUP)
        self._write_markup(f"<section>{opening}")
        offsets = {0: len(self._source)}
        boundaries = sorted({0, len(text), *(end for mention in mentions for end in mention[:2])})
        for start, end in pairwise(boundaries):
            markup = html.escape(text[start:end])
            if self._rng.random() < 0.3:
                tag = self._rng.choice(_INLINE_TAGS)
                leading_words, space, last_word = markup.rpartition(" ")
                space = space and self._rng.choice(["\n  ", "&nbsp;"])
                markup = f"{leading_words}{space}<{tag}>{last_word}</{tag}>"
            offsets[end] = self._write_markup(markup)
        self._write_markup(f"{closing}</section>\n")
        for start, end, entity, _ in mentions:
            self._add_annotation(text[start:end], offsets[start], offsets[end], entity)
            preceding_text, words = (
                remove_whitespace(text[:start]),
                remove_whitespace(text[start:end]),
            )
            self.expected_mentions.append(
                ExpectedMention(self._page_id, preceding_text, words, entity)
            )

    def _write_distractors(self, sentence: Document) -> None:
        """Write an annotated name in hidden markup, or a name with three invalid annotations."""
        start, end, entity, _ = sentence.mentions[-1]
        words, is_hidden = sentence.text[start:end], self._rng.random() < 0.5
        opening, closing = self._rng.choice(_HIDDEN_MARKUP) if is_hidden else ("<h2>See ", "</h2>")
        start, end = self._write_markup(opening), self._write_markup(html.escape(words))
        self._write_markup(closing)
        if is_hidden:
            self._add_annotation(words, start, end, entity)
        else:
            self._add_annotation(words, start, end, entity, confidence=0.2)
            self._add_annotation(words, start, end, "/m/unknown")
            self._add_annotation(words, start - 3, end - 3, entity)

    def _write_markup(self, markup: str) -> int:
        """Append `markup`, escaping characters that the encoding lacks; return the end offset."""
        encoded = markup.encode(self._encoding, errors="xmlcharrefreplace")
        self._source += encoded.decode(self._encoding).encode()
        return len(self._source)

    def _add_annotation(
        self, words: str, start: int, end: int, entity: str, confidence: float = 0.99
    ) -> None:
        fields = self._page_id, self._encoding, words, start, end, confidence, 0.001, entity
        self.annotations.append("\t".join(map(str, fields)) + "\n")
