import pytest
from spacy.lang.en import English
from spacy.tokens import Doc

from kbtext.align.documents import Mention
from kbtext.align.paths import find_mention_paths, path_between
from kbtext.align.sentences import Sentence
from kbtext.errors import InvalidArgumentError

VOCAB = English().vocab


def find_paths(parse, *, max_arcs=5, implied=(), **mentions):
    """`parse` is "word/label/head's index ..."; a mention is a token's index or (start, end)."""
    words, labels, heads = zip(*(token.split("/") for token in parse.split()), strict=True)
    doc = Doc(VOCAB, words=list(words), deps=list(labels), heads=list(map(int, heads)))
    spans_by_mention = {}
    for entity, position in mentions.items():
        span = (
            doc[slice(*position)] if isinstance(position, tuple) else doc[position : position + 1]
        )
        mention = Mention(span.start_char, span.end_char, entity.rstrip("_"), entity in implied)
        spans_by_mention[mention] = span
    sentence = Sentence(doc.text, doc, dict(sorted(spans_by_mention.items())))
    paths = find_mention_paths(sentence, max_arcs=max_arcs)
    return {f"{head.entity} {path} {tail.entity}" for head, path, tail in paths}


def test_pair_has_one_path_between_root_tokens():
    parse = "Bill/compound/1 Gates/nsubj/2 FOUNDED/ROOT/2 Microsoft/dobj/2"
    assert find_paths(parse, company=3, gates=(0, 2)) == {
        "gates [XXX]:<-nsubj>:founded:<dobj>:[YYY] company"
    }


def test_conjuncts_get_identical_paths():
    parse = "Ann/nsubj/1 was/ROOT/1 writer/attr/1 poet/conj/2 and/cc/3 actor/conj/3"
    assert find_paths(parse, ann=0, writer=2, poet=3, actor=5) == {
        "ann [XXX]:<-nsubj>:was:<attr>:[YYY] writer",
        "ann [XXX]:<-nsubj>:was:<attr>:[YYY] poet",
        "ann [XXX]:<-nsubj>:was:<attr>:[YYY] actor",
        "writer [XXX]:<conj>:[YYY] poet",
        "writer [XXX]:<conj>:[YYY] actor",
        "poet [XXX]:<conj>:[YYY] actor",
    }


def test_conjoined_verbs_share_subject():
    parse = (
        "Ann/nsubjpass/2 was/auxpass/2 born/ROOT/2 in/prep/2 Rome/pobj/3 "
        "and/cc/2 died/conj/2 in/prep/6 Oslo/pobj/7"
    )
    assert find_paths(parse, ann=0, rome=4, oslo=8, max_arcs=3) == {
        "ann [XXX]:<-nsubjpass>:born:<prep>:in:<pobj>:[YYY] rome",
        "ann [XXX]:<-nsubj>:died:<prep>:in:<pobj>:[YYY] oslo",
    }


def test_verb_with_explicit_subject_does_not_inherit_one():
    parse = "Ann/nsubj/1 sang/ROOT/1 and/cc/1 Bob/nsubj/4 left/conj/1 Oslo/dobj/4"
    assert find_paths(parse, ann=0, oslo=5) == {
        "ann [XXX]:<-nsubj>:sang:<conj>:left:<dobj>:[YYY] oslo"
    }


def test_apposition_inherits_role_of_its_noun():
    parse = "Ann/nsubj/1 left/ROOT/1 Lansing/dobj/1 Michigan/appos/2"
    assert find_paths(parse, ann=0, state=3) == {"ann [XXX]:<-nsubj>:left:<dobj>:[YYY] state"}


def test_no_path_joins_or_passes_through_mentions_of_one_entity():
    parse = "Ann/nsubj/4 called/acl/0 Annie/oprd/1 ,/punct/0 left/ROOT/4 Oslo/dobj/4"
    assert find_paths(parse, ann=0, ann_=2, oslo=5) == {"ann [XXX]:<-nsubj>:left:<dobj>:[YYY] oslo"}


@pytest.mark.parametrize(("max_arcs", "expected_count"), [(2, 0), (3, 1)])
def test_max_arcs_limits_path_length(max_arcs, expected_count):
    parse = "Ann/nsubj/1 lives/ROOT/1 in/prep/1 Oslo/pobj/2"
    assert len(find_paths(parse, ann=0, oslo=3, max_arcs=max_arcs)) == expected_count


def test_overlapping_mentions_have_no_path():
    parse = "Leeds/compound/1 University/ROOT/1"
    assert find_paths(parse, city=0, university=(0, 2)) == set()


def test_implied_entity_keeps_its_word_and_pairs_only_with_topic():
    parse = "Ann/nsubj/1 was/ROOT/1 Polish/amod/3 pianist/attr/1"
    assert find_paths(parse, ann=0, poland=2, piano=3, implied=["piano"]) == {
        "ann [XXX]:<-nsubj>:was:<attr>:pianist:<amod>:[YYY] poland",
        "ann [XXX]:<-nsubj>:was:<attr>:pianist:<implies>:[YYY] piano",
    }
    parse = "pianist/nmod/1 born/advcl/3 Ann/nsubj/3 left/ROOT/3"
    assert find_paths(parse, piano=0, ann=2, implied=["piano"]) == {
        "piano [XXX]:<-implies>:pianist:<-nmod>:born:<-advcl>:left:<nsubj>:[YYY] ann"
    }


def test_path_between_starts_at_head(nlp):
    text, gates, company = "Bill Gates (born 1955) founded Microsoft.", (0, 10), (31, 40)
    assert path_between(text, gates, company, nlp) == "[XXX]:<-nsubj>:founded:<dobj>:[YYY]"
    assert path_between(text, company, gates, nlp) == "[XXX]:<-dobj>:founded:<nsubj>:[YYY]"


@pytest.mark.parametrize("tail", [(8, 99), (3, 4), (9, 8), (0, 3), (1, 7)])
def test_path_between_raises_on_invalid_or_overlapping_spans(nlp, tail):
    with pytest.raises(InvalidArgumentError, match="'Ann met Bob'"):
        path_between("Ann met Bob", (0, 3), tail, nlp)
