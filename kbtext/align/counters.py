"""Counters of the items that reach, or are skipped at, each stage of an alignment."""

from collections import Counter
from enum import StrEnum, auto


class CounterName(StrEnum):
    """The values are the keys of `AlignmentSummary.counters`."""

    WARC_FILES = auto()
    UNPAIRED_WARC_FILES = auto()
    UNPAIRED_ANNOTATION_FILES = auto()
    ANNOTATIONS = auto()
    MALFORMED_LINES = auto()
    UNKNOWN_ENTITY = auto()
    LOW_CONFIDENCE = auto()
    PAGE_NOT_FOUND = auto()
    UNKNOWN_ENCODING = auto()
    OFFSET_MISMATCH = auto()
    NOT_IN_TEXT = auto()
    DOCUMENTS = auto()
    MENTIONS = auto()
    SENTENCES = auto()
    LONG_SENTENCES = auto()
    TEXTUAL_TRIPLES = auto()
    NEGATED_TRIPLES = auto()


Counters = Counter[CounterName]

COUNTER_TITLES = {
    CounterName.WARC_FILES: "WARC files",
    CounterName.UNPAIRED_WARC_FILES: "  skipped: no annotations",
    CounterName.UNPAIRED_ANNOTATION_FILES: "annotation files with no WARC file",
    CounterName.ANNOTATIONS: "annotations",
    CounterName.MALFORMED_LINES: "  skipped: malformed line",
    CounterName.UNKNOWN_ENTITY: "  skipped: entity not in the dataset",
    CounterName.LOW_CONFIDENCE: "  skipped: below --min_confidence",
    CounterName.PAGE_NOT_FOUND: "  skipped: page missing or corrupt",
    CounterName.UNKNOWN_ENCODING: "  skipped: unknown encoding",
    CounterName.OFFSET_MISMATCH: "  skipped: offset mismatch",
    CounterName.NOT_IN_TEXT: "  skipped: not in the page's text",
    CounterName.DOCUMENTS: "documents",
    CounterName.MENTIONS: "mentions",
    CounterName.SENTENCES: "sentences with two entities",
    CounterName.LONG_SENTENCES: "  skipped: too long",
    CounterName.TEXTUAL_TRIPLES: "textual triples",
    CounterName.NEGATED_TRIPLES: "  negated, so not used in training",
}
"""The rows of the printed summary, in order."""
