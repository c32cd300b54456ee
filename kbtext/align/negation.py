"""Find the negation that applies to a dependency path, by rules on the parse."""

from collections.abc import Iterator, Sequence

from spacy.tokens import Token

from kbtext.align.sentences import Sentence

_ADVERBS = frozenset({"not", "n't", "n’t", "never", "nowhere"})
_DETERMINERS = frozenset({"no", "neither"})
# These are heads in the parse, so a path runs through them.
_NEGATIVE_HEADS = frozenset({"without", "none", "nobody", "nothing"})
_NEGATORS = _ADVERBS | _DETERMINERS | _NEGATIVE_HEADS | {"nor"}
# "not only Rome but also Oslo" affirms both.
_CANCELING_WORDS = frozenset({"only", "just", "merely"})
_ARGUMENT_LABELS = ("nsubj", "nsubjpass", "dobj", "attr")
_COMPLEMENT_LABELS = ("ccomp", "xcomp")


def find_negated_tokens(sentence: Sentence) -> dict[Token, Token]:
    """Map each token of `sentence` that is in the scope of a negator to that negator."""
    return {
        token: negator
        for negator in sentence.doc
        if _is_negator(negator, sentence)
        for target in _find_targets(negator)
        for token in _expand_scope(target, negator)
    }


def find_path_negator(path: Sequence[Token], negators: dict[Token, Token]) -> Token | None:
    """Return a negator of the tokens `path`, if any. `negators` is from `find_negated_tokens`."""
    for token in path:
        if (negator := negators.get(token)) is not None and not _is_contrasted(path, negator):
            return negator
    return None


def _is_negator(token: Token, sentence: Sentence) -> bool:
    if token.lower_ not in _NEGATORS:
        return False
    if any(token in span for span in sentence.mentions.values()):
        return False
    doc = sentence.doc
    is_in_title = token.is_title and token.i > 0 and not doc[token.i - 1].is_punct
    return not is_in_title and doc[token.i + 1 : token.i + 2].text.lower() not in _CANCELING_WORDS


def _find_targets(negator: Token) -> Iterator[Token]:
    """Yield the tokens that `negator` applies to directly."""
    head, index = negator.head, negator.i
    if negator.lower_ in _NEGATIVE_HEADS and negator.dep_ != "advmod":
        head = negator
    elif negator.lower_ == "nor" or (head.i < index and negator.nbor(-1).lower_ in (",", "but")):
        # The parser attaches the negator of "Rome, not Oslo" to "Rome".
        yield from (token for token in negator.doc if token.left_edge.i == index + 1)
        return
    yield head
    # "is no longer in Rome" and "has no office in Rome" negate the verb too.
    is_argument = negator.lower_ not in _ADVERBS and head.dep_ in _ARGUMENT_LABELS
    if is_argument or head.lower_ == "longer" or head.dep_ in ("aux", "auxpass"):
        yield head.head


def _expand_scope(token: Token, negator: Token) -> Iterator[Token]:
    """Yield `token`, its alternatives ("not visit A or live in B") and its complement clauses."""
    yield token
    conjunctions = {
        child.lower_ for conjunct in (token, *token.conjuncts) for child in conjunct.rights
    }
    labels = (*_COMPLEMENT_LABELS, "conj") if conjunctions & {"or", "nor"} else _COMPLEMENT_LABELS
    for child in token.rights:
        if child.i > negator.i and child.dep_ in labels:
            yield from _expand_scope(child, negator)


def _is_contrasted(path: Sequence[Token], negator: Token) -> bool:
    """True for the `path` from Ann to Oslo in "Ann was not born in Rome but in Oslo"."""
    return path[0].i < negator.i and any(
        sibling.lower_ == "but" and negator.i < sibling.i < token.i
        for token in path
        if token.dep_ == "conj"
        for sibling in token.head.rights
    )
