import gzip
import re
from collections import Counter

import pytest

from kbtext.align.clueweb.facc1 import Annotation, read_annotations
from kbtext.align.clueweb.pages import MAX_PAGE_BYTES, read_pages
from kbtext.align.counters import CounterName, Counters
from kbtext.data.datasets import load_dataset
from kbtext.data.side_files import read_entity_texts
from kbtext.errors import InvalidDataError
from tools.benchmark.synthetic_corpus import (
    ExpectedMention,
    build_sentence_pool,
    remove_whitespace,
    write_synthetic_corpus,
)

HTTP = "HTTP/1.1 200 OK\r\nServer: Zoë\r\n\r\n"


def build_record(page, content):
    header = f"WARC/1.0\r\nWARC-TREC-ID: {page}\r\nContent-Length: {len(content)}\r\n\r\n"
    return gzip.compress(header.encode() + content + b"\r\n\r\n", compresslevel=1)


def create_annotation(source, markup, text=None, *, encoding="UTF-8", shift=0):
    start = source.encode().index(markup.encode()) + shift
    return Annotation(encoding, text or markup, start, start + len(markup.encode()), markup)


def get_mention_texts(document):
    return [document.text[mention.start : mention.end] for mention in document.mentions]


@pytest.fixture
def read_warc(tmp_path):
    def read_warc(warc, **pages):
        (tmp_path / "a.warc.gz").write_bytes(warc)
        counters = Counters()
        return list(read_pages(tmp_path / "a.warc.gz", pages, counters)), +counters

    return read_warc


@pytest.mark.parametrize("encoding", ["UTF-8", "ISO-8859-1", "windows-1252", "GB18030", "UTF-16LE"])
def test_mention_offsets_survive_html_conversion(read_warc, encoding):
    page = f"{HTTP}<p>Déjà vu: <i>Bill\n</i> Gates left Z&uuml;rich for New York City.<li>Next"
    mentions = [("Bill\n</i> Gates", "bill gates"), ("Z&uuml;rich", "Zürich")]
    mentions += [("New York City", None), ("York", None)]
    annotations = [create_annotation(page, *mention, encoding=encoding) for mention in mentions]
    (document,), skipped = read_warc(build_record("p", page.encode(encoding)), p=annotations)
    assert document.text == "Déjà vu: Bill Gates left Zürich for New York City.\n\nNext"
    assert get_mention_texts(document) == ["Bill Gates", "Zürich", "New York City", "York"]
    assert not skipped


def test_each_skipped_annotation_is_counted_by_cause(read_warc):
    page = f'{HTTP}<script>Ann</script><style>Bob</style><img alt="Cy">Dee met Eve'
    annotations = [create_annotation(page, name) for name in ("Ann", "Bob", "Cy", "Eve")]
    annotations += [create_annotation(page, "Dee", shift=shift) for shift in (1, -99, 99)]
    (document,), skipped = read_warc(
        build_record("ebcdic", page.encode()) + build_record("p", page.encode()),
        ebcdic=[create_annotation(page, "Eve", encoding="IBM424_rtl")],
        absent=annotations[:2],
        p=annotations,
    )
    assert document.text == "Dee met Eve"
    assert get_mention_texts(document) == ["Eve"]
    assert skipped == {
        CounterName.NOT_IN_TEXT: 3,
        CounterName.OFFSET_MISMATCH: 3,
        CounterName.UNKNOWN_ENCODING: 1,
        CounterName.PAGE_NOT_FOUND: 2,
    }


def test_reading_resumes_after_corrupt_record(read_warc):
    pages = {name: f"{HTTP}{'Padding. ' * 50}{name}" for name in ("Ann", "Bob", "Cy", "Dee")}
    ann, bob, cy, dee = (build_record(name, page.encode()) for name, page in pages.items())
    documents, skipped = read_warc(
        ann + bob[:10] + b"\xff" * 30 + bob[40:] + cy + dee,
        **{name: [create_annotation(page, name)] for name, page in pages.items()},
    )
    assert [get_mention_texts(document) for document in documents] == [["Ann"], ["Cy"], ["Dee"]]
    assert skipped == {CounterName.PAGE_NOT_FOUND: 1}


@pytest.mark.parametrize("excess", [16, 150])
@pytest.mark.parametrize("compression", ["none", "per record", "per file"])
def test_every_page_is_read_despite_excessive_content_length(read_warc, compression, excess):
    pages = {name: f"{HTTP}<p>Hello {name}" for name in ("Ann", "Bob", "Cy", "Dee", "Eve")}
    records = [
        f"WARC/0.18\nWARC-Type: response\nWARC-TREC-ID: {name}\n"
        f"Content-Length: {len(page.encode()) + excess}\n\n{page}\n\n".encode()
        for name, page in pages.items()
    ]
    warc = b"".join(map(gzip.compress, records) if compression == "per record" else records)
    documents, skipped = read_warc(
        gzip.compress(warc) if compression == "per file" else warc,
        **{name: [create_annotation(page, name)] for name, page in pages.items()},
    )
    assert sorted(document.text for document in documents) == [f"Hello {name}" for name in pages]
    assert not skipped


def test_mentions_in_form_controls_and_captions_are_separate_blocks(read_warc):
    page = (
        f"{HTTP}Go<select><option value=1>Ann<optgroup label=x><OPTION>Bob</option></select>"
        "<button>Cy</button><label>Dee</label><figure><figcaption>Eve</figcaption></figure>"
    )
    names = ["Ann", "Bob", "Cy", "Dee", "Eve"]
    annotations = [create_annotation(page, name) for name in names]
    (document,), _ = read_warc(build_record("p", page.encode()), p=annotations)
    assert document.text.split("\n\n") == ["Go", *names]
    assert get_mention_texts(document) == names


def test_truncated_gzip_error_names_file(read_warc):
    first, last = build_record("p", HTTP.encode()), build_record("q", HTTP.encode())
    for length in range(2, len(last)):  # One byte is not yet gzip's signature.
        with pytest.raises(InvalidDataError, match=r"a\.warc\.gz is corrupt or truncated"):
            read_warc(first + last[:length])


@pytest.mark.parametrize("content", [b"", gzip.compress(b"", mtime=0), b"<h1>Not found</h1>\n"])
def test_file_without_records_is_rejected(read_warc, content):
    with pytest.raises(InvalidDataError, match=r"a\.warc\.gz: expected WARC records, found none"):
        read_warc(content)


def test_oversized_page_is_truncated(read_warc):
    page = f"{HTTP}{'<div>' * 9999}Ann<p>{'x' * MAX_PAGE_BYTES} Bob"
    annotations = [create_annotation(page, "Ann"), create_annotation(page, "Bob")]
    (document,), skipped = read_warc(build_record("p", page.encode()), p=annotations)
    assert get_mention_texts(document) == ["Ann"]
    assert skipped == {CounterName.OFFSET_MISMATCH: 1}


@pytest.mark.parametrize(
    ("name", "page_count"),
    [("cw09_ja0016-50_quirk.warc.gz", 29), ("cw12_0000tw-49_4records.warc", 4)],
)
def test_every_page_of_real_warc_is_read(data_directory, name, page_count):
    warc, counters = data_directory / "clueweb" / name, Counters()
    content = gzip.decompress(warc.read_bytes()) if name.endswith(".gz") else warc.read_bytes()
    ids = re.findall(r"WARC-TREC-ID: (\S+)", content.decode("latin-1"))
    status = [Annotation("UTF-8", "HTTP", 0, 4, "/m/0")]
    assert len(list(read_pages(warc, dict.fromkeys(ids, status), counters))) == page_count
    assert +counters == {CounterName.NOT_IN_TEXT: page_count}


def test_real_annotations_are_read(data_directory):
    file, counters = data_directory / "clueweb" / "facc1_cw09_en0000-00.sample.anns.tsv", Counters()
    rows = [line.split("\t") for line in file.read_text(encoding="utf-8").splitlines()]
    pages = read_annotations(file, {"/m/09c7w0"}, 0.9, counters)
    expected = [(r[0], int(r[3])) for r in rows if r[7] == "/m/09c7w0" and float(r[5]) >= 0.9]
    assert sorted((page, a.start) for page in pages for a in pages[page]) == sorted(expected) != []
    assert (counters[CounterName.ANNOTATIONS], counters[CounterName.MALFORMED_LINES]) == (665, 0)


def test_synthetic_corpus_yields_only_expected_mentions(data_directory, tmp_path):
    graph = load_dataset("CoDEx-S")
    extracts = read_entity_texts(data_directory / "CoDEx-S" / "extracts.tsv.gz")[::5]
    pool = build_sentence_pool(graph, extracts)
    expected = Counter(write_synthetic_corpus(pool, tmp_path, file_count=1, pages_per_file=300))

    pages = read_annotations(tmp_path / "0000wb-00.anns.tsv", set(graph.entities), 0.5, Counters())
    documents = read_pages(tmp_path / "0000wb-00.warc.gz", pages, Counters())
    actual = Counter(
        ExpectedMention(
            page,
            remove_whitespace(text[:start].split("\n\n")[-1]),
            remove_whitespace(text[start:end]),
            entity,
        )
        for page, (text, mentions) in zip(pages, documents, strict=True)
        for start, end, entity, _ in mentions
    )
    assert not actual - expected
    assert actual.total() >= 0.995 * expected.total() > 10_000
