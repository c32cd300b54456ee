"""The text about each entity: its name and its description."""

import logging
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from kbtext.data.graph import Graph
from kbtext.data.normal_forms import find_labels
from kbtext.data.side_files import read_entity_texts
from kbtext.data.tables.options import ReadOptions
from kbtext.errors import InvalidArgumentError, InvalidDataError

log = logging.getLogger(__name__)

type DescriptionSource = str | os.PathLike[str] | Mapping[str, str]
"""A file of `(entity, text)` rows, or texts by entity label."""

_SENSE_TAG = re.compile(r"(?<=[^_])_[A-Z]{1,3}_\d+$")  # As in `bank_NN_2`.
_IRI_PREFIX = re.compile(r"^(?:\w+://|/).*[/#]")


def read_descriptions(source: DescriptionSource, options: ReadOptions) -> dict[str, str]:
    """Read one description for each entity of `source`. Several rows of an entity are joined.

    Raises:
        InvalidArgumentError: If `source` is not a path, or a mapping from strings to strings.
        InvalidDataError: If the file is missing or malformed.
    """
    if isinstance(source, str | os.PathLike):
        pairs = read_entity_texts(Path(source).expanduser(), options, "descriptions")
    elif isinstance(source, Mapping) and all(
        isinstance(label, str) and isinstance(text, str | None) for label, text in source.items()
    ):
        pairs = [(label, text.strip()) for label, text in source.items() if text and text.strip()]
    else:
        raise InvalidArgumentError(
            "descriptions: expected a path, or a dictionary of strings by entity label"
        )
    texts: dict[str, dict[str, None]] = {}
    for label, text in pairs:
        texts.setdefault(label, {})[text] = None
    return {label: " ".join(parts) for label, parts in texts.items()}


def add_descriptions(graph: Graph, descriptions: Mapping[str, str], source: str) -> Graph:
    """Return `graph` with its `descriptions`. Raise `InvalidDataError` if `source` has none."""
    labels = graph.entities
    ids = find_labels(pa.chunked_array([list(descriptions)], pa.string()), labels).to_pylist()
    selected = {
        labels[entity_id]: text
        for entity_id, text in zip(ids, descriptions.values(), strict=True)
        if entity_id is not None
    }
    if not selected:
        raise InvalidDataError(
            f"{source}: expected labels of the dataset, such as {labels[0]!r}, in the first "
            f"column; got {next(iter(descriptions))!r}"
        )
    log.info("%s describes %s of %s entities", source, f"{len(selected):,}", f"{len(labels):,}")
    if unused_count := ids.count(None):
        log.info("Skipped %s descriptions of other entities", f"{unused_count:,}")
    return replace(graph, entity_descriptions=selected)


def format_entity_name(label: str, name: str | None) -> str:
    """Return an entity's name as words, or `""` if it has only an opaque label, such as `Q42`.

    An identifier loses its IRI prefix, its underscores, and a trailing sense tag.
    """
    if not name:
        name = unquote(_IRI_PREFIX.sub("", label))
        letter_count, digit_count = sum(map(str.isalpha, name)), sum(map(str.isdigit, name))
        if not name[:1].isalpha() or letter_count <= 2 * digit_count:
            return ""
    return name if " " in name else " ".join(_SENSE_TAG.sub("", name).replace("_", " ").split())


def list_entity_names(graph: Graph) -> list[str]:
    """Return `format_entity_name` for each entity of `graph`."""
    return [format_entity_name(x, graph.entity_names.get(x)) for x in graph.entities]


def list_entity_texts(graph: Graph) -> list[str]:
    """Return `name: description` for each entity of `graph`, without the parts that it lacks."""
    descriptions = map(graph.entity_descriptions.get, graph.entities)
    pairs = zip(list_entity_names(graph), descriptions, strict=True)
    return [": ".join(filter(None, pair)) for pair in pairs]
