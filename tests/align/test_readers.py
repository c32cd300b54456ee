import json

import pytest

from kbtext.align.__main__ import main
from kbtext.align.documents import Mention
from kbtext.align.readers import read_annotated_documents, read_plain_texts
from kbtext.errors import InvalidDataError

NEAR_PATH = "[XXX]:<-nsubj>:is:<prep>:near:<pobj>:[YYY]"


def format_line(text, *spans, key="entities"):
    fields = ("start", "end", "entity", "text")
    return json.dumps({"text": text, key: [dict(zip(fields, s, strict=False)) for s in spans]})


@pytest.fixture
def read_lines(tmp_path):
    def read_lines(*lines):
        (tmp_path / "spans.jsonl").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
        return read_annotated_documents(tmp_path / "spans.jsonl", ["a", "7"])

    return read_lines


def test_directory_is_aligned_with_file_name_as_subject(nlp, tmp_path):
    (tmp_path / "docs/deep").mkdir(parents=True)
    (tmp_path / "docs/notes.txt").write_text("It is near Peru. Chile is\nnear Peru.")
    (tmp_path / "docs/deep/United_States.md").write_text("# Mexico\nIt is near Canada.")
    main(["--documents", str(tmp_path / "docs"), "--out", str(tmp_path / "text.tsv")])
    assert (tmp_path / "text.tsv").read_text().splitlines() == [
        f"Chile\t{NEAR_PATH}\tPeru\t1",
        f"United States\t{NEAR_PATH}\tCanada\t1",
    ]


def test_read_plain_texts_reflows_paragraphs(tmp_path, caplog):
    text = "Ann left\r\nthe city\r\n \r\nList:\r\n- x\r\n2. y"
    (tmp_path / "a.TXT").write_bytes(text.encode("utf-8-sig"))
    (tmp_path / ".hidden.txt").write_text("no")
    (tmp_path / "b.pdf").write_text("no")
    assert read_plain_texts(tmp_path) == [("a", "Ann left the city\n\nList:\n\nx\n\ny")]
    assert "b.pdf" in caplog.text


def test_read_plain_texts_raises_on_missing_or_undecodable_text(tmp_path):
    with pytest.raises(InvalidDataError, match="found none"):
        read_plain_texts(tmp_path)
    (tmp_path / "a.txt").write_bytes("one\nZürich".encode("latin-1"))
    with pytest.raises(InvalidDataError, match=r"a\.txt, line 2: expected UTF-8"):
        read_plain_texts(tmp_path)


def test_spans_input_aligns_only_annotated_mentions(nlp, tmp_path):
    spans = format_line("😀 in Spain. That land is near ours.", (12, 21, "Chile"), (30, 34, "Peru"))
    (tmp_path / "spans.jsonl").write_text(spans)
    main(["--spans", str(tmp_path / "spans.jsonl"), "--out", str(tmp_path / "text.tsv")])
    assert (tmp_path / "text.tsv").read_text() == f"Chile\t{NEAR_PATH}\tPeru\t1\n"


def test_spans_of_unknown_entities_are_skipped_with_one_warning(read_lines, caplog):
    first, second = read_lines(
        format_line("x y", (0, 1, 7), (2, 3, "b")), "", format_line("z", key="spans")
    )
    assert first == ("x y", [Mention(0, 1, "7")])
    assert second == ("z", [])
    (warning,) = caplog.messages
    assert "1 of 2 spans" in warning
    with pytest.raises(InvalidDataError, match=r"every span .* such as 'b'"):
        read_lines(format_line("x", (0, 1, "b")))


@pytest.mark.parametrize(
    ("invalid_line", "message"),
    [
        ('{"text": "x"', "Invalid JSON"),
        ('{"text": "x"}', "entities: Field required"),
        (format_line("x", (0, 1)), "entities.0.entity: Field required"),
        (format_line("x", (0, 2, "a")), "within the text's 1 characters"),
        (format_line("é Ann met", (3, 6, "a", "Ann")), "expected 'Ann' from 3 to 6, found 'nn '"),
    ],
)
def test_invalid_line_error_includes_line_number(read_lines, invalid_line, message):
    with pytest.raises(InvalidDataError, match=rf"spans\.jsonl, line 3: .*{message}"):
        read_lines(format_line("x", (0, 1, "a")), "", invalid_line)
