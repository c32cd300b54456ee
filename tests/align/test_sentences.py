import re

import pytest

from kbtext.align.counters import Counters
from kbtext.align.documents import Document, Mention
from kbtext.align.sentences import MAX_SENTENCE_TOKENS, select_sentences


@pytest.fixture
def split_text(blank_nlp):
    def split_text(text, *names):
        matches = re.finditer("|".join(map(re.escape, names)), text)
        document = Document(text, [Mention(*name.span(), name[0]) for name in matches])
        return list(select_sentences(document, blank_nlp, Counters()))

    return split_text


def join_tokens(sentence):
    return " ".join(token.text for token in sentence.doc)


def test_only_sentences_with_two_entities_are_selected(split_text):
    (sentence,) = split_text(
        "Ann is Ann. Rain fell. Then\n Ann  met Bob Lee. Bob Lee left.", "Ann", "Bob Lee"
    )
    assert join_tokens(sentence) == "Then Ann met Bob Lee ."
    assert sentence.text == "Then  Ann  met Bob Lee."
    assert {mention: (span.start, span.end) for mention, span in sentence.mentions.items()} == {
        Mention(6, 9, "Ann"): (1, 2),
        Mention(15, 22, "Bob Lee"): (3, 5),
    }


def test_sentence_does_not_end_inside_mention(split_text):
    (sentence,) = split_text("Ann likes Panic! at the Disco.", "Ann", "Panic! at the Disco")
    assert join_tokens(sentence) == "Ann likes Panic ! at the Disco ."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ann (; born (about) 1950) met Bob [1]", "Ann met Bob"),
        ("Ann (a friend of Bob) left", "Ann ( a friend of Bob ) left"),
        ("Ann (German: Anna; born 1950) met Bob", "Ann ( German ) met Bob"),
        ("Ann ) met ( Bob", "Ann ) met ( Bob"),
    ],
)
def test_parentheticals_are_trimmed(split_text, text, expected):
    (sentence,) = split_text(text, "Ann", "Bob", "German")
    assert join_tokens(sentence) == expected


def test_long_sentence_is_skipped(split_text):
    assert split_text("Ann " + "and " * MAX_SENTENCE_TOKENS + "Bob", "Ann", "Bob") == []


def test_empty_document_has_no_sentences(split_text):
    assert split_text("", "Ann") == []


def test_blank_line_ends_sentence_but_not_mention(split_text):
    (sentence,) = split_text(
        "Ann\n\nBob\n \nThen Ann met Cy\n\nLee\n\nBob", "Ann", "Bob", "Cy\n\nLee"
    )
    assert sentence.text == "Then Ann met Cy  Lee"
    assert list(sentence.mentions) == [Mention(5, 8, "Ann"), Mention(13, 20, "Cy\n\nLee")]
