"""`align_text`, the Python function behind `kbtext align`."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from kbtext.align.clueweb.corpus import align_corpus
from kbtext.align.clueweb.shards import create_shard_options
from kbtext.align.clueweb.workers import start_workers
from kbtext.align.counters import Counters
from kbtext.align.defaults import DEFAULT_MAX_ARCS, DEFAULT_MIN_CONFIDENCE, DEFAULT_SPACY_MODEL
from kbtext.align.documents import Document
from kbtext.align.progress import track_progress
from kbtext.align.readers import read_annotated_documents, read_plain_texts
from kbtext.align.summary import AlignmentSummary, SummaryBuilder
from kbtext.data.datasets import find_side_directory, load_dataset
from kbtext.data.graph import Graph
from kbtext.data.normal_forms import respell_labels
from kbtext.data.sentences import AlignedTriple, get_sentences_path, write_with_sentences
from kbtext.data.side_files import read_entity_texts, read_side_file
from kbtext.data.tables.options import ReadOptions
from kbtext.errors import InvalidArgumentError
from kbtext.utils.progress import ProgressCallback

StrPath = str | os.PathLike[str]

_SCHEDULER_ADDRESS = re.compile(r"(?:(?:tcp|tls|ucx|wss?)://)?[^/\s]+:\d+")


def align_text(
    *,
    dataset: StrPath | None = None,
    out: StrPath,
    documents: StrPath | None = None,
    extracts: StrPath | None = None,
    spans: StrPath | None = None,
    warc: StrPath | Sequence[StrPath] | None = None,
    facc1: StrPath | Sequence[StrPath] | None = None,
    columns: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    spacy_model: StrPath = DEFAULT_SPACY_MODEL,
    max_arcs: int = DEFAULT_MAX_ARCS,
    min_confidence: float | None = None,
    shards: StrPath | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: ProgressCallback | None = None,
) -> AlignmentSummary:
    """Write the dependency paths that join a dataset's entities in a text, as textual triples.

    Pass exactly one of `documents`, `extracts`, `spans` and `warc`. The arguments `facc1`,
    `min_confidence`, `shards`, `workers` and `scheduler` apply only with `warc`. Nothing is
    printed; warnings go to the `kbtext` logger.

    Args:
        dataset: A dataset name, directory or file. `None` selects the bundled sample.
        out: The output file, gzipped if its name ends in `.gz`. Example sentences are written next
            to it: `text.tsv` gets `text.sentences.tsv`.
        documents: A `.txt` or `.md` file, or a directory that is searched recursively for them.
        extracts: A file whose rows hold an entity label and a text about that entity.
        spans: A JSON Lines file of texts with the character spans of their entities.
        warc: ClueWeb WARC files, or directories of them.
        facc1: FACC1 annotation files, `.tgz` archives of them, or directories of either.
        columns: The head, relation and tail columns of `dataset`, as in training. Entries such as
            `extracts=id,abstract` and `aliases=1,3`, separated by semicolons, apply to those files.
        delimiter: The field separator of `dataset` and `extracts`, which is otherwise detected.
        encoding: The encoding of `dataset`, `documents`, `extracts` and `spans`, if not UTF-8.
        seed: The seed that splits a single-file dataset. Use the same seed in training.
        overwrite: Whether to replace existing output files.
        spacy_model: The name or directory of a spaCy pipeline with a dependency parser.
        max_arcs: Paths with more arcs are skipped.
        min_confidence: Annotations with a lower posterior are skipped. Defaults to 0.5.
        shards: The directory of completed shards, from which a repeated call resumes. Defaults to
            `out` with the suffix `.shards`.
        workers: The number of local processes. Defaults to one per core.
        scheduler: The address of a Dask scheduler, such as `tcp://HOST:8786`, whose workers are
            used instead of local processes.
        progress: Receives the completed fraction of the current stage and the stage's name:
            `"unpacking"`, `"aligning"` or `"merging"`.

    Returns:
        The output paths, the counters of each stage and the coverage of each split.

    Raises:
        InvalidArgumentError: If an argument is invalid or conflicts with another, an output file
            exists and `overwrite` is false, or `spacy_model` or `scheduler` is unavailable.
        InvalidDataError: If an input is missing or corrupt, or yields no textual triple.
        ChildProcessError: If a worker process dies. Repeating the call resumes the alignment.

    Example:
        >>> summary = align_text(dataset="my-kb", documents="my-documents", out="text.tsv")
        >>> summary.counters["textual_triples"], summary.coverage["valid"]
    """
    texts = {"documents": documents, "extracts": extracts, "spans": spans, "warc": warc}
    inputs = {
        name: _convert_to_paths(name, value)
        for name, value in (texts | {"dataset": dataset, "facc1": facc1}).items()
        if value is not None
    }
    text_names = [name for name in texts if name in inputs]
    if len(text_names) != 1:
        actual = " and ".join(text_names) or "none"
        raise InvalidArgumentError(f"expected exactly one of {', '.join(texts)}; got {actual}")
    _check_integer("seed", seed, minimum=0)
    _check_integer("max_arcs", max_arcs, minimum=1)
    _check_clueweb_arguments(warc, facc1, min_confidence, shards, workers, scheduler)
    text_path = Path(out)
    _check_output_paths(text_path, inputs, overwrite=overwrite)

    read_options = ReadOptions(columns, delimiter, encoding)
    graph, counters = load_dataset(dataset, seed=seed, options=read_options), Counters()
    text_path.parent.mkdir(parents=True, exist_ok=True)
    spacy_model = os.fspath(spacy_model)

    def align_clueweb() -> Iterator[AlignedTriple]:
        options = create_shard_options(
            Path(shards or f"{text_path}.shards"),
            graph.entities,
            spacy_model=spacy_model,
            max_arcs=max_arcs,
            min_confidence=DEFAULT_MIN_CONFIDENCE if min_confidence is None else min_confidence,
        )
        with start_workers(workers, scheduler, progress) as run_stage:
            yield from align_corpus(inputs["warc"], inputs["facc1"], options, run_stage, counters)

    def align_local_text(input_name: str) -> list[AlignedTriple]:
        path = inputs[input_name][0]
        linked = _read_documents(input_name, path, dataset, graph, read_options, progress)
        return _parse_documents(linked, counters, spacy_model, max_arcs)

    triples = align_clueweb() if "warc" in inputs else align_local_text(text_names[0])
    return _write_triples(text_path, triples, graph, counters)


def align_graph(
    graph: Graph,
    dataset: str | None,
    documents: Path,
    out: Path,
    options: ReadOptions,
    progress: ProgressCallback | None,
) -> AlignmentSummary:
    """Like `align_text` with its defaults, for a `graph` that was already read from `dataset`."""
    linked = _read_documents("documents", documents, dataset, graph, options, progress)
    triples = _parse_documents(
        linked, counters := Counters(), DEFAULT_SPACY_MODEL, DEFAULT_MAX_ARCS
    )
    return _write_triples(out, triples, graph, counters)


def _parse_documents(
    documents: Iterable[Document], counters: Counters, spacy_model: str, max_arcs: int
) -> list[AlignedTriple]:
    # spaCy is slow to import, so the input files are validated first.
    from kbtext.align.parser import load_parser
    from kbtext.align.pipeline import align_documents

    return align_documents(documents, load_parser(spacy_model), counters, max_arcs=max_arcs)


def _write_triples(
    text_path: Path, triples: Iterable[AlignedTriple], graph: Graph, counters: Counters
) -> AlignmentSummary:
    summary_builder = SummaryBuilder(graph, counters)
    write_with_sentences(text_path, summary_builder.record_triples(triples))
    return summary_builder.build_summary(text_path)


def _read_documents(
    input_name: str,
    path: Path,
    dataset: StrPath | None,
    graph: Graph,
    options: ReadOptions,
    progress: ProgressCallback | None,
) -> Iterable[Document]:
    """Read `path`, the value of the argument `input_name`. Entities are linked lazily."""
    if input_name == "spans":
        documents = read_annotated_documents(path, graph.entities, options.encoding)
        return track_progress(documents, len(documents), "aligning", progress)
    is_extracts = input_name == "extracts"
    texts = (
        read_entity_texts(path, options)
        if is_extracts
        else read_plain_texts(path, options.encoding)
    )
    directory = find_side_directory(None if dataset is None else os.fspath(dataset))
    aliases = respell_labels(read_side_file(directory, "aliases", options), graph.entities)
    if is_extracts:
        texts = respell_labels(texts, graph.entities)

    from kbtext.align.linking.document_linking import link_extracts, link_titled_texts
    from kbtext.align.linking.name_linker import NameLinker

    link_texts = link_extracts if is_extracts else link_titled_texts
    tracked_texts = track_progress(texts, len(texts), "aligning", progress)
    return link_texts(tracked_texts, NameLinker(graph, aliases))


def _convert_to_paths(name: str, value: Any) -> list[Path]:
    accepts_many = name in ("warc", "facc1")
    values = list(value) if accepts_many and isinstance(value, list | tuple) else [value]
    if not values or not all(isinstance(item, str | os.PathLike) for item in values):
        expected = "a path or a non-empty list of paths" if accepts_many else "a path"
        raise InvalidArgumentError(f"{name}: expected {expected}; got {value!r}")
    return list(map(Path, values))


def _check_integer(name: str, value: object, *, minimum: int) -> None:
    if not isinstance(value, Integral) or int(value) < minimum:
        raise InvalidArgumentError(
            f"{name}: expected an integer of at least {minimum}; got {value!r}"
        )


def _check_clueweb_arguments(
    warc: object,
    facc1: object,
    min_confidence: float | None,
    shards: StrPath | None,
    workers: int | None,
    scheduler: str | None,
) -> None:
    if warc is None:
        arguments = {
            "facc1": facc1,
            "min_confidence": min_confidence,
            "shards": shards,
            "workers": workers,
            "scheduler": scheduler,
        }
        for name, value in arguments.items():
            if value is not None:
                raise InvalidArgumentError(f"{name}: applies only with warc; got {value!r}")
        return
    if facc1 is None:
        raise InvalidArgumentError("facc1: required with warc, to locate the entity mentions")
    if scheduler is not None and workers is not None:
        raise InvalidArgumentError(
            f"expected workers or scheduler, not both; got {workers!r} and {scheduler!r}"
        )
    if scheduler is not None and not _SCHEDULER_ADDRESS.fullmatch(str(scheduler)):
        raise InvalidArgumentError(
            f"scheduler: expected an address like tcp://HOST:8786; got {scheduler!r}"
        )
    if workers is not None:
        _check_integer("workers", workers, minimum=1)
    if min_confidence is not None and not (
        isinstance(min_confidence, Real) and 0 <= min_confidence <= 1
    ):
        raise InvalidArgumentError(
            f"min_confidence: expected a number from 0 to 1; got {min_confidence!r}"
        )


def _check_output_paths(
    text_path: Path, inputs: Mapping[str, Sequence[Path]], *, overwrite: bool
) -> None:
    """Raise now for an output that would otherwise fail only after all the parsing."""
    if text_path.is_dir():
        raise InvalidArgumentError(f"out: expected a file; got the directory {text_path}")
    for output_path in (text_path, get_sentences_path(text_path)):
        for name, paths in inputs.items():
            if output_path.resolve() in {path.resolve() for path in paths}:
                raise InvalidArgumentError(f"out: must differ from {name}; both are {output_path}")
        if output_path.exists() and not overwrite:
            raise InvalidArgumentError(
                f"out: {output_path} exists. Choose another path, or pass --overwrite "
                "(overwrite=True in Python)"
            )
