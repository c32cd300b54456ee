"""Writes OpenDocument spreadsheets as LibreOffice does, with repeat counts."""

import zipfile
from xml.sax.saxutils import escape

_NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "table", "text", "manifest")
)


def format_row(values, *, repeat_count=1, first_column=0):
    """Format a row with `values` from `first_column` on, padded to 1,024 columns."""

    def format_empty_cells(count):
        return f'<table:table-cell table:number-columns-repeated="{count}"/>' if count else ""

    def format_cell(value):
        attributes = 'office:value-type="string"'
        if isinstance(value, int):
            attributes = f'office:value-type="float" office:value="{value}"'
        text = f"<text:p>{escape(str(value))}</text:p>"
        return f"<table:table-cell {attributes}>{text}</table:table-cell>"

    cells = format_empty_cells(first_column) + "".join(map(format_cell, values))
    cells += format_empty_cells(1024 - first_column - len(values))
    return f'<table:table-row table:number-rows-repeated="{repeat_count}">{cells}</table:table-row>'


def write_ods(path, rows):
    sheet = f'<table:table table:name="Facts">{"".join(rows)}</table:table>'
    body = f"<office:body><office:spreadsheet>{sheet}</office:spreadsheet></office:body>"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", f"<manifest:manifest {_NAMESPACES}/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {_NAMESPACES}>{body}</office:document-content>",
        )
    return path
