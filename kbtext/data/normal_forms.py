"""Labels that differ only in their Unicode normal form, such as é and e + accent, are one label.

A label keeps the form that its dataset has, unless the dataset has several.
"""

import logging
import unicodedata
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

log = logging.getLogger(__name__)

# Word processors substitute these characters: a no-break space, and curly quotes.
_TYPOGRAPHIC_CHARACTERS = str.maketrans("\xa0\u2018\u2019\u201c\u201d", " ''\"\"")


def normalize_label(label: str) -> str:
    """Return the form of `label` that is used for comparison."""
    return unicodedata.normalize("NFC", label)


def merge_normal_forms(columns: Sequence[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Return `columns` with NFC for each label that they contain in several forms."""
    chunks = [chunk for column in columns for chunk in column.chunks]
    non_ascii = [chunk.filter(pc.invert(pc.string_is_ascii(chunk))) for chunk in chunks]
    forms: dict[str, list[str]] = {}
    for label in pc.unique(pa.chunked_array(non_ascii, pa.string())).to_pylist():
        forms.setdefault(normalize_label(label), []).append(label)
    replacements = {x: key for key, labels in forms.items() if len(labels) > 1 for x in labels}
    if not replacements:
        return list(columns)
    log.warning(
        "Merged labels that differ only in their Unicode normal form, such as %r",
        next(iter(replacements.values())),
    )
    old_labels, new_labels = pa.array(list(replacements)), pa.array(list(replacements.values()))
    return [pc.coalesce(new_labels.take(pc.index_in(x, old_labels)), x) for x in columns]


def warn_about_typographic_variants(labels: Sequence[str]) -> None:
    """Warn if two `labels` differ only by a no-break space or a curly quote. They stay distinct."""
    plain_forms = {x.translate(_TYPOGRAPHIC_CHARACTERS): x for x in labels if not x.isascii()}
    variants = {plain: label for plain, label in plain_forms.items() if plain != label}
    if variants and (matches := [label for label in labels if label in variants]):
        log.warning(
            "%d labels look like others but are distinct, such as %a and %a",
            *(len(matches), matches[0], variants[matches[0]]),
        )


def respell_labels(pairs: list[tuple[str, str]], labels: Sequence[str]) -> list[tuple[str, str]]:
    """Return the `(label, text)` `pairs` with each label in the normal form that `labels` has."""
    forms = {normalize_label(label): label for label in labels if not label.isascii()}
    return [(forms.get(normalize_label(label), label), text) for label, text in pairs]


def find_labels(values: pa.ChunkedArray, labels: Sequence[str]) -> pa.ChunkedArray:
    """Return the index in `labels` of each of `values`, in any normal form, or null."""
    indices = pc.index_in(values, pa.array(labels, pa.string()))
    missing = pc.unique(values.filter(indices.is_null())).to_pylist()
    if missing := [value for value in missing if not value.isascii()]:
        index_by_form = {normalize_label(x): i for i, x in enumerate(labels) if not x.isascii()}
        matches = pa.array([index_by_form.get(normalize_label(x)) for x in missing], pa.int32())
        indices = pc.coalesce(indices, matches.take(pc.index_in(values, pa.array(missing))))
    return indices
