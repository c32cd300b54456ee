"""Read plain text files, and JSON Lines files with entity spans."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from kbtext.align.blocks import find_block_separators
from kbtext.align.documents import Document, Mention
from kbtext.data.tables.content import read_content, read_lines
from kbtext.errors import InvalidDataError
from kbtext.utils.validation import format_field_error

log = logging.getLogger(__name__)

_PLAIN_TEXT_SUFFIX = re.compile(r"\.(?:txt|text|md)(?:\.gz)?$", re.IGNORECASE)
_HEADING_OR_LIST_ITEM = re.compile(r"^#+ +(.*)|^ *(?:[-*•]|\d{1,2}[.)]) +", re.MULTILINE)
_EXAMPLE_LINE = '{"text": "Ann met Bo", "entities": [{"start": 0, "end": 3, "entity": "Q1"}]}'


class _EntitySpan(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    start: int
    end: int
    entity: str = Field(validation_alias=AliasChoices("entity", "id", "kb_id"))
    text: str | None = None


class _AnnotatedText(BaseModel):
    text: str
    entities: list[_EntitySpan] = Field(
        validation_alias=AliasChoices("entities", "spans", "mentions")
    )


def list_files(path: Path) -> list[Path]:
    """Return `[path]` for a file, or the non-hidden files at any depth under a directory."""
    if not path.exists():
        raise InvalidDataError(f"{path}: no such file or directory")
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if file.is_file() and not any(part[0] == "." for part in file.relative_to(path).parts)
    )


def read_plain_texts(path: Path, encoding: str | None = None) -> list[tuple[str, str]]:
    """Return `(title, text)` for each text file under `path`. The title is the file's stem."""
    files = list_files(path)
    if not (text_files := [file for file in files if _PLAIN_TEXT_SUFFIX.search(file.name)]):
        raise InvalidDataError(f"{path}: expected plain text in .txt or .md files, found none")
    if skipped := sorted(set(files) - set(text_files)):
        log.warning(
            "skipped %d files that are not .txt or .md, such as %s", len(skipped), skipped[0]
        )
    return [
        (_PLAIN_TEXT_SUFFIX.sub("", file.name), _reflow_paragraphs(read_content(file, encoding)))
        for file in text_files
    ]


def read_annotated_documents(
    path: Path, entities: Iterable[str], encoding: str | None = None
) -> list[Document]:
    """Read one document per JSON line of `path`, dropping spans that are not of `entities`."""
    documents = list(_parse_lines(path, encoding))
    labels = [mention.entity for document in documents for mention in document.mentions]
    if not labels:
        raise InvalidDataError(f"{path}: found no span. Expected lines such as {_EXAMPLE_LINE}")
    known_labels = set(entities)
    if unknown_labels := [label for label in labels if label not in known_labels]:
        cause = f"an entity that is not in the dataset, such as {unknown_labels[0]!r}"
        if len(unknown_labels) == len(labels):
            raise InvalidDataError(f"{path}: every span names {cause}. Use the dataset's labels")
        log.warning(
            "%s: skipped %d of %d spans that name %s", path, len(unknown_labels), len(labels), cause
        )
    return [
        Document(text, [mention for mention in mentions if mention.entity in known_labels])
        for text, mentions in documents
    ]


def _reflow_paragraphs(content: bytes) -> str:
    """Join wrapped lines, and put a blank line after each block, heading and list item."""
    text = _HEADING_OR_LIST_ITEM.sub(
        lambda line: f"\n\n{line[1]}\n\n" if line[1] else "\n\n", content.decode()
    )
    separators = pairwise([(0, 0), *find_block_separators(text)])
    blocks = (" ".join(text[start:end].split()) for (_, start), (end, _) in separators)
    return "\n\n".join(filter(None, blocks))


def _parse_lines(path: Path, encoding: str | None) -> Iterator[Document]:
    for line_number, line in read_lines(path, encoding):
        try:
            yield _parse_document(line)
        except InvalidDataError as error:
            raise InvalidDataError(f"{path}, line {line_number}: {error}") from error


def _parse_document(line: str) -> Document:
    try:
        record = _AnnotatedText.model_validate_json(line)
    except ValidationError as error:
        cause = format_field_error(error.errors()[0]).replace("line 1 ", "")
        raise InvalidDataError(f"{cause}. Expected a line such as {_EXAMPLE_LINE}") from error
    for span in record.entities:
        span_text = record.text[span.start : span.end]
        if not (0 <= span.start < span.end <= len(record.text) and span_text.strip()):
            raise InvalidDataError(
                f"expected a non-blank span within the text's {len(record.text)} characters, "
                f"found {span.start} to {span.end}"
            )
        if span.text not in (None, span_text):
            raise InvalidDataError(
                f"expected {span.text!r} from {span.start} to {span.end}, found {span_text!r}. "
                "Offsets count Unicode characters from 0, and the end is exclusive"
            )
    mentions = [Mention(span.start, span.end, span.entity.strip()) for span in record.entities]
    return Document(record.text, mentions)
