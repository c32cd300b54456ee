"""Convert the records of a WARC file and their annotations to documents."""

import gzip
import html
import mmap
import re
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from fastwarc.warc import ArchiveIterator
from resiliparse.extract.html2text import extract_plain_text

from kbtext.align.clueweb.corruption import INPUT_FILE_HINT, convert_decoding_errors
from kbtext.align.clueweb.facc1 import Annotation
from kbtext.align.counters import CounterName, Counters
from kbtext.align.documents import Document, Mention
from kbtext.errors import InvalidDataError

MAX_PAGE_BYTES = 2**24

_GZIP_MEMBER_SIGNATURE = b"\x1f\x8b\x08"
_END_OF_HTTP_HEADERS = re.compile(r"\r?\n\r?\n")
_VERSION_LINE = re.compile(rb"WARC/\d\.\d+\r?\n")
_PAGE_ID_HEADER = re.compile(rb"^WARC-TREC-ID: *(\S+)", re.MULTILINE | re.IGNORECASE)
# Resiliparse drops the visible text of these elements, so their tags are replaced by line breaks.
_DROPPED_ELEMENT_TAG = re.compile(
    r"</?(?:button|datalist|figcaption|figure|label|optgroup|option|select)(?:[\s/][^<>]*)?>",
    re.IGNORECASE,
)
# The HTML parser keeps no offsets, so a marker is inserted at each boundary of a mention: an index
# between two Unicode noncharacters. Annotation i has the markers 2i and 2i + 1.
_MARKER_TEMPLATE = "\ufdd0{}\ufdd1"
_MARKER = re.compile(_MARKER_TEMPLATE.format("([0-9]{1,9})"))


def read_pages(
    warc: Path, annotations_by_page: dict[str, list[Annotation]], counters: Counters
) -> Iterator[Document]:
    """Yield the text of each annotated page of `warc`, with a blank line between HTML blocks."""
    _check_not_truncated(warc)
    pending, is_empty = dict(annotations_by_page), True
    for page_id, content in chain(_read_records(warc), _scan_for_records(warc, pending)):
        is_empty = False
        if annotations := pending.pop(page_id, None):
            try:
                source = content.decode(annotations[0].encoding, errors="replace")
            except LookupError, ValueError:
                counters[CounterName.UNKNOWN_ENCODING] += len(annotations)
            else:
                yield _convert_page(source.encode(errors="replace"), annotations, counters)
    if is_empty:
        raise InvalidDataError(f"{warc}: expected WARC records, found none. {INPUT_FILE_HINT}")
    counters[CounterName.PAGE_NOT_FOUND] += sum(map(len, pending.values()))


def _check_not_truncated(warc: Path) -> None:
    """Decompress all of `warc`, since FastWARC silently stops at a truncated gzip stream."""
    # An uncompressed file has nothing to check, and `_read_records` skips corrupt bytes.
    with (
        convert_decoding_errors(warc),
        suppress(gzip.BadGzipFile, zlib.error),
        gzip.open(warc) as content,
    ):
        while content.read(2**20):
            pass


def _read_records(warc: Path) -> Iterator[tuple[str, bytes]]:
    """Yield `(page_id, content)`. After corrupt bytes, resume at the next gzip member."""
    with warc.open("rb") as file:
        position = 0
        while position >= 0:
            file.seek(position)
            try:
                for record in ArchiveIterator(file, parse_http=False, quirks_mode=True):
                    position = max(position, record.stream_pos)
                    page_id = record.headers.get("WARC-TREC-ID") or ""
                    yield page_id, record.reader.read(MAX_PAGE_BYTES)
                return
            except OSError as error:
                if error.errno:  # An I/O error, not corrupt content.
                    raise
                with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                    position = content.find(_GZIP_MEMBER_SIGNATURE, position + 1)


def _scan_for_records(warc: Path, page_ids: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """Read `warc` again while `page_ids` is not empty, splitting it at its version lines.

    This finds the records that follow a Content-Length that is too large, as many in ClueWeb09 are.
    """
    with warc.open("rb") as file, suppress(gzip.BadGzipFile, zlib.error):
        stream = gzip.GzipFile(fileobj=file) if file.peek().startswith(b"\x1f\x8b") else file
        record = bytearray()
        while page_ids:
            line = stream.readline(MAX_PAGE_BYTES)
            if line and not _VERSION_LINE.match(line):
                record += line[: MAX_PAGE_BYTES - len(record)]
                continue
            headers, *content = re.split(rb"\r?\n\r?\n", record, maxsplit=1)
            if content and (page_id := _PAGE_ID_HEADER.search(headers)):
                yield page_id[1].decode(errors="replace"), bytes(content[0])
            if not line:
                return
            record.clear()


def _convert_page(source: bytes, annotations: Sequence[Annotation], counters: Counters) -> Document:
    matched = [annotation for annotation in annotations if _is_at_offsets(annotation, source)]
    # A Content-Length that is too large appends the start of the next record.
    if overrun := _VERSION_LINE.search(source, max((item.end for item in matched), default=0)):
        source = source[: overrun.start()]
    body = _END_OF_HTTP_HEADERS.split(_insert_markers(source, matched), maxsplit=1)[-1]
    body = _DROPPED_ELEMENT_TAG.sub("<br>", body)
    # Only a line break separates two list items, and only a tab two table cells.
    blocks = re.split(r"[\n\t]", extract_plain_text(body, list_bullets=False, alt_texts=False))
    text, offsets = _remove_markers("\n\n".join(filter(None, map(str.strip, blocks))))
    mentions = []
    for index, annotation in enumerate(matched):
        start, end = offsets.get(2 * index, len(text)), offsets.get(2 * index + 1, 0)
        if _normalize_text(text[start:end]) == _normalize_text(annotation.text):
            mentions.append(Mention(start, end, annotation.entity))
    counters[CounterName.OFFSET_MISMATCH] += len(annotations) - len(matched)
    counters[CounterName.NOT_IN_TEXT] += len(matched) - len(mentions)
    return Document(text, mentions)


def _is_at_offsets(annotation: Annotation, source: bytes) -> bool:
    """Compare loosely, since FACC1 normalizes case, spaces, tags and character references."""
    if not 0 <= annotation.start < annotation.end <= len(source):
        return False
    markup = source[annotation.start : annotation.end].decode(errors="replace")
    source_text = _normalize_text(html.unescape(re.sub(r"<[^<>]*>", "", markup)))
    return bool(source_text) and source_text == _normalize_text(annotation.text)


def _normalize_text(text: str) -> str:
    return re.sub(r"\W", "", text).casefold()


def _insert_markers(source: bytes, annotations: Sequence[Annotation]) -> str:
    offsets = [offset for item in annotations for offset in (item.start, item.end)]
    parts, position = [], 0
    for index in sorted(range(len(offsets)), key=offsets.__getitem__):
        parts.append(source[position : offsets[index]].decode(errors="replace"))
        parts.append(_MARKER_TEMPLATE.format(index))
        position = offsets[index]
    return "".join([*parts, source[position:].decode(errors="replace")])


def _remove_markers(marked_text: str) -> tuple[str, dict[int, int]]:
    """Return the text without markers, and the offset in it of each marker index."""
    parts = _MARKER.split(marked_text)
    offsets, length = {}, 0
    for preceding_text, index in zip(parts[::2], parts[1::2], strict=False):
        length += len(preceding_text)
        offsets[int(index)] = length
    return "".join(parts[::2]), offsets
