"""Convert plain texts to documents with mentions. An extract is a text about one entity."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator

from kbtext.align.documents import Document, Mention
from kbtext.align.linking.name_linker import NameLinker
from kbtext.align.linking.subject_mentions import find_subject_mentions

log = logging.getLogger(__name__)

# The boundary of two paragraphs that were joined without a space: "in 1927.The kingdom".
_MISSING_SPACE = re.compile(r'(?<=[a-z\d)"]\.|\.["”])(?=[A-Z][a-zà-ÿ ])')


def link_extracts(extracts: Iterable[tuple[str, str]], linker: NameLinker) -> Iterator[Document]:
    """Yield a document per `(subject, text)`. If `subject` is unknown, only names are linked."""
    unknown_subjects = []
    for subject, text in extracts:
        if subject not in linker.names:
            unknown_subjects.append(subject)
        yield link_text(text, subject if subject in linker.names else None, linker)
    if unknown_subjects:
        log.warning(
            "%d of the extracts describe an entity that is not in the dataset, such as %r: "
            "their pronouns and partial names were not linked",
            len(unknown_subjects),
            unknown_subjects[0],
        )


def link_titled_texts(texts: Iterable[tuple[str, str]], linker: NameLinker) -> Iterator[Document]:
    """Yield a document per `(title, text)`. An entity that `title` names becomes the subject."""
    for title, text in texts:
        yield link_text(text, linker.resolve_title(title), linker)


def link_text(raw_text: str, subject: str | None, linker: NameLinker) -> Document:
    """Normalize `raw_text`, and link its names and any references to the entity `subject`."""
    text = _MISSING_SPACE.sub(" ", unicodedata.normalize("NFC", raw_text.strip()))
    mentions = linker.find_mentions(text, subject=subject)
    if subject is not None:
        subject_mentions = find_subject_mentions(text, subject=subject, name=linker.names[subject])
        mentions = _merge_mentions(mentions, list(subject_mentions))
    return Document(text, mentions)


def _merge_mentions(name_mentions: list[Mention], subject_mentions: list[Mention]) -> list[Mention]:
    """Resolve overlaps between the two lists in favor of the longer mention.

    The subject wins a tie: in a text about Jack London, "London" is the person.
    """
    longest_by_offset: dict[int, Mention] = {}
    for mention in sorted([*name_mentions, *subject_mentions], key=lambda m: m.end - m.start):
        longest_by_offset |= dict.fromkeys(_get_offsets(mention), mention)
    selected = [
        mention
        for mention in subject_mentions
        if all(longest_by_offset[offset] is mention for offset in _get_offsets(mention))
    ]
    used_offsets = {offset for mention in selected for offset in _get_offsets(mention)}
    selected += [m for m in name_mentions if used_offsets.isdisjoint(_get_offsets(m))]
    return sorted(selected)


def _get_offsets(mention: Mention) -> range:
    return range(mention.start, mention.end)
