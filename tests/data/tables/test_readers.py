import bz2
import csv
import gzip
import io
import lzma
import random
from compression import zstd
from itertools import batched

import pytest

from kbtext.data.facts import read_triples
from kbtext.data.side_files import read_entity_texts, read_side_file
from kbtext.data.tables.options import ReadOptions
from kbtext.errors import InvalidArgumentError, InvalidDataError

ROWS = [
    ("NA", "knows", "null"),
    ("nan", "lives in", "007"),
    ("7", "knows", "1e3"),
    ('"Weird Al', "lives in", "Zürich"),
    ("Paris, Texas", "knows", "a; b"),
    ('"Heroes"', "knows", '12" single'),
]
HEADER = ("head", "relation", "tail")


def format_tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def format_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.fixture
def write_file(tmp_path):
    def write_file(content, name="facts.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write_file


def read_rows(path):
    return [tuple(row.values()) for row in read_triples(path).to_pylist()]


DIALECTS = {
    "tsv": format_tsv(ROWS),
    "no last line feed": format_tsv(ROWS).rstrip(),
    "bom and crlf": "\ufeff" + format_tsv(ROWS).replace("\n", "\r\n"),
    "carriage returns": format_tsv(ROWS).replace("\n", "\r"),
    "surrounding spaces": format_tsv([f" {field}\xa0 " for field in row] for row in ROWS),
    "empty rows": "\n" + format_tsv(ROWS[:2]) + "\t\t\n\n  \n\t\n" + format_tsv(ROWS[2:]) + "\n",
    "tsv from pandas": format_csv([HEADER, *ROWS], delimiter="\t"),
    "tsv from r": format_csv([HEADER, *ROWS], delimiter="\t", quoting=csv.QUOTE_ALL),
    "commas": format_csv(ROWS),
    "semicolons": format_csv(ROWS, delimiter=";"),
    "space before quote": format_csv(ROWS, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "empty csv rows": ",,\n" + format_csv(ROWS[:2]) + ",,\n,,,,\n" + format_csv(ROWS[2:]),
    "empty last column": format_csv([(*row, "") for row in ROWS]),
    "header": format_tsv([(" Subject", "PREDICATE", "object_id"), *ROWS]),
    "reordered": format_csv([(r, t, h) for h, r, t in [HEADER, *ROWS]]),
    "index column": format_csv([("", *HEADER), *((i, *row) for i, row in enumerate(ROWS))]),
    "pipes": format_csv(ROWS, delimiter="|"),
    "spaces": format_csv([HEADER, *ROWS], delimiter=" ").replace(" knows ", "   knows "),
    "comments": '# A, "b\n#\n' + format_csv(ROWS[:2]) + "# x, y, z\n#note\n" + format_csv(ROWS[2:]),
    "commented header": "# Facts\n# tail\thead\trel\n" + format_tsv((t, h, r) for h, r, t in ROWS),
    "concatenated": "\ufeff" + format_csv(ROWS[:2]) + "\ufeff" + format_csv(ROWS[2:]),
    "title": "My facts\n\n" + format_tsv([HEADER, *ROWS]),
    "padded title": '"Facts,\n2024";;\n;;\n' + format_csv([HEADER, *ROWS], delimiter=";"),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_yields_same_labels(write_file, dialect):
    assert read_rows(write_file(DIALECTS[dialect])) == ROWS


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("block_bytes", [1, 7])
def test_chunk_boundaries_do_not_change_labels(write_file, monkeypatch, dialect, block_bytes):
    content = DIALECTS[dialect].encode()
    start = content.index(b"null") + 4 + 30  # The first block is the sample.
    blocks = [content[:start], *map(bytes, batched(content[start:], block_bytes, strict=False))]
    monkeypatch.setattr("kbtext.data.tables.content.read_blocks", lambda _: iter(blocks))
    assert read_rows(write_file(content)) == ROWS


@pytest.mark.parametrize(
    ("name", "module"), [("F.TSV.GZ", gzip), ("f.xz", lzma), ("f.bz2", bz2), ("f.zst", zstd)]
)
def test_read_triples_decompresses(write_file, name, module):
    assert read_rows(write_file(module.compress(format_tsv(ROWS).encode()), name)) == ROWS


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp1252"])
def test_encoding_and_delimiter_options(write_file, encoding):
    path = write_file(format_csv(ROWS, delimiter="^").encode(encoding))
    table = read_triples(path, ReadOptions(delimiter="^", encoding=encoding))
    assert [tuple(row.values()) for row in table.to_pylist()] == ROWS


@pytest.mark.parametrize(
    "options",
    [{"columns": "a"}, {"columns": "a,a,b"}, {"delimiter": "::"}, {"encoding": "base64"}],
)
def test_read_options_reject_invalid_values(options):
    with pytest.raises(InvalidArgumentError, match=f"{min(options)}: expected"):
        ReadOptions(**options)


def test_comments_are_counted_and_hash_labels_are_data(write_file, caplog):
    path = write_file("# one\n#12,r,#tag\n# two, three, four\n#tag,r,b\n")
    assert read_rows(path) == [("#12", "r", "#tag"), ("#tag", "r", "b")]
    assert "skipped 2 comment lines" in caplog.text


def test_quoted_text_keeps_blank_and_hash_lines_across_chunks(write_file):
    rows = [(f"Q{index}", "Intro\n\n# Heading\n" + "word\n" * 9000 + "end") for index in range(200)]
    assert read_entity_texts(write_file(format_csv([("entity", "text"), *rows]))) == rows


def test_read_triples_rejects_truncated_gzip(write_file):
    with pytest.raises(InvalidDataError, match="cannot be read"):
        read_triples(write_file(gzip.compress(format_tsv(ROWS).encode())[:-20], "facts.tsv.gz"))


def test_toy_labels_are_not_parsed_as_header(write_file):
    assert read_rows(write_file("e1\tr\te2\nh\tr\tt\n")) == [("e1", "r", "e2"), ("h", "r", "t")]
    assert len(read_rows(write_file("node1,edge,node2\nnode2,edge,node3\n"))) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tr\tb\n\n\nc\tr\n", "line 4: expected 3 fields separated by tabs; got 2"),
        ("a\tr\tb\tx\nc\tr\td\n", "line 1: expected 3 fields separated by tabs; got 4"),
        ("a\tr\nb\tr\tc\nc\tr\td\n", "line 1: expected 3 fields"),
        ("a:r:b\n", "line 1: expected 3 fields .* got 'a:r:b'.* --delimiter"),
        ("a r b\nNew York r b\n", "line 1: expected 3 fields"),
        ("a,r,b\n#12,r\nc,r,d\n", "line 2: expected 3 fields"),
        ("\na\nb\n", "line 2: expected 3 fields .* pipes or spaces; got 'a'"),
        ("Title\n\nhead,relation,tail\n,\na,r,b\nc, ,d\n", "line 6: the relation is empty"),
        ('head,relation,tail,note\na,r,b,"x\ny"\nc,r\n', "line 4: expected 4 fields"),
        ('a,r,b\nc,r,"Weird Al\nd,r,e\n', "line 2: a field starts with a quote"),
        ('a,r,b\n"Weird Al" Y,r,c\n', "line 2: a field starts with a quote"),
        ('a,r,b\nc,r,"d\ne,r,f"\n', "line 2: the tail contains a line break"),
        ("a,r,b\nhead,relation,tail\nc,r,d\n", "line 2: this looks like a header, but line 1"),
        ("head,relation,tail\na,r,b\nhead,relation,tail\n", "line 3: .* the header again"),
        ("a,b;r;c,d\n", "commas and semicolons"),
        ("a\tr\tb\nZürich\tr\tb\n".encode("cp1252"), "line 2: expected UTF-8 .* 0xfc.*--encoding"),
        ("a\tr\tb\n".encode("utf-16"), "line 1: expected UTF-8"),
        ("a\tr\tb\n".encode("utf-16-le"), "line 1: expected UTF-8"),
        ("", "got none"),
        ("head,relation,tail", "got none"),
    ],
)
def test_parse_error_reports_file_and_line(write_file, content, message):
    with pytest.raises(InvalidDataError, match=r"facts\.txt.*" + message):
        read_triples(write_file(content))


@pytest.mark.parametrize("invalid_line", [b"a\tr\n", b"a\t\tb\n", b"a\tr\t\xff\n"])
def test_line_numbers_are_correct_across_parser_blocks(write_file, invalid_line):
    path = write_file((b"a" * 1000 + b"\tr\tb\n\n") * 20_000 + invalid_line)
    with pytest.raises(InvalidDataError, match="line 40001:"):
        read_triples(path)


def test_csv_module_output_round_trips(write_file):
    rng = random.Random(0)
    for _ in range(200):
        labels = ["".join(rng.choices("ab,;\"' é", k=4)).strip() or "x" for _ in range(15)]
        rows = list(zip(labels[:5], labels[5:10], labels[10:], strict=True))
        text = format_csv([HEADER, *rows], delimiter=rng.choice(",;"))
        assert read_rows(write_file(text)) == rows, text


def test_read_entity_texts_allows_quotes_commas_and_long_texts(write_file):
    rows = [("Q1", "word, " * 400_000 + "end"), ("Q2", '"Weird Al" sings; "a lot')]
    assert read_entity_texts(write_file(format_tsv(rows))) == rows


def test_read_entity_texts_allows_multi_line_csv_fields(write_file):
    rows = [("Q1", 'One, "two".\nThree.'), ("Q2", "Four.")]
    assert read_entity_texts(write_file(format_csv([("entity", "text"), *rows]))) == rows


def test_read_entity_texts_reports_empty_texts(write_file, caplog):
    assert read_entity_texts(write_file("Q1\t\nQ2\tText\n")) == [("Q2", "Text")]
    assert "skipped 1 of 2 rows" in caplog.text
    with pytest.raises(InvalidDataError, match="got none"):
        read_entity_texts(write_file("Q1\t\n"))


def test_read_side_file_returns_first_two_columns(write_file):
    directory = write_file("P1\tborn in\tplace of birth\n", "relation_names.tsv").parent
    assert read_side_file(directory, "relation_names") == [("P1", "born in")]
    assert read_side_file(directory, "aliases") == []
