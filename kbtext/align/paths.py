"""Find the dependency paths between the mentions of a parsed sentence."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, pairwise

from spacy.language import Language
from spacy.tokens import Doc, Token

from kbtext.align.documents import Document, Mention
from kbtext.align.negation import find_negated_tokens, find_path_negator
from kbtext.align.sentences import Sentence, tokenize_sentence
from kbtext.data.dependency_paths import HEAD_MARKER, NEGATION_ARC, TAIL_MARKER, reverse_arc
from kbtext.errors import InvalidArgumentError

# Maps a token index to the index of each adjacent token and the arc that leads to it.
ArcGraph = dict[int, dict[int, str]]
# The alternating arcs and words between the two markers of a path.
PathElements = list[str]

_SUBJECT_LABELS = ("nsubj", "nsubjpass")
_COORDINATION_LABELS = ("conj", "appos")
# A word that implies an entity describes the topic of its clause (the subject or a possessor), and
# says little about the other mentions.
_ARCS_FROM_TOPIC = ("<-nsubj>", "<-nsubjpass>", "<-poss>")
_IMPLIES_ARC = "<implies>"


def find_mention_paths(
    sentence: Sentence, *, max_arcs: int
) -> Iterator[tuple[Mention, str, Mention]]:
    """Yield `(earlier, path, later)` for mentions of different entities within `max_arcs` arcs."""
    arcs, negators = _build_arc_graph(sentence.doc), find_negated_tokens(sentence)
    for first, second in combinations(sentence.mentions, 2):
        if first.entity == second.entity or (first.is_implied and second.is_implied):
            continue
        if not (tokens := _find_shortest_path(sentence, first, second, arcs, max_arcs)):
            continue
        elements = _list_elements(tokens, arcs)
        # The implying word stays in the path: "is a pianist" says more about `piano` than "is a".
        if second.is_implied and elements[0] in _ARCS_FROM_TOPIC:
            elements = [*elements, sentence.mentions[second].root.lower_, _IMPLIES_ARC]
        elif first.is_implied and reverse_arc(elements[-1]) in _ARCS_FROM_TOPIC:
            elements = [reverse_arc(_IMPLIES_ARC), sentence.mentions[first].root.lower_, *elements]
        elif first.is_implied or second.is_implied:
            continue
        yield first, _format_path(elements, find_path_negator(tokens, negators)), second


def path_between(text: str, head: tuple[int, int], tail: tuple[int, int], nlp: Language) -> str:
    """Find the shortest dependency path, of any length, from `head` to `tail`.

    Args:
        text: One sentence.
        head: The `(start, end)` character offsets of the head entity, with `end` exclusive.
        tail: The offsets of the tail entity, which may come before the head.
        nlp: A pipeline from `kbtext.align.parser.load_parser`.

    Returns:
        A path such as `[XXX]:<-nsubj>:founded:<dobj>:[YYY]`, where `[XXX]` is the head. If the
        sentence denies the relation, the path ends with the negator: `...:never:<negated>:[YYY]`.

    Raises:
        InvalidArgumentError: If a span is blank or outside `text`, or no path joins the two.
    """
    mentions = [Mention(*head, "head"), Mention(*tail, "tail")]
    for start, end, name, _ in mentions:
        if not (0 <= start < end <= len(text) and text[start:end].strip()):
            raise InvalidArgumentError(
                f"{name}: expected a non-blank span of {text!r}; got {start} to {end}"
            )
    sentence = tokenize_sentence(Document(text, mentions), nlp)
    doc, tokens = nlp(sentence.doc), None
    arcs = _build_arc_graph(doc)
    if len(sentence.mentions) == len(mentions):
        first, second = sentence.mentions
        tokens = _find_shortest_path(sentence, first, second, arcs, len(doc))
    if not tokens:
        endpoints = " and ".join(repr(text[mention.start : mention.end]) for mention in mentions)
        raise InvalidArgumentError(f"found no path between {endpoints} in {text!r}")
    elements = _list_elements(tokens if first.entity == "head" else tokens[::-1], arcs)
    return _format_path(elements, find_path_negator(tokens, find_negated_tokens(sentence)))


def _list_elements(tokens: list[Token], arcs: ArcGraph) -> PathElements:
    hops = ((arcs[source.i][target.i], target.lower_) for source, target in pairwise(tokens))
    return [element for hop in hops for element in hop][:-1]


def _format_path(elements: PathElements, negator: Token | None) -> str:
    suffix = ":" if negator is None else f":{negator.norm_}{NEGATION_ARC}"
    return ":".join([HEAD_MARKER, *elements]) + suffix + TAIL_MARKER


def _find_shortest_path(
    sentence: Sentence, first: Mention, second: Mention, arcs: ArcGraph, max_arcs: int
) -> list[Token] | None:
    """Search breadth-first, from the root token of `first` to any token of `second`."""
    source, target = sentence.mentions[first], sentence.mentions[second]
    if source.end > target.start:
        return None
    frontier: dict[int, list[Token]] = {source.root.i: [source.root]}
    # A path through another mention of either entity would only repeat that mention's path.
    visited = {
        index
        for mention, span in sentence.mentions.items()
        if mention.entity in (first.entity, second.entity)
        for index in range(span.start, span.end)
    }
    for _ in range(max_arcs):
        next_frontier = {}
        for index, tokens in frontier.items():
            for neighbor in arcs[index]:
                if target.start <= neighbor < target.end:
                    return [*tokens, sentence.doc[neighbor]]
                if neighbor not in visited:
                    visited.add(neighbor)
                    next_frontier[neighbor] = [*tokens, sentence.doc[neighbor]]
        frontier = next_frontier
    return None


def _build_arc_graph(doc: Doc) -> ArcGraph:
    arcs: ArcGraph = defaultdict(dict)
    for head, label, dependent in _iterate_dependencies(doc):
        arc = f"<{label}>"
        arcs[head.i].setdefault(dependent.i, arc)
        arcs[dependent.i].setdefault(head.i, reverse_arc(arc))
    return arcs


def _iterate_dependencies(doc: Doc) -> Iterator[tuple[Token, str, Token]]:
    """Yield each `(head, label, dependent)` of the parse, and those propagated to conjuncts.

    In "a writer, poet and actor", the parser attaches each conjunct to the previous one. Each would
    get a different path, and the last a long one, so each also inherits the role of the first.
    """
    for token in doc:
        if token.head != token:
            yield token.head, token.dep_, token
        for conjunct in _iterate_preceding_conjuncts(token):
            yield conjunct, token.dep_, token
            if conjunct.head != conjunct:
                yield conjunct.head, conjunct.dep_, token
        if subject := _find_shared_subject(token):
            is_passive = any(child.dep_ == "auxpass" for child in token.children)
            yield token, "nsubjpass" if is_passive else "nsubj", subject


def _iterate_preceding_conjuncts(token: Token) -> Iterator[Token]:
    """Yield the ancestors of `token` by conjunction or apposition, nearest first."""
    while token.dep_ in _COORDINATION_LABELS and token.head != token:
        token = token.head
        yield token


def _find_shared_subject(verb: Token) -> Token | None:
    """Return "Curie" for the `verb` "died" in "Curie was born in Warsaw and died in France"."""
    subjects = (
        child
        for conjunct in (verb, *_iterate_preceding_conjuncts(verb))
        for child in conjunct.children
        if child.dep_ in _SUBJECT_LABELS
    )
    nearest = next(subjects, None)
    return nearest if nearest is not None and nearest.head != verb else None
