"""Read FACC1 annotations, which map byte ranges of ClueWeb pages to Freebase entities."""

import gzip
import logging
import re
import shutil
import tarfile
from collections import defaultdict
from collections.abc import Container
from pathlib import Path, PurePath
from typing import NamedTuple

from kbtext.align.clueweb import keys
from kbtext.align.clueweb.corruption import convert_decoding_errors
from kbtext.align.counters import CounterName, Counters
from kbtext.utils.files import write_atomically

log = logging.getLogger(__name__)

ANNOTATION_SUFFIX = re.compile(r"\.anns\.tsv(?:\.gz)?$")
ARCHIVE_SUFFIX = re.compile(r"\.(?:tgz|tar\.gz|tar)$")


class Annotation(NamedTuple):
    """A mention at the byte offsets `start` to `end` of a page that is transcoded to UTF-8."""

    encoding: str
    text: str
    start: int
    end: int
    entity: str


def get_segment_name(path: PurePath) -> str:
    """Return the name that a WARC file shares with its annotations: `0000tw-00` or `en0000-00`."""
    stem = path.name.partition(".")[0]
    # ClueWeb09 has a `00.warc.gz` in every directory.
    return f"{path.parent.name}-{stem}" if stem.isdigit() else stem


def read_annotations(
    path: Path, entities: Container[str], min_confidence: float, counters: Counters
) -> dict[str, list[Annotation]]:
    """Read the annotations of `entities` that reach `min_confidence`, keyed by WARC-TREC-ID."""
    annotations_by_page = defaultdict(list)
    open_file = gzip.open if path.suffix == ".gz" else open
    with (
        convert_decoding_errors(path),
        open_file(path, "rt", encoding="utf-8-sig", errors="replace") as lines,
    ):
        for line_number, line in enumerate(lines, start=1):
            if not line.strip():
                continue
            counters[CounterName.ANNOTATIONS] += 1
            try:
                page_id, encoding, text, start, end, posterior, _, entity = (
                    field.strip() for field in line.strip().split("\t")
                )
                annotation = Annotation(encoding, text, int(start), int(end), entity)
                is_confident = float(posterior) >= min_confidence
            except ValueError:
                if not counters[CounterName.MALFORMED_LINES]:
                    log.warning("%s, line %d: the first malformed FACC1 line", path, line_number)
                counters[CounterName.MALFORMED_LINES] += 1
                continue
            if entity not in entities:
                counters[CounterName.UNKNOWN_ENTITY] += 1
            elif not is_confident:
                counters[CounterName.LOW_CONFIDENCE] += 1
            else:
                annotations_by_page[page_id].append(annotation)
    return dict(annotations_by_page)


def unpack_archive(archive: Path, directory: Path) -> Path:
    """Copy all annotation files of `archive` to `directory`, since a .tgz has no random access."""
    marker_path = directory / keys.UNPACKED_MARKER
    if marker_path.exists():
        return directory
    with convert_decoding_errors(archive), tarfile.open(archive, "r|*") as members:
        for member in members:
            member_path = PurePath(member.name)
            is_annotation = member_path.name.endswith(".anns.tsv") and member_path.name[0] != "."
            if is_annotation and member.isfile() and (source := members.extractfile(member)):
                name = keys.UNPACKED_FILE.format(segment=get_segment_name(member_path))
                with (
                    write_atomically(directory / name) as file,
                    gzip.open(file, "wb", compresslevel=1) as compressed,
                ):
                    shutil.copyfileobj(source, compressed)
    with write_atomically(marker_path):
        pass
    return directory
