"""Pair WARC files with their annotations, create the missing shards, and merge all shards."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from kbtext.align.clueweb.facc1 import (
    ANNOTATION_SUFFIX,
    ARCHIVE_SUFFIX,
    get_segment_name,
    unpack_archive,
)
from kbtext.align.clueweb.shards import (
    ShardOptions,
    create_shard,
    merge_shards,
    read_shard_counters,
    read_shard_triples,
)
from kbtext.align.clueweb.workers import StageRunner
from kbtext.align.counters import CounterName, Counters
from kbtext.align.merge import merge_sorted_streams
from kbtext.align.readers import list_files
from kbtext.data.sentences import AlignedTriple
from kbtext.errors import InvalidDataError

log = logging.getLogger(__name__)

# The number of shards that one merge holds open. More shards are merged in several passes.
MERGE_FAN_IN = 64

_WARC_SUFFIX = re.compile(r"\.warc(?:\.gz)?$")
# Counters are checked from this many annotations on, so that wrong inputs fail early.
_MIN_ANNOTATIONS_TO_CHECK = 100_000
_UNLOCATED_CAUSES = {
    CounterName.PAGE_NOT_FOUND: "are for pages that are not in the WARC files. Are they complete?",
    CounterName.UNKNOWN_ENCODING: "name an encoding for which Python has no codec",
    CounterName.OFFSET_MISMATCH: "are not at their offsets. Were the WARC files rewritten?",
    CounterName.NOT_IN_TEXT: "are in tags, scripts or headers instead of the text",
}


def align_corpus(
    warc_paths: Sequence[Path],
    facc1_paths: Sequence[Path],
    options: ShardOptions,
    run_stage: StageRunner,
    counters: Counters,
) -> Iterator[AlignedTriple]:
    """Yield the sorted triples of the corpus. Both lists of paths may include directories."""
    warc_files = _index_by_segment(_find_files(warc_paths, _WARC_SUFFIX))
    if not warc_files:
        raise InvalidDataError(
            f"warc: expected .warc or .warc.gz files at {warc_paths[0]}, found none"
        )
    annotation_files = _index_by_segment(_collect_annotation_files(facc1_paths, options, run_stage))
    warc_by_shard, pending_calls, completed_shards = {}, [], []
    for segment in _pair_segments(warc_files, annotation_files, counters):
        warc, annotations = warc_files[segment], annotation_files[segment]
        shard = options.get_shard_path(segment, warc, annotations)
        warc_by_shard[shard] = warc
        if shard.exists():
            completed_shards.append(shard)
        else:
            pending_calls.append((shard, warc, annotations, options))
    shards = list(warc_by_shard)

    if completed_shards:
        log.info(
            "%s already has %d of %d shards", options.directory, len(completed_shards), len(shards)
        )
    for shard in sorted(completed_shards):
        _add_shard_counters(counters, shard, warc_by_shard[shard])
    for shard in run_stage("aligning", create_shard, pending_calls):
        _add_shard_counters(counters, shard, warc_by_shard[shard])
        if counters[CounterName.ANNOTATIONS] >= _MIN_ANNOTATIONS_TO_CHECK:
            _check_counters(counters)
    _check_counters(counters)
    yield from _merge_in_passes(shards, options.directory, run_stage)


def _find_files(paths: Iterable[Path], suffix: re.Pattern[str]) -> list[Path]:
    files = (file for path in paths for file in list_files(path))
    return sorted({file.absolute() for file in files if suffix.search(file.name)})


def _collect_annotation_files(
    facc1_paths: Sequence[Path], options: ShardOptions, run_stage: StageRunner
) -> list[Path]:
    unpack_calls = [
        (archive, options.get_unpack_directory(archive))
        for archive in _find_files(facc1_paths, ARCHIVE_SUFFIX)
    ]
    # The shard directory, with the files that an earlier run unpacked, may be under `facc1_paths`.
    files = [
        file
        for file in _find_files(facc1_paths, ANNOTATION_SUFFIX)
        if file.resolve().parent.parent != options.directory
    ]
    files += _find_files(run_stage("unpacking", unpack_archive, unpack_calls), ANNOTATION_SUFFIX)
    if not files:
        raise InvalidDataError(
            f"facc1: expected .anns.tsv files or .tgz archives at {facc1_paths[0]}, found none"
        )
    return files


def _index_by_segment(files: Iterable[Path]) -> dict[str, Path]:
    files_by_segment: dict[str, Path] = {}
    for file in files:
        segment = get_segment_name(file)
        if (first := files_by_segment.setdefault(segment, file)) != file:
            raise InvalidDataError(f"expected one file for {segment}, found {first} and {file}")
    return files_by_segment


def _pair_segments(
    warc_files: dict[str, Path], annotation_files: dict[str, Path], counters: Counters
) -> list[str]:
    if not (segments := sorted(warc_files.keys() & annotation_files.keys())):
        raise InvalidDataError(
            "no WARC file has annotations of the same name: the first WARC file is "
            f"{min(warc_files)}, and the first annotations are {min(annotation_files)}"
        )
    counters[CounterName.WARC_FILES] = len(warc_files)
    counters[CounterName.UNPAIRED_WARC_FILES] = len(warc_files) - len(segments)
    counters[CounterName.UNPAIRED_ANNOTATION_FILES] = len(annotation_files) - len(segments)
    return segments


def _add_shard_counters(counters: Counters, shard: Path, warc: Path) -> None:
    shard_counters = read_shard_counters(shard)
    # Logged here, since a worker's log may not reach the user, and a rerun starts no worker.
    if skipped_count := shard_counters[CounterName.PAGE_NOT_FOUND]:
        log.warning(
            "%s: skipped %s annotations whose pages were not found. The file may be incomplete "
            "or corrupt",
            warc,
            f"{skipped_count:,}",
        )
    counters.update(shard_counters)


def _check_counters(counters: Counters) -> None:
    """Raise `InvalidDataError` if `counters` show that the inputs do not belong together."""
    line_count = counters[CounterName.ANNOTATIONS]
    malformed_count = counters[CounterName.MALFORMED_LINES]
    mention_count = counters[CounterName.MENTIONS]
    unlocated_count = sum(counters[cause] for cause in _UNLOCATED_CAUSES)
    if 2 * malformed_count >= line_count:
        raise InvalidDataError(
            "expected FACC1's eight tab-separated columns, but "
            f"{malformed_count:,} of the {line_count:,} annotation lines are malformed"
        )
    if unlocated_count > mention_count:
        cause = max(_UNLOCATED_CAUSES, key=counters.__getitem__)
        raise InvalidDataError(
            f"found only {mention_count:,} of {mention_count + unlocated_count:,} annotated "
            f"mentions: {counters[cause]:,} {_UNLOCATED_CAUSES[cause]}"
        )
    if not mention_count:
        raise InvalidDataError(
            "no annotation of the dataset's entities reaches --min_confidence"
            if counters[CounterName.LOW_CONFIDENCE]
            else "no annotation names an entity of the dataset, whose labels must be like /m/02mjmr"
        )


def _merge_in_passes(
    shards: list[Path], directory: Path, run_stage: StageRunner
) -> Iterator[AlignedTriple]:
    with TemporaryDirectory(prefix="merging.", dir=directory) as temporary_directory:
        while len(shards) > MERGE_FAN_IN:
            merge_calls = []
            for start in range(0, len(shards), MERGE_FAN_IN):
                output_shard = Path(temporary_directory, f"{len(shards)}-{start}.gz")
                merge_calls.append((output_shard, shards[start : start + MERGE_FAN_IN]))
            shards = list(run_stage("merging", merge_shards, merge_calls))
        yield from merge_sorted_streams(map(read_shard_triples, shards))
