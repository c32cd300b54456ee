"""Tokenize texts and names for matching, and test the context of a match."""

import re
import unicodedata
from collections.abc import Iterator

from spacy.lang.en.stop_words import STOP_WORDS

TokenSequence = tuple[str, ...]

# Hyphens and dashes count as spaces, so that "hip-hop" is "hip hop".
_TOKEN = re.compile(r"\w+|[^\w\s–—-]")
_TOKENS_BEFORE_SENTENCE = frozenset('.!?:"“')
_LANGUAGE_NOUN = re.compile(r"[ -](?:languages?|speak\w+|words?|translations?|literature)\b")
_MODIFIED_NOUN = re.compile(r"(?:(?:,| and| or) [A-Z]\w+)*[ –-](\w+)")
_MUSIC_TERM = re.compile(r"\b(?:music|album|band|singer|genre)")
# "film, stage and television actor", and "film director and producer".
_SHARED_NOUN = re.compile(r"\b(?=(([a-z]+)(?:, [a-z]+){,5},? (?:and|or) [a-z]+ ([a-z]+))\b)")
_SHARED_MODIFIER = re.compile(r"\b(?=([a-z]+) [a-z]+ and ([a-z]+)\b(?![ -][a-z]+(?:er|or)\b))")
_DETERMINERS = frozenset({"a", "an", "the", "The", "his", "her", "their", "its"})


class TokenizedText:
    """The `tokens` of a text. In every method, `span` is a range of token indices."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._matches = list(_TOKEN.finditer(text))
        self.tokens = [match[0] for match in self._matches]
        self._is_about_music = bool(_MUSIC_TERM.search(text))

    def get_character_offsets(self, span: range) -> tuple[int, int]:
        return self._matches[span[0]].start(), self._matches[span[-1]].end()

    def get_case_variants(self, index: int) -> set[str]:
        """Return the token at `index`, and its lowercase form too if it starts a sentence."""
        token = self.tokens[index]
        is_sentence_start = index == 0 or self.tokens[index - 1] in _TOKENS_BEFORE_SENTENCE
        return {token, _uncapitalize_token(token)} if is_sentence_start else {token}

    def find_elided_phrases(self) -> Iterator[tuple[int, int, TokenSequence]]:
        """Yield `(start, end, tokens)` for each two-word phrase that a conjunction splits."""
        for match in _SHARED_NOUN.finditer(self._text):
            yield *match.span(1), (match[2], match[3])
        for match in _SHARED_MODIFIER.finditer(self._text):
            yield *match.span(2), (match[1], match[2])

    def is_adjective(self, span: range) -> bool:
        """True for "French" in "a French poet"; false in "in French", "a French-language film"."""
        _, end = self.get_character_offsets(span)
        noun = _MODIFIED_NOUN.match(self._text, end)
        if not noun or _LANGUAGE_NOUN.match(self._text, end):
            return False
        return noun[1] not in STOP_WORDS

    def is_music_genre(self, span: range) -> bool:
        """True in "a country singer" and "pop, soul and jazz"; false in "the country"."""
        if not self._is_about_music:
            return False
        preceding_tokens = self.tokens[max(span.start - 2, 0) : span.start]
        return _DETERMINERS.isdisjoint(preceding_tokens) or self.is_adjective(span)

    def is_part_of_unknown_name(self, span: range, matched_indices: set[int]) -> bool:
        """Test for an adjacent capitalized word that matches no name, as in "Paris Hilton"."""

        def is_unknown_name(index: int, left_index: int) -> bool:
            if not 0 <= index < len(self.tokens) or index in matched_indices:
                return False
            left, right = self._matches[left_index], self._matches[left_index + 1]
            separator, token = self._text[left.end() : right.start()], self.tokens[index]
            return separator == " " and token.istitle() and token.lower() not in STOP_WORDS

        if not self.tokens[span[0]][0].isupper():
            return False
        # Before a multi-word name, a capitalized word is usually a title: "President Barack Obama".
        return is_unknown_name(span.stop, span[-1]) or (
            len(span) == 1 and is_unknown_name(span.start - 1, span.start - 1)
        )


def tokenize_name(name: str) -> Iterator[TokenSequence]:
    """Yield the token sequences that match `name`: none, one, or one and its lowercase form."""
    tokens = tuple(_TOKEN.findall(unicodedata.normalize("NFC", name)))
    if not tokens or (len(tokens) == 1 and not _is_distinctive(tokens[0])):
        return
    yield tokens
    # "Film director" is a common noun in sentence case, but "Turkey" is not "turkey".
    if len(tokens) > 1 and all(token.islower() for token in tokens[1:]):
        yield (_uncapitalize_token(tokens[0]), *tokens[1:])


def _uncapitalize_token(token: str) -> str:
    return token.lower() if token.istitle() else token


def _is_distinctive(token: str) -> bool:
    """False for a token that would match by accident: "It", "in", "cv", "7". True for "US"."""
    if token.isupper():
        return len(token) > 1
    is_too_short = len(token) < 3 and token.isascii()
    return not (is_too_short or token.isdigit() or token.lower() in STOP_WORDS)
