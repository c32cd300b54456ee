"""Find the pronouns, partial names and descriptions that refer to the subject of a text."""

import re
from collections.abc import Iterator

from spacy.lang.en.stop_words import STOP_WORDS

from kbtext.align.documents import Mention

_MASCULINE_PRONOUNS = re.compile(r"\b(?:[Hh]e|[Hh]is|him)\b")
_FEMININE_PRONOUNS = re.compile(r"\b(?:[Ss]he|[Hh]er)\b")
# Inside a sentence, "it" rarely refers to the subject.
_NEUTER_PRONOUNS = re.compile(r"\b(?:It|[Ii]ts)\b")
# "Ada Byron (born 1815" or "Ada Byron (10 December 1815 – 27 November 1852"
_LIFE_DATES = re.compile(r"[^(]{,100}\(.{,200}?(?:\bborn\b|\d{4}\s*[–—-]\s*\w+ \w+,? \d{4})")
_ENTITY_TYPE_DEFINITION = re.compile(
    r".{,400}?\b(?:is|was|are) (?:an?|the) (?:[\w-]+,? ){,6}?"
    r"(academy|band|city|club|company|country|film|label|organi[sz]ation|school|town|university)\b"
)

_WORD = re.compile(r"\w+(?:-\w+|['’](?!s\b)\w+)*")
_PARTICLES = frozenset({"al", "bin", "da", "de", "del", "della", "der", "di", "du", "van", "von"})
_TITLES = frozenset({"Dame", "Lady", "Lord", "Sir", *map(str.title, _PARTICLES)})
_SUFFIXES = frozenset({"Jr", "Sr", "II", "III"})
# The separators allowed between the words of one name: `J. K. Rowling`, `Maureen "Moe" Tucker`.
_NAME_SEPARATOR = re.compile(r'["“”]? ["“]?')
_END_OF_OPENING_NAME = re.compile(r"\s*\(|,| (?:is|was)\b")


def find_subject_mentions(text: str, *, subject: str, name: str) -> Iterator[Mention]:
    """Yield pronouns, plus forms of `name` for a person or descriptions such as "the city"."""
    pronouns = _select_pronouns(text)
    spans = (
        _find_descriptions(text) if pronouns is _NEUTER_PRONOUNS else _find_person_names(text, name)
    )
    yield from (Mention(start, end, subject) for start, end in spans)
    yield from (Mention(*pronoun.span(), subject) for pronoun in pronouns.finditer(text))


def _select_pronouns(text: str) -> re.Pattern[str]:
    """Select the most frequent pronouns in `text`, but never "it" if it gives a date of birth."""
    candidates = (
        (_MASCULINE_PRONOUNS, _FEMININE_PRONOUNS)
        if _LIFE_DATES.match(text)
        else (_NEUTER_PRONOUNS, _MASCULINE_PRONOUNS, _FEMININE_PRONOUNS)
    )
    return max(candidates, key=lambda pronouns: len(pronouns.findall(text)))


def _find_descriptions(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each "the country" if the first sentence says "... is a country"."""
    if entity_type := _ENTITY_TYPE_DEFINITION.match(text):
        description = rf"\b[Tt]he {entity_type[1]}\b(?! (?:of|that|which|where|[A-Z]))"
        yield from (match.span() for match in re.finditer(description, text))


def _find_person_names(text: str, name: str) -> Iterator[tuple[int, int]]:
    """Yield the span of a biography's opening name, and of its parts that end in a surname."""
    name_words = _WORD.findall(name)
    surnames = {_get_surname(name_words)}
    for phrase in _find_capitalized_phrases(text):
        start, end, words = phrase[0].start(), phrase[-1].end(), [word[0] for word in phrase]
        end_after_period = end + text.startswith(".", end)
        is_opening_name = start == 0 and _END_OF_OPENING_NAME.match(text, end_after_period)
        if is_opening_name and (_LIFE_DATES.match(text) or _get_surname(words) in surnames):
            name_words += words
            surnames.add(_get_surname(words))
            yield start, end
        # The surname with any other first name refers to a relative.
        elif _get_surname(words) in surnames and set(words) <= {*name_words, *_TITLES}:
            yield start, end


def _get_surname(words: list[str]) -> str | None:
    return next((word for word in reversed(words) if word not in _SUFFIXES), None)


def _find_capitalized_phrases(text: str) -> Iterator[list[re.Match[str]]]:
    phrase: list[re.Match[str]] = []
    for word in _WORD.finditer(text):
        if phrase and not _is_same_name(phrase[-1], word):
            yield phrase
            phrase = []
        if _is_name_word(word[0]) or (phrase and word[0] in _PARTICLES):
            phrase.append(word)
        elif phrase:
            yield phrase
            phrase = []
    if phrase:
        yield phrase


def _is_name_word(word: str) -> bool:
    """False for a capitalized stop word, as in "In 2008" or "Although Curie"."""
    return word[0].isupper() and (len(word) == 1 or word.lower() not in STOP_WORDS)


def _is_same_name(left: re.Match[str], right: re.Match[str]) -> bool:
    separator = left.string[left.end() : right.start()]
    is_abbreviated = len(left[0]) == 1 or left[0] == "St"
    is_abbreviation_period = is_abbreviated and separator in (".", ". ")
    return is_abbreviation_period or bool(_NAME_SEPARATOR.fullmatch(separator))
