"""Read and write shards. A shard is the result for one WARC file, as gzipped JSON Lines.

The first line holds the counters. Each other line holds the fields of an `AlignedTriple`, and those
lines are sorted.
"""

import gzip
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from kbtext.align.clueweb import keys
from kbtext.align.clueweb.corruption import convert_decoding_errors
from kbtext.align.clueweb.facc1 import read_annotations
from kbtext.align.counters import Counters
from kbtext.align.merge import merge_sorted_streams
from kbtext.data.sentences import AlignedTriple
from kbtext.utils.files import write_atomically

_CORRUPT_SHARD_HINT = "Delete it and repeat the command, which creates it again"
_COUNTER_NAMES_BY_KEY = {key: name for name, key in keys.COUNTERS.items()}


@dataclass(frozen=True)
class ShardOptions:
    """What a worker needs. Shard names include a digest of these, so stale shards are not used."""

    directory: Path
    entities_path: Path  # The labels are too many to send with every task.
    spacy_model: str
    max_arcs: int
    min_confidence: float

    def get_shard_path(self, segment: str, warc: Path, annotations: Path) -> Path:
        parameters = (
            keys.SHARD_VERSION,
            self.entities_path.name,
            self.spacy_model,
            self.max_arcs,
            self.min_confidence,
        )
        digest = _compute_digest(
            parameters, _get_size_and_mtime(warc), _get_size_and_mtime(annotations)
        )
        return self.directory / keys.SHARD_FILE.format(segment=segment, digest=digest)

    def get_unpack_directory(self, archive: Path) -> Path:
        digest = _compute_digest(_get_size_and_mtime(archive))
        return self.directory / keys.UNPACK_DIRECTORY.format(archive=archive.name, digest=digest)


def create_shard_options(
    directory: Path, entities: list[str], *, spacy_model: str, max_arcs: int, min_confidence: float
) -> ShardOptions:
    """Write the labels `entities` to `directory`, and return options that refer to that file."""
    labels_json = json.dumps(sorted(entities))
    directory = directory.resolve()
    entities_path = directory / keys.ENTITIES_FILE.format(digest=_compute_digest(labels_json))
    with write_atomically(entities_path) as file:
        file.write(labels_json.encode())
    # A cluster's workers may have another working directory.
    if Path(spacy_model).is_dir():
        spacy_model = str(Path(spacy_model).resolve())
    # The conversions give equal numbers, such as 1 and 1.0, the same digest.
    return ShardOptions(directory, entities_path, spacy_model, int(max_arcs), float(min_confidence))


def create_shard(shard: Path, warc: Path, annotations_path: Path, options: ShardOptions) -> Path:
    """Align one `warc` file, write the result to `shard`, and return `shard`."""
    # Only the workers need these slow imports.
    from kbtext.align.clueweb.pages import read_pages
    from kbtext.align.parser import load_parser
    from kbtext.align.pipeline import align_documents

    # Loaded for each shard, since a pipeline's vocabulary grows with every word that it reads.
    nlp, counters = load_parser(options.spacy_model), Counters()
    entities = set(json.loads(options.entities_path.read_bytes()))
    annotations = read_annotations(annotations_path, entities, options.min_confidence, counters)
    documents = read_pages(warc, annotations, counters)
    triples = align_documents(documents, nlp, counters, max_arcs=options.max_arcs)
    return _write_shard(shard, counters, triples)


def merge_shards(output_shard: Path, input_shards: Sequence[Path]) -> Path:
    counters = sum(map(read_shard_counters, input_shards), Counters())
    triples = merge_sorted_streams(map(read_shard_triples, input_shards))
    return _write_shard(output_shard, counters, triples)


def read_shard_counters(shard: Path) -> Counters:
    with convert_decoding_errors(shard, _CORRUPT_SHARD_HINT), gzip.open(shard) as lines:
        header = json.loads(lines.readline())
    return Counters({_COUNTER_NAMES_BY_KEY[key]: count for key, count in header.items()})


def read_shard_triples(shard: Path) -> Iterator[AlignedTriple]:
    with (
        convert_decoding_errors(shard, _CORRUPT_SHARD_HINT),
        gzip.open(shard, "rt", encoding="ascii") as lines,
    ):
        next(lines)
        yield from (AlignedTriple(*json.loads(line)) for line in lines)


def _write_shard(shard: Path, counters: Counters, triples: Iterable[AlignedTriple]) -> Path:
    header = {keys.COUNTERS[name]: count for name, count in counters.items()}
    with write_atomically(shard) as file, gzip.open(file, "wt", 1, encoding="ascii") as lines:
        lines.writelines(json.dumps(record) + "\n" for record in chain([header], triples))
    return shard


def _get_size_and_mtime(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _compute_digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]
