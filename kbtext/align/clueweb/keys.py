"""The file names and keys of a shard directory.

Existing shard directories contain these strings, so they are independent of the names of variables
and of the titles in the printed summary.
"""

from kbtext.align.counters import CounterName

# Part of each shard's digest. Change it whenever the same inputs give different shard contents, so
# that older shards are not reused.
SHARD_VERSION = "2"

SHARD_FILE = "{segment}.{digest}.gz"
ENTITIES_FILE = "entities.{digest}.json"
UNPACK_DIRECTORY = "{archive}.{digest}"
UNPACKED_FILE = "{segment}.anns.tsv.gz"
UNPACKED_MARKER = "complete"

# The first line of a shard is a JSON object with these keys.
COUNTERS = {
    CounterName.ANNOTATIONS: "annotations",
    CounterName.MALFORMED_LINES: "  left out: malformed line",
    CounterName.UNKNOWN_ENTITY: "  left out: entity not in the dataset",
    CounterName.LOW_CONFIDENCE: "  left out: below --min_confidence",
    CounterName.PAGE_NOT_FOUND: "  left out: page missing or damaged",
    CounterName.UNKNOWN_ENCODING: "  left out: unknown encoding",
    CounterName.OFFSET_MISMATCH: "  left out: offset misses",
    CounterName.NOT_IN_TEXT: "  left out: not in the page's text",
    CounterName.DOCUMENTS: "documents",
    CounterName.MENTIONS: "mentions",
    CounterName.SENTENCES: "sentences with two entities",
    CounterName.LONG_SENTENCES: "  left out: too long",
}
