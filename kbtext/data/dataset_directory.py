"""The files of a dataset directory, and the splits in them."""

import logging
from collections.abc import Collection

import pyarrow as pa

from kbtext.data.facts import read_triples_by_key
from kbtext.data.graph import SPLITS, Split
from kbtext.data.id_layouts import ID_LAYOUTS, read_id_map, read_id_triples
from kbtext.data.tables.options import DEFAULT_OPTIONS, ReadOptions
from kbtext.data.tables.readers import FORMAT_SUFFIXES
from kbtext.data.tables.streams import COMPRESSION_SUFFIXES, Source, list_visible_entries
from kbtext.errors import InvalidDataError

log = logging.getLogger(__name__)

SPLIT_STEMS: dict[Split, tuple[str, ...]] = {
    "train": ("train",),
    "valid": ("valid", "dev", "validation", "val"),
    "test": ("test",),
}
# A file such as train.json or train.txt.zip may be a copy or a configuration, so these come first.
_PRIMARY_EXTENSIONS = {
    ".parquet",
    *(suffix + gzip for suffix in ("", ".txt", ".tsv", ".csv", ".nt") for gzip in ("", ".gz")),
}
_EXTENSIONS = {x + y for x in FORMAT_SUFFIXES for y in ("", *COMPRESSION_SUFFIXES)}
SIDE_STEMS = ("names", "relation_names", "types", *(f"{split}_negatives" for split in SPLITS))
# Other commands and people read these files.
_OTHER_STEMS = ("aliases", "descriptions", "extracts", "text", "inference", "readme", "license")
_MAX_LISTED_FILE_COUNT = 10


def read_splits(directory: Source, options: ReadOptions = DEFAULT_OPTIONS) -> dict[Split, pa.Table]:
    """Read the splits of `directory` as tables of labels. Only the valid split may be absent.

    Raises:
        InvalidDataError: If a file is missing or malformed.
    """
    paths = {
        split: path
        for split, stems in SPLIT_STEMS.items()
        if (path := next(filter(None, (find_file(directory, stem) for stem in stems)), None))
    }
    layouts = (x for x in ID_LAYOUTS if (directory / x.split_file.format("train")).is_file())
    if layout := None if "train" in paths else next(layouts, None):
        candidates = {split: directory / layout.split_file.format(split) for split in SPLITS}
        paths = {split: path for split, path in candidates.items() if path.is_file()}
    for split in ("train", "test"):
        if split not in paths:
            raise InvalidDataError(
                f"{directory} has no {split} file: expected a name such as {split}.tsv or "
                f"{split}.csv. To split a single file, pass that file instead of its directory."
            )
    if not layout:
        _report_unused_files(directory, paths.values())
        return read_triples_by_key(paths, options)
    map_paths = [directory / layout.map_file.format(kind) for kind in ("entity", "relation")]
    _report_unused_files(directory, [*paths.values(), *map_paths])
    entities, relations = (read_id_map(path, layout, options.encoding) for path in map_paths)
    return {
        split: read_id_triples(path, layout, entities, relations, options.encoding)
        for split, path in paths.items()
    }


def read_negative_files(directory: Source, options: ReadOptions) -> dict[Split, pa.Table]:
    """Read the false triples in each file `<split>_negatives` that `directory` has."""
    splits = SPLITS if options.annotations else SPLITS[1:]
    paths = {split: find_file(directory, f"{split}_negatives") for split in splits}
    return read_triples_by_key({split: path for split, path in paths.items() if path}, options)


def find_file(directory: Source, stem: str) -> Source | None:
    """Find the file in `directory` that is named `stem` plus any supported extension.

    Raises:
        InvalidDataError: If several files match.
    """
    entries = [x for x in list_visible_entries(directory) if x.name.lower().startswith(stem)]
    for extensions in (_PRIMARY_EXTENSIONS, _EXTENSIONS):
        matches = [x for x in entries if x.name[len(stem) :].lower() in extensions and x.is_file()]
        if len(matches) > 1:
            file_names = " and ".join(path.name for path in matches)
            raise InvalidDataError(f"{directory}: expected one {stem} file; got {file_names}")
        if matches:
            return matches[0]
    return None


def _report_unused_files(directory: Source, used_paths: Collection[Source]) -> None:
    side_paths = filter(None, (find_file(directory, stem) for stem in SIDE_STEMS))
    used_names = {path.name for path in (*used_paths, *side_paths)}
    names = [
        path.name
        for path in list_visible_entries(directory)
        if path.is_file()
        and path.name not in used_names
        and path.name.lower().partition(".")[0] not in _OTHER_STEMS
    ]
    if names:
        ellipsis = ["..."] * (len(names) > _MAX_LISTED_FILE_COUNT)
        listing = ", ".join(names[:_MAX_LISTED_FILE_COUNT] + ellipsis)
        log.info("%s has files that are not part of the dataset: %s", directory, listing)
