"""Reading RDF with Oxigraph, which fetches neither external entities nor remote contexts."""

import io
import logging
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtext.data.tables.content import read_chunks
from kbtext.data.tables.grid import Grid
from kbtext.data.tables.limits import check_size
from kbtext.data.tables.streams import Source
from kbtext.data.tables.table import Table
from kbtext.errors import InvalidDataError

log = logging.getLogger(__name__)

RDF_FORMATS = {
    **{".nt": "N_TRIPLES", ".nq": "N_QUADS", ".ttl": "TURTLE", ".trig": "TRIG", ".n3": "N3"},
    **{".rdf": "RDF_XML", ".owl": "RDF_XML", ".jsonld": "JSON_LD"},
}
"""The name of Oxigraph's format, by file extension."""

_BATCH_BYTES = 2**22
_STATEMENT = r"^(?P<s><[^>]*>|\S+) (?P<p><[^>]*>|\S+) (?P<o>.+) \.$"
_GENERATED_NODE = re.compile(rb"(?m)(?:^|(?<=[>(] ))_:[a-f][0-9a-f]{24,31}(?= )")
# A nested or long entity can make a small file expand to gigabytes inside the parser.
_UNSAFE_ENTITY = re.compile(rb"""<!ENTITY(?!\s+[\w.:-]+\s+(["'])[^&"']{0,256}\1\s*>)""")


def read_rdf(path: Source, suffix: str, encoding: str | None) -> Grid:
    """Read the statements of `path`, in the format of the extension `suffix`.

    IRIs lose their angle brackets. A literal has its canonical N-Triples form, with quotes.
    """
    import pyoxigraph

    format_name = RDF_FORMATS[suffix]
    if suffix == ".owl" and not re.match(
        rb"\s*<[?!\w]", next(read_chunks(path, encoding), (0, b""))[1]
    ):
        format_name = "TURTLE"
    rdf_format = getattr(pyoxigraph.RdfFormat, format_name)
    reader: Any = _ChunkReader(path, encoding, is_xml=format_name == "RDF_XML")
    writer: Any = _StatementWriter(path, reader, has_anonymous_nodes=suffix not in (".nt", ".nq"))
    try:
        # Real dumps have relative and invalid IRIs, which are still usable labels.
        statements: Iterable[Any] = pyoxigraph.parse(reader, rdf_format, lenient=True)
        if format_name in ("N_QUADS", "TRIG", "N3", "JSON_LD"):
            log.info("%s: graph names are unused", path)
            statements = (quad.triple for quad in statements)
        pyoxigraph.serialize(statements, writer, pyoxigraph.RdfFormat.N_TRIPLES)
    except SyntaxError as error:
        location = f"{path}, line {error.lineno}" if error.lineno else path
        raise InvalidDataError(f"{location}: expected {rdf_format.name}: {error.msg}") from None
    except MemoryError as error:  # Oxigraph's limit on the length of a term.
        raise InvalidDataError(f"{path} cannot be read: {error}") from None
    writer.parse_lines()
    fields = [pa.chunked_array(chunks, pa.string()) for chunks in writer.columns]
    table = Table(path, fields, np.arange(len(fields[0])) + 1, "statement")
    return Grid(table, ["subject", "predicate", "object"], is_text=True, may_span_lines=False)


class _ChunkReader(io.RawIOBase):
    """The decoded content of a file, as the parser's input."""

    def __init__(self, path: Source, encoding: str | None, *, is_xml: bool) -> None:
        self._path, self._is_xml, self._buffer = path, is_xml, io.BytesIO()
        self._chunks: Iterator[tuple[int, bytes]] = read_chunks(path, encoding)
        self.byte_count = 0

    def read(self, size: int = -1) -> bytes:
        if content := self._buffer.read(size):
            return content
        first_line, chunk = next(self._chunks, (0, b""))
        if self._is_xml and (match := _UNSAFE_ENTITY.search(chunk)):
            raise InvalidDataError(
                f"{self._path}, line {first_line + chunk.count(b'\n', 0, match.start())}: an XML "
                "entity must be plain text of at most 256 bytes, not nested or external"
            )
        self._buffer, self.byte_count = io.BytesIO(chunk), self.byte_count + len(chunk)
        return self._buffer.read(size)


class _StatementWriter(io.RawIOBase):
    """Splits canonical N-Triples into `columns`, which is faster than converting each term."""

    def __init__(self, path: Source, reader: _ChunkReader, *, has_anonymous_nodes: bool) -> None:
        self.columns: list[list[pa.Array]] = [[], [], []]
        self._path, self._reader, self._has_anonymous_nodes = path, reader, has_anonymous_nodes
        self._pending, self._byte_count = bytearray(), 0
        self._node_numbers: dict[bytes, int] = {}

    def write(self, content: Any) -> int:
        self._byte_count += len(content)
        check_size(self._path, self._byte_count, self._reader.byte_count)
        self._pending += content
        if len(self._pending) > _BATCH_BYTES and b"\n" in content:
            self.parse_lines()
        return len(content)

    def parse_lines(self) -> None:
        """Move the complete lines that have been written to `columns`."""
        lines, _, self._pending = self._pending.rpartition(b"\n")
        if not lines:
            return
        content = bytes(lines)
        if self._has_anonymous_nodes and b"_:" in content:
            content = _GENERATED_NODE.sub(self._rename_node, content)
        statements = pc.split_pattern(pa.array([content], pa.string()), "\n").flatten()
        terms = pc.extract_regex(statements, _STATEMENT)
        if terms.null_count:
            statement = statements.filter(terms.is_null())[0].as_py()
            raise InvalidDataError(f"{self._path}: expected valid IRIs; got {statement[:200]!r}")
        for chunks, values in zip(self.columns, terms.flatten(), strict=True):
            iris = pc.utf8_slice_codeunits(values, 1, -1)
            chunks.append(pc.if_else(pc.starts_with(values, "<"), iris, values))

    def _rename_node(self, match: re.Match[bytes]) -> bytes:
        """The parser names an anonymous node at random, which would make the split random too."""
        number = self._node_numbers.setdefault(match[0], len(self._node_numbers) + 1)
        return b"_:%b-%d" % (re.split(r"\W", self._path.name)[0].encode(), number)
