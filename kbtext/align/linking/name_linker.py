"""Find entities in text by their names, their aliases and the other forms of both."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from kbtext.align.documents import Mention
from kbtext.align.linking.name_forms import NameForm, generate_name_forms
from kbtext.align.linking.tokenized_text import TokenizedText, TokenSequence, tokenize_name
from kbtext.data.graph import HEAD, TAIL, Graph

# Maps each entity that a phrase can refer to, to the highest-priority form in which it does.
CandidateEntities = dict[str, NameForm]

_QUALIFIER = re.compile(r"\s+\([^()]*\)$")
# An ambiguous name resolves to the candidate with this fraction of all candidates' training facts.
_MIN_DOMINANT_FRACTION = 0.8


class NameLinker:
    """Links the longest name at each position of a text, and the common nouns nested in it.

    Of the graph's triples it uses only each entity's degree in train. Preferring the candidate that
    is related to nearby mentions would link known facts more often than missing ones.

    Args:
        graph: Provides the entities and their display names.
        aliases: Pairs of an entity label and another name. Unknown labels are ignored.
    """

    def __init__(self, graph: Graph, aliases: Iterable[tuple[str, str]] = ()) -> None:
        self.names = {
            entity: _strip_qualifier(graph.entity_names.get(entity) or entity.replace("_", " "))
            for entity in graph.entities
        }
        entity_ids = graph.train[:, [HEAD, TAIL]].ravel()
        degrees = np.bincount(entity_ids, minlength=len(graph.entities)).tolist()
        self._degrees = dict(zip(graph.entities, degrees, strict=True))
        self._candidates: dict[TokenSequence, CandidateEntities] = defaultdict(dict)
        self._index_names(self.names.items(), NameForm.NAME)
        self._index_names((pair for pair in aliases if pair[0] in self.names), NameForm.ALIAS)
        self._prefixes = {
            tokens[:length] for tokens in self._candidates for length in range(1, len(tokens) + 1)
        }

    def find_mentions(self, text: str, *, subject: str | None = None) -> list[Mention]:
        """Return the mentions in `text`, in order. An ambiguous name prefers `subject`."""
        tokenized = TokenizedText(text)
        matches = list(self._find_matches(tokenized))
        matched_indices = {index for span, _ in matches for index in span}
        mentions: list[Mention] = []
        for span, tokens in matches:
            if not tokenized.is_part_of_unknown_name(span, matched_indices):
                mentions += self._link_match(self._candidates[tokens], tokenized, span, subject)
        for start, end, tokens in tokenized.find_elided_phrases():
            candidates = self._candidates.get(tokens, {})
            if entity := self._resolve_entity(candidates, NameForm.VARIANT, subject):
                mentions.append(Mention(start, end, entity))
        return _remove_duplicate_mentions(mentions)

    def resolve_title(self, title: str) -> str | None:
        """Return the entity whose label, name or alias is the whole of `title`, if any."""
        if title in self.names:
            return title
        tokens = next(tokenize_name(title.replace("_", " ")), ())
        return self._resolve_entity(self._candidates.get(tokens, {}), NameForm.ALIAS, None)

    def _index_names(self, names: Iterable[tuple[str, str]], base_form: NameForm) -> None:
        for entity, name in names:
            for phrase, form in ((name, base_form), *generate_name_forms(name)):
                for tokens in tokenize_name(phrase):
                    candidates = self._candidates[tokens]
                    # An alias such as "French" for France is still an adjective.
                    if entity not in candidates or form == NameForm.DEMONYM:
                        candidates[entity] = form
                    elif candidates[entity] != NameForm.DEMONYM:
                        candidates[entity] = min(form, candidates[entity])

    def _find_matches(self, text: TokenizedText) -> Iterator[tuple[range, TokenSequence]]:
        """Yield nested matches only in common nouns: "jazz musician", but not "New York"."""
        next_allowed_start = 0
        for start in range(len(text.tokens)):
            for tokens in sorted(self._match_prefixes(text, start), key=len, reverse=True):
                if start >= next_allowed_start:
                    yield range(start, start + len(tokens)), tokens
                    if "and" in tokens or not "".join(tokens).islower():
                        next_allowed_start = start + len(tokens)

    def _match_prefixes(self, text: TokenizedText, start: int) -> Iterator[TokenSequence]:
        """Yield every indexed name that begins at the token index `start`."""
        for first_token in sorted(text.get_case_variants(start)):
            tokens: TokenSequence = (first_token,)
            while tokens in self._prefixes:
                if tokens in self._candidates:
                    yield tokens
                if start + len(tokens) == len(text.tokens):
                    break
                tokens += (text.tokens[start + len(tokens)],)

    def _link_match(
        self, candidates: CandidateEntities, text: TokenizedText, span: range, subject: str | None
    ) -> Iterator[Mention]:
        """Yield the entity that `span` names, unless it is ambiguous, and those that it implies."""
        start, end = text.get_character_offsets(span)
        locations: CandidateEntities = {
            entity: form for entity, form in candidates.items() if form == NameForm.DEMONYM
        }
        is_demonym = bool(locations) and text.is_adjective(span)
        if is_demonym:
            named_entity = self._resolve_entity(locations, NameForm.DEMONYM, subject)
        elif NameForm.GENRE in candidates.values() and text.is_music_genre(span):
            named_entity = self._resolve_entity(candidates, NameForm.GENRE, subject)
        else:
            named_entity = self._resolve_entity(candidates, NameForm.VARIANT, subject)
        if named_entity:
            yield Mention(start, end, named_entity)
        if is_demonym or not locations:
            for entity, form in candidates.items():
                # "A French poet" names France, and implies the language and the people.
                if form == NameForm.IMPLIED or (is_demonym and entity not in locations):
                    yield Mention(start, end, entity, is_implied=True)

    def _resolve_entity(
        self, candidates: CandidateEntities, max_form: NameForm, subject: str | None
    ) -> str | None:
        """Select `subject`, or else the dominant candidate of the best form up to `max_form`."""
        if subject in candidates and candidates[subject] <= max_form:
            return subject
        best_form = min([*candidates.values(), max_form])
        degrees = {
            entity: self._degrees[entity]
            for entity, form in candidates.items()
            if form == best_form
        }
        min_degree = _MIN_DOMINANT_FRACTION * sum(degrees.values())
        dominant = [entity for entity, degree in degrees.items() if degree >= min_degree]
        return dominant[0] if len(dominant) == 1 else None


def _strip_qualifier(name: str) -> str:
    """Return `name` as running text spells it: `Georgia (country)` becomes `Georgia`."""
    return _QUALIFIER.sub("", name.strip('"'))


def _remove_duplicate_mentions(mentions: list[Mention]) -> list[Mention]:
    """Sort `mentions`, and drop any that overlaps one of its entity: "rock" in "rock music"."""
    unique_mentions: list[Mention] = []
    end_by_entity: dict[str, int] = {}
    for mention in sorted(mentions, key=lambda m: (m.start, -m.end, m.is_implied)):
        if mention.start >= end_by_entity.get(mention.entity, 0):
            unique_mentions.append(mention)
            end_by_entity[mention.entity] = mention.end
    return unique_mentions
