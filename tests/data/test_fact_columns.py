import logging
import random
import re
import unicodedata

import pytest

from kbtext.data.datasets import load_dataset, read_dataset
from kbtext.data.facts import read_triples
from kbtext.data.label_index import LabelIndex
from kbtext.data.normal_forms import respell_labels
from kbtext.data.splitting import SplitOptions
from kbtext.data.tables.options import ReadOptions
from kbtext.errors import InvalidDataError

HEADER = "head", "relation", "tail"
HEADERS = [
    HEADER,
    ("subject", "predicate", "object"),
    ("s", "p", "o"),
    ("source", "metaedge", "target"),
    ("source_id", "relation_type", "target_id"),
    ("from", "label", "to"),
    ("src", "rel", "dst"),
    (":START_ID(Person)", ":TYPE", ":END_ID(Work)"),
    ("node1", "label", "node2"),
    ("x_id", "relation", "y_id"),
]
EXTRA_HEADINGS = ["", "id", "year", "note", "score", "edge_id", "source", "type", "relation"]
EXTRA_HEADINGS += ["source_type", "head_name", "object_label", "start", "display_relation"]


def read_rows(path, **options):
    table = read_triples(path, ReadOptions(**options)).select(HEADER)
    return [tuple(row.values()) for row in table.to_pylist()]


def split_label(label):
    return re.fullmatch(r"(\D+)(\d+)", label).groups()


@pytest.mark.parametrize("seed", range(300))
def test_any_header_yields_the_facts_or_an_error_that_names_the_flag(facts, write_rows, seed):
    rng = random.Random(seed)
    header = rng.choice(HEADERS)
    # A heading that is at least as specific as the real one would rightly be preferred.
    excluded = {*header, "relation"} if header not in HEADERS[1:3] else {*header}
    excluded |= {"type"} if header == HEADERS[4] else set()
    extras = rng.sample([x for x in EXTRA_HEADINGS if x not in excluded], rng.randrange(5))
    restyle = rng.choice([str, str.upper, str.title, " {} ".format])
    rows = [[restyle(x) for x in (*header, *extras)]]
    rows += [[*fact, *(f"extra{rng.randrange(5)}" for _ in extras)] for fact in facts]
    order = rng.sample(range(len(rows[0])), len(rows[0]))
    path = write_rows("facts.txt", [[row[i] for i in order] for row in rows], rng.choice("\t,;|"))
    try:
        assert read_rows(path) == facts
    except InvalidDataError as error:
        assert "could both be" in str(error)
        assert "--columns" in str(error)
    assert read_rows(path, columns=",".join(header)) == facts
    assert read_rows(path, columns=",".join(str(order.index(i) + 1) for i in range(3))) == facts


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (("source", "type", "target", "label"), "'type' and 'label' could both be the relation"),
        (("head", "relation", "tail", "Tail"), "'tail' and 'Tail' could both be the tail"),
        (("source", "verb", "target", "year"), "got the columns 'source', 'verb', .*--columns"),
        (("who", "did", "what", "when"), "first three columns; got 4 fields.*'who'.*--columns"),
    ],
)
def test_ambiguous_header_is_an_error(facts, write_rows, header, message):
    path = write_rows("facts.tsv", [header, *((*fact, 1999) for fact in facts)])
    with pytest.raises(InvalidDataError, match=message):
        read_triples(path)


@pytest.mark.parametrize(("order", "flag"), [((0, 2, 1), "1,3,2"), ((1, 0, 2), "2,1,3")])
def test_implausible_order_is_an_error_that_gives_the_flag(facts, write_rows, order, flag):
    path = write_rows("facts.tsv", [[fact[i] for i in order] for fact in facts])
    with pytest.raises(InvalidDataError, match=f"--columns {flag}"):
        read_triples(path)
    assert read_rows(path, columns=flag) == facts
    assert len(read_rows(path, columns="1,2,3")) == len(facts)


def test_leading_row_numbers_are_an_error(facts, write_rows):
    with pytest.raises(InvalidDataError, match="--columns"):
        read_triples(write_rows("facts.tsv", [(index, *fact) for index, fact in enumerate(facts)]))


def test_selected_and_unused_columns_are_logged(facts, write_rows, caplog):
    caplog.set_level(logging.INFO)
    assert read_rows(write_rows("facts.tsv", [(*fact, "1999-12-31") for fact in facts])) == facts
    assert "column 4 is unused" in caplog.text
    assert f"head=1, relation=2, tail=3; its first row is {facts[0]}" in caplog.text


def test_columns_are_logged_once_for_splits_that_agree(facts, write_rows, caplog):
    caplog.set_level(logging.INFO)
    write_rows("kb/train.tsv", facts[:100])
    write_rows("kb/valid.tsv", facts[100:110])
    load_dataset(write_rows("kb/test.tsv", [HEADER, *facts[110:]]).parent)
    assert re.findall(r"(\w+)\.tsv has the columns", caplog.text) == ["train", "test"]


@pytest.mark.parametrize("header", [[], [("# edges",)], [("Source", "Target")]])
@pytest.mark.parametrize("delimiter", "\t, ")
def test_two_columns_have_one_relation(facts, write_rows, header, delimiter):
    path = write_rows("edges.txt", header + [(head, tail) for head, _, tail in facts], delimiter)
    assert read_rows(path) == [(head, "related_to", tail) for head, _, tail in facts]


@pytest.mark.parametrize(
    ("heading", "true", "false"), [("negated", "", "True"), ("label", 1, -1), (None, "+1", -1)]
)
def test_false_rows_become_negatives(facts, write_rows, list_facts, heading, true, false):
    negatives = [(tail, relation, head) for head, relation, tail in facts[:20]]
    rows = [(*x, true) for x in facts] + [(*x, false) for x in (*negatives, facts[0])]
    path = write_rows("facts.tsv", [(*HEADER, heading), *rows] if heading else rows)
    dataset = read_dataset(path, ReadOptions(), SplitOptions(), seed=0)
    graph, ids = dataset.graph, dataset.encode_negatives(dataset.graph)
    assert list_facts(graph) == sorted(facts)
    assert {split: len(ids[split]) for split in ids} == {"train": 16, "valid": 2, "test": 2}
    assert sorted(x for split in ids for x in list_facts(graph, ids[split])) == sorted(negatives)
    assert len(list_facts(load_dataset(path, options=ReadOptions(annotations=False)))) == 140


@pytest.mark.parametrize(
    ("heading", "value"),
    [("weight", x) for x in ("", "-1", "nan", "1e99", "1,234")]
    + [("negated", "2"), ("label", "2")],
)
def test_invalid_annotation_reports_its_line(write_rows, heading, value):
    path = write_rows("facts.tsv", [(*HEADER, heading), (*"arb", 1), (*"crd", value)])
    with pytest.raises(InvalidDataError, match=f"line 3: expected .* got '{value}'"):
        read_triples(path)


def test_weight_may_have_a_decimal_comma(write_rows):
    path = write_rows("facts.csv", [(*HEADER, "Weight"), (*"arb", "0,125"), (*"crd", "2e1")], ";")
    assert read_triples(path)["weight"].to_pylist() == [0.125, 20]


def test_split_column_assigns_the_splits(facts, write_rows, list_facts):
    names = ["train", "train", "dev", "Test"] * 30
    rows = [(*fact, name) for fact, name in zip(facts, names, strict=True)]
    graph = load_dataset(write_rows("facts.tsv", [(*HEADER, "split"), *rows]))
    assert list_facts(graph, graph.valid) == sorted(facts[2::4])
    assert list_facts(graph, graph.test) == sorted(facts[3::4])


def test_types_and_names_are_read_beside_ids(facts, write_rows, list_facts):
    header = "head_type", "head_name", "head_id", "relation", "tail_type", "tail_id", "tail_name"
    rows = [
        (split_label(h)[0], h.upper(), h, r, split_label(t)[0], t, t.upper()) for h, r, t in facts
    ]
    graph = load_dataset(write_rows("facts.tsv", [header, *rows]))
    assert list_facts(graph) == sorted(facts)
    assert graph.entity_names == {label: label.upper() for label in graph.entities}
    assert graph.entity_types == {label: [split_label(label)[0]] for label in graph.entities}


def test_numbers_that_types_share_are_distinct_entities(facts, write_rows, list_facts):
    header = "head_type", "head", "relation", "tail_type", "tail"
    rows = [(*split_label(h), r, *split_label(t)) for h, r, t in facts]
    graph = load_dataset(write_rows("facts.tsv", [header, *rows]))
    assert list_facts(graph) == sorted((f"{a}:{b}", r, f"{c}:{d}") for a, b, r, c, d in rows)
    assert graph.entity_types["book:3"] == ["book"]


def test_normal_forms_are_one_label(facts, write_rows):
    composed, decomposed = "Jos\xe9", unicodedata.normalize("NFD", "Jos\xe9")
    write_rows("names.tsv", [(composed, "Joe")])
    graph = load_dataset(write_rows("facts.tsv", [*facts, (decomposed, "wrote", "book1")]))
    assert graph.entity_names == {decomposed: "Joe"}
    assert graph.entities[LabelIndex(graph).get_id("head", composed)] == decomposed
    assert respell_labels([(composed, "Jo")], graph.entities) == [(decomposed, "Jo")]
    graph = load_dataset([*facts, (decomposed, "wrote", "book1"), ("book1", "cites", composed)])
    assert [label for label in graph.entities if label.startswith("Jos")] == [composed]


def test_typographic_variants_get_a_warning(facts, caplog):
    load_dataset([*facts, ("author1", "set\xa0in", "city1")])
    assert r"'set in' and 'set\xa0in'" in caplog.text
