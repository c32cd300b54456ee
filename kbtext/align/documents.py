"""Documents with entity mentions: the common input format of the aligner."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kbtext.align.blocks import find_block_separators


class Mention(NamedTuple):
    """The characters `text[start:end]`, which refer to the entity with the label `entity`."""

    start: int
    end: int
    entity: str
    is_implied: bool = False
    """Whether the words suggest the entity without naming it, as "pianist" does for `piano`."""


class Document(NamedTuple):
    """Plain text and its entity mentions."""

    text: str
    mentions: Sequence[Mention]

    def split_blocks(self) -> Iterator[Document]:
        """Split the text at each block separator that overlaps no mention, and drop it."""
        pending, mentions = deque(sorted(self.mentions)), []
        start = last_mention_end = 0
        for end, next_start in find_block_separators(self.text):
            while pending and pending[0].start < next_start:
                mention = pending.popleft()
                last_mention_end = max(last_mention_end, mention.end)
                mentions.append(
                    mention._replace(start=mention.start - start, end=mention.end - start)
                )
            if last_mention_end <= end:
                yield Document(self.text[start:end], mentions)
                mentions, start = [], next_start
