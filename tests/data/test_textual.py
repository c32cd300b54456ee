import gzip
import random
from collections import Counter

import numpy as np
import pytest

from kbtext.data.graph import Graph
from kbtext.data.textual import open_tsv_writer, read_textual_triples
from kbtext.errors import InvalidDataError

ENTITIES = ["NA", "007", "7", '"Weird Al', "Zürich", "unmentioned"]
GRAPH = Graph(ENTITIES, ["r"], *[np.array([[0, 0, 1]], np.int32)] * 3)
PATHS = [
    "[XXX]:<-nsubj>:founded:<dobj>:[YYY]",
    "[XXX]:<nmod:poss>:[YYY]",
    '[XXX]:<appos>:10:30:<punct>:":<dep>:[YYY]',
]


@pytest.fixture
def read_lines(tmp_path):
    def read_lines(*lines):
        text = "".join("\t".join(map(str, line)) + "\r\n" for line in lines)
        (tmp_path / "text.tsv").write_bytes(text.encode())
        return read_textual_triples(tmp_path / "text.tsv", GRAPH)

    return read_lines


def write_counts(path, counts):
    with open_tsv_writer(path) as write_row:
        for triple, count in counts.items():
            write_row((*triple, str(count)))


def decode_triples(text):
    rows = zip(text.heads, text.path_ids, text.tails, text.counts, strict=True)
    return sorted(((ENTITIES[h], text.paths[p].as_py(), ENTITIES[t]), n) for h, p, t, n in rows)


def create_random_lines(count):
    choose = random.Random(0).choice
    entities = ENTITIES[:-1]
    return [
        (choose(entities), choose(PATHS), choose(entities), choose(range(1, 9)))
        for _ in range(count)
    ]


def test_read_textual_triples_sums_duplicates(read_lines):
    lines, totals = create_random_lines(200), Counter()
    for *triple, count in lines:
        totals[tuple(triple)] += count
    text = read_lines(*lines)
    assert decode_triples(text) == sorted(totals.items())
    assert sorted(text.paths.to_pylist()) == sorted(PATHS)
    assert all(a.dtype == np.int32 for a in (text.heads, text.tails, text.path_ids, text.counts))


def test_has_mention_ignores_direction(read_lines):
    lines = create_random_lines(6)
    mentioned_pairs = [{head, tail} for head, _, tail, _ in lines]
    triples = np.array([(h, 0, t) for h in range(6) for t in range(6)], np.int32)
    expected = [{ENTITIES[h], ENTITIES[t]} in mentioned_pairs for h, _, t in triples]
    assert read_lines(*lines).has_mention(triples).tolist() == expected


@pytest.mark.parametrize("entity_count", [1, 3, 6])
def test_select_entities_below_matches_filter(read_lines, entity_count):
    text = read_lines(*create_random_lines(12))
    labels = set(ENTITIES[:entity_count])
    expected = [
        (triple, n) for triple, n in decode_triples(text) if {triple[0], triple[2]} <= labels
    ]
    selected = text.select_entities_below(entity_count)
    assert decode_triples(selected) == expected
    assert set(selected.paths.to_pylist()) == {path for (_, path, _), _ in expected}


def test_unknown_entities_are_skipped_with_one_warning(read_lines, caplog):
    text = read_lines(("7", PATHS[0], "NA", 2), ("7", PATHS[1], "x", 1), ("y", PATHS[2], "7", 1))
    assert decode_triples(text) == [(("7", PATHS[0], "NA"), 2)]
    assert len(text.paths) == 1
    (warning,) = (record.message for record in caplog.records if record.levelname == "WARNING")
    assert "2 of 3 lines" in warning
    assert "'x' on line 2" in warning


def test_read_textual_triples_raises_if_every_line_has_unknown_entity(read_lines):
    with pytest.raises(InvalidDataError, match="every line names an entity that is not in"):
        read_lines(("x", PATHS[0], "y", 1))


@pytest.mark.parametrize(
    "path", ["founded", "[XXX]:[YYY]", "[XXX]:founded:<dobj>:[YYY]", "[YYY]:<poss>:[XXX]"]
)
def test_malformed_path_error_reports_line(read_lines, path):
    with pytest.raises(InvalidDataError, match=r"text\.tsv, line 3: expected a path"):
        read_lines(("7", PATHS[0], "NA", 1), (), ("7", path, "NA", 1))


@pytest.mark.parametrize("count", ["0", "-1", "1.5", "1,200", "many", "99999999999"])
def test_malformed_count_error_reports_line(read_lines, count):
    with pytest.raises(InvalidDataError, match=f"line 2: expected a count .* got '{count}'"):
        read_lines(("7", PATHS[0], "NA", 1), ("7", PATHS[0], "NA", count))


@pytest.mark.parametrize("suffix", [".tsv", ".tsv.gz"])
def test_tsv_writer_is_deterministic_and_round_trips(tmp_path, suffix):
    counts = {line[:3]: line[3] for line in create_random_lines(30)}
    first, second = tmp_path / f"first{suffix}", tmp_path / f"second{suffix}"
    write_counts(first, counts)
    write_counts(second, counts)
    assert first.read_bytes() == second.read_bytes()
    assert decode_triples(read_textual_triples(first, GRAPH)) == sorted(counts.items())


def test_tsv_writer_omits_gzip_timestamp(tmp_path):
    write_counts(tmp_path / "text.gz", {("a", PATHS[1], "b"): 3})
    content = (tmp_path / "text.gz").read_bytes()
    assert content[4:8] == bytes(4)
    assert gzip.decompress(content) == b"a\t[XXX]:<nmod:poss>:[YYY]\tb\t3\n"


def test_tsv_writer_rejects_tab_in_field(tmp_path):
    with pytest.raises(InvalidDataError, match="tab or line break"):
        write_counts(tmp_path / "text.tsv", {("a\tb", PATHS[0], "c"): 1})
    assert not list(tmp_path.iterdir())
