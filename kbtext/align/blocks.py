"""Find the boundaries in plain text that end a sentence even without punctuation."""

import re
from collections.abc import Iterator
from itertools import pairwise

# A blank line, a heading's underline or a horizontal rule, or a long run of symbols anywhere.
_PARAGRAPH_END = re.compile(r"\n\s*\n|\n *[-=_*~]{3,}[ \r]*(?=\n|\Z)|(?:[^\w\s]|_){20,}|\Z")
_NONBLANK_LINE = re.compile(r"\S(?:.*\S)?")
_SENTENCE_END = re.compile(r"""[.!?:]["”'’)\]]*$""")
_INCOMPLETE_CLAUSE = re.compile(
    r"(?:,|\b(?:an?|and|are|as|at|by|for|from|in|is|of|on|or|the|to|was|were|with))$"
)
# The length of the word before the period excludes most abbreviations.
_INNER_SENTENCE_END = re.compile(r"(?:\w{5}|\b[a-z]{3,4})[.!?] +[A-Z]")
_MIN_WRAP_WIDTH = 40
# A line counts as full at this fraction of the width, since text in a proportional font is ragged.
_MIN_FULL_FRACTION = 0.8


def find_block_separators(text: str) -> Iterator[tuple[int, int]]:
    """Yield the `(start, end)` offsets of the separator after each block of `text`, in order.

    A block is a paragraph, or a line that is not wrapped onto the next one. The last separator
    ends at `len(text)`.
    """
    start = 0
    for separator in _PARAGRAPH_END.finditer(text):
        lines = list(_NONBLANK_LINE.finditer(text, start, separator.start()))
        if len(lines) > 1:
            is_wrapped = _find_wrapped_lines([line[0] for line in lines])
            for index, (line, next_line) in enumerate(pairwise(lines)):
                if not is_wrapped[index]:
                    yield line.end(), next_line.start()
        yield separator.span()
        start = separator.end()


def _find_wrapped_lines(lines: list[str]) -> list[bool]:
    """Test whether each of a paragraph's `lines`, except the last, continues on the next line."""
    is_punctuated = bool(_SENTENCE_END.search(lines[-1]))
    is_case_informative = is_punctuated or not lines[0][0].islower()
    continuations = [
        bool(_INCOMPLETE_CLAUSE.search(line) or _INNER_SENTENCE_END.search(line))
        or (is_case_informative and next_line[0].islower())
        for line, next_line in pairwise(lines)
    ]
    # Any other break is ambiguous. It is a wrap if most of the paragraph's breaks are
    # continuations, and the next word did not fit on the line.
    is_prose = 2 * (sum(continuations) + is_punctuated) >= len(continuations)
    full_length = _MIN_FULL_FRACTION * max(_MIN_WRAP_WIDTH, *map(len, lines))
    return [
        is_continued or (is_prose and len(line) + 1 + len(next_line.split()[0]) > full_length)
        for is_continued, (line, next_line) in zip(continuations, pairwise(lines), strict=True)
    ]
