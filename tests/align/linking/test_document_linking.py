import pytest

from kbtext.align.documents import Mention
from kbtext.align.linking.document_linking import link_extracts


@pytest.mark.parametrize(
    ("subject", "text", "expected"),
    [
        (
            "Marie Curie",
            "Marie Curie met him. She wed Pierre Curie. In 1903 Curie's work won her fame.",
            ["Marie Curie", "She", "Curie", "her"],
        ),
        (
            "Moe Tucker",
            'Maureen Ann "Moe" Tucker (born 1944) drums. It pays. Although Tucker sings, it fails.',
            ['Maureen Ann "Moe" Tucker', "Tucker"],
        ),
        (
            "Mark Twain",
            "Samuel L. Clemens (30 November 1835 – 21 April 1910) wrote. Clemens sailed.",
            ["Samuel L. Clemens", "Clemens"],
        ),
        (
            "John von Neumann",
            "John von Neumann was quick. Von Neumann liked his work.",
            ["John von Neumann", "Von Neumann", "his"],
        ),
        (
            "Sammy Davis Jr.",
            "Sammy Davis Jr. sang. Davis said he would.",
            ["Sammy Davis Jr.", "Davis", "he"],
        ),
        (
            "Lima",
            "Lima is a large, dry city. The city grew, as did the city of Cusco and the town.",
            ["Lima", "The city"],
        ),
        (
            "South Sudan",
            "South Sudan borders Sudan. It is young, and its people love it.",
            ["South Sudan", "It", "its"],
        ),
    ],
)
def test_subject_mentions_are_linked(create_linker, subject, text, expected):
    (document,) = link_extracts([(subject, text)], create_linker(subject))
    assert [document.text[start:end] for start, end, *_ in document.mentions] == expected


def test_subject_surname_overrides_other_entity_name(create_linker):
    linker = create_linker("Jack London", "London")
    (document,) = link_extracts([("Jack London", "London sold his boat.")], linker)
    assert document.mentions == [Mention(0, 6, "Jack London"), Mention(12, 15, "Jack London")]


def test_missing_space_between_sentences_is_inserted(create_linker):
    (document,) = link_extracts([("x", "It fell in 1927.The U.S. rose.")], create_linker("x"))
    assert document.text == "It fell in 1927. The U.S. rose."


def test_unknown_subjects_log_one_warning(create_linker, caplog):
    extracts = [("Zola", "He left Paris."), ("Hugo", "So did he.")]
    first, _ = link_extracts(extracts, create_linker("Paris"))
    assert first.mentions == [Mention(8, 13, "Paris")]
    (warning,) = caplog.messages
    assert "2 of the extracts" in warning
    assert "'Zola'" in warning


@pytest.mark.parametrize(("name", "text"), [("Kraków", "Krako\u0301w"), ("Krako\u0301w", "Kraków")])
def test_accents_match_in_any_unicode_normalization(create_linker, name, text):
    (document,) = link_extracts([("x", text)], create_linker("x", name))
    assert document.mentions == [Mention(0, 6, name)]
