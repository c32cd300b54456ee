"""Generate the other English forms of a name: plurals, synonyms, demonyms and derived words."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import IntEnum, auto
from functools import cache

from kbtext.utils.resources import CORPORA_DIRECTORY

_TABLE_DIRECTORY = CORPORA_DIRECTORY / "english"


class NameForm(IntEnum):
    """How a phrase refers to an entity. If entities share a phrase, the lowest value wins."""

    NAME = auto()
    ALIAS = auto()
    VARIANT = auto()
    GENRE = auto()  # "rock" for rock music
    DEMONYM = auto()
    IMPLIED = auto()


# Pairs of a regular expression, which must match a whole name, and its replacement.
RewriteRules = tuple[tuple[str, str], ...]

_VARIANT_RULES: RewriteRules = (
    (r"(?:Republic|Kingdom|State|Federated States) of (?:the )?(.+)", r"\1"),
    (r"([A-Z]\w+) (?:[Ll]anguage|people)", r"\1"),
    (r"University of (\w+)", r"\1 University"),
    (r"(\w+) University", r"University of \1"),
    (r"([A-Z]\w+(?: Music)?)", r"\1 Records"),
    (r"([A-Z]\w+ [A-Z]\w+an)s", r"\1"),
    (r"(.*)Organization(.*)", r"\1Organisation\2"),
    (r"(.*)Organisation(.*)", r"\1Organization\2"),
    (r"(.*)theater(.*)", r"\1theatre\2"),
    (r"television (.+)", r"TV \1"),
    (r"(.+) actor", r"\1 actress"),
    (r"(.+) writer", r"\1 author"),
)
_GENRE_RULES: RewriteRules = ((r"([a-z -]+) music", r"\1"),)
_IMPLIED_RULES: RewriteRules = (
    (r"([a-z]{4,}?)(?:y|ism)?", r"\1ist"),
    (r"([a-z]+olog|botan)ist", r"\1y"),
    (r"([A-Z]\w+an)s", r"\1"),
)


def generate_name_forms(name: str) -> Iterator[tuple[str, NameForm]]:
    """Yield `(phrase, form)` for `name`. Many phrases are not real words, and never match."""
    variants = {name, *_read_table("synonyms").get(name, ())}
    variants |= _apply_rules(variants, _VARIANT_RULES)
    implied = _look_up_names([name], "implied") | _apply_rules([name], _IMPLIED_RULES)
    for form, phrases in (
        (NameForm.VARIANT, variants),
        (NameForm.DEMONYM, _look_up_names(variants, "demonyms")),
        (NameForm.IMPLIED, implied),
    ):
        for phrase in phrases:
            yield phrase, form
            if phrase.islower():
                yield _pluralize_noun(phrase), form
    yield from ((phrase, NameForm.GENRE) for phrase in _apply_rules(variants, _GENRE_RULES))


def _pluralize_noun(noun: str) -> str:
    if re.search("[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def _apply_rules(names: Iterable[str], rules: RewriteRules) -> set[str]:
    return {
        match.expand(replacement)
        for name in names
        for pattern, replacement in rules
        if (match := re.fullmatch(pattern, name))
    }


def _look_up_names(names: Iterable[str], table_name: str) -> set[str]:
    return {phrase for name in names for phrase in _read_table(table_name).get(name, ())}


@cache
def _read_table(table_name: str) -> dict[str, list[str]]:
    """Map each line's first entry to the others. For synonyms, map every entry to its line."""
    table: dict[str, list[str]] = defaultdict(list)
    for line in (_TABLE_DIRECTORY / f"{table_name}.txt").read_text(encoding="utf-8").splitlines():
        entries = line.split(", ")
        if table_name == "synonyms":
            for entry in entries:
                table[entry] += entries
        else:
            table[entries[0]] += entries[1:]
    return dict(table)
