import textwrap
import time

import pytest

from kbtext.align.counters import Counters
from kbtext.align.documents import Document
from kbtext.align.linking.document_linking import link_extracts
from kbtext.align.readers import read_plain_texts
from kbtext.align.sentences import select_sentences

PROSE = (
    "Ann Lee was born in New York City and studied under Professor Bob Stone at Columbia "
    "University. She later joined Acme Inc. in Buenos Aires, where she met Carl Otto Berg. "
    "Their daughter Dee Lee Berg represented Costa Rica at the Summer Olympics."
)


@pytest.fixture
def split_text(tmp_path):
    """Return the blocks of a text, which must be the same in a file and in a document."""

    def split_text(text):
        (tmp_path / "a.txt").write_text(text)
        ((_, reflowed),) = read_plain_texts(tmp_path)
        blocks = (" ".join(block.text.split()) for block in Document(text, []).split_blocks())
        assert reflowed.split("\n\n") == list(filter(None, blocks))
        return reflowed.split("\n\n")

    return split_text


@pytest.mark.parametrize(
    "lines",
    [
        ["Ann met Bob", "Cy met Dee"],
        ["Ann met Bob", "Cy met Dee."],
        ["ann met bob", "cy met dee", "eve met flo"],
        ["Ann works for Acme Inc.", "Bob lives in the U.S.", "Cy met Dee."],
        [f"{name} has worked for many years as a senior engineer in Rome" for name in "ABCD"],
    ],
)
def test_statements_on_separate_lines_are_not_joined(split_text, lines):
    assert split_text("\n".join(lines)) == lines


@pytest.mark.parametrize("width", [40, 50, 60, 72, 80, 100, 120])
def test_wrapped_prose_is_joined_but_not_with_its_heading(split_text, width):
    assert split_text(f"Biography\n{textwrap.fill(PROSE, width)}") == ["Biography", PROSE]


def test_incomplete_statement_is_joined(split_text):
    assert split_text("Ann lives in\nRome\nBob left") == ["Ann lives in Rome", "Bob left"]


def test_horizontal_rule_separates_blocks(split_text):
    assert split_text(f"Ann\n===\nmet Bob {'=' * 40} Cy") == ["Ann", "met Bob", "Cy"]


@pytest.mark.parametrize("unit", ["=", "_", "*", "(", "$", "😀", "'s", "US$"])
def test_long_run_of_symbols_takes_linear_time(blank_nlp, create_linker, unit):
    text = f"Ann met Bob. {unit * 20_000} Then Bob met Ann."
    start = time.process_time()
    (document,) = link_extracts([("Ann", text)], create_linker("Ann", "Bob"))
    sentences = list(select_sentences(document, blank_nlp, Counters()))
    assert time.process_time() - start < 1
    assert [sentence.text for sentence in sentences] == ["Ann met Bob.", "Then Bob met Ann."]
