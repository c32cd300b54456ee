"""The export formats, and `export`, which writes their files to a directory."""

import logging
from collections.abc import Collection
from pathlib import Path

import kbtext  # `kbtext.Run` is imported on first use, so `--help` does not load NumPy.
from kbtext.errors import InvalidArgumentError
from kbtext.utils.files import create_temporary_directory

log = logging.getLogger(__name__)

FORMATS = {
    "numpy": ("embeddings.npz",),
    "word2vec": ("entities.vec", "relations.vec"),
    "saved_model": ("saved_model",),
}
"""The file names of each format."""


def export(
    run: kbtext.Run, out: str | Path, *, formats: Collection[str] = FORMATS, overwrite: bool = False
) -> list[Path]:
    """Export the entities and relations of a run that occur in train.

    Args:
        run: The run to export. If it has no embeddings, only the SavedModel is written.
        out: The output directory, which is created if necessary.
        formats: Any of `"numpy"`, `"word2vec"` and `"saved_model"`. Defaults to all of them,
            but for a sharded run the SavedModel must be named, as it holds the whole table.
        overwrite: Whether to replace existing files of these formats.

    Returns:
        The paths that were written.

    Raises:
        InvalidArgumentError: If a format is unknown, if none of `formats` applies to `run`, or if
            a file exists and `overwrite` is false.
        CorruptRunError: If a vector is NaN or infinite.
    """
    if unknown_formats := set(formats) - FORMATS.keys():
        raise InvalidArgumentError(
            f"formats: expected any of {', '.join(FORMATS)}; got {sorted(unknown_formats)}"
        )
    if formats is FORMATS and not run.embeddings.entities.is_resident:
        log.info("Omitting the SavedModel, which would load all shards: pass --format saved_model")
        formats = FORMATS.keys() - {"saved_model"}
    if not run.settings.has_embeddings:
        if "saved_model" not in formats:
            raise InvalidArgumentError(
                f"formats: expected saved_model, because a run with scorer={run.settings.scorer!r} "
                f"has no embeddings; got {list(formats)}"
            )
        formats = ["saved_model"]
    paths = [Path(out, file) for name in FORMATS if name in formats for file in FORMATS[name]]
    for path in paths:
        if path.exists() and not overwrite:
            raise InvalidArgumentError(
                f"{path} exists: pass --overwrite to replace it, or choose another --out"
            )

    Path(out).mkdir(parents=True, exist_ok=True)
    # Files are replaced only after all are written, so a full disk leaves an old export intact.
    with create_temporary_directory(Path(out)) as temporary_directory:
        _write_formats(run, temporary_directory, formats)
        for path in paths:
            if path.exists():
                path.replace(Path(temporary_directory, f"old-{path.name}"))
            Path(temporary_directory, path.name).replace(path)
    return paths


def _write_formats(run: kbtext.Run, directory: Path, formats: Collection[str]) -> None:
    from kbtext.exports.labeled_vectors import LabeledVectors, write_numpy, write_word2vec

    entities = LabeledVectors.from_run(run, "head")
    relations = LabeledVectors.from_run(run, "relation")
    untrained_counts = (
        len(run.entities) - len(entities.labels),
        len(run.relations) - len(relations.labels),
    )
    if any(untrained_counts):
        log.warning("Omitted %d entities and %d relations that are not in train", *untrained_counts)
    paths = {name: [directory / file for file in files] for name, files in FORMATS.items()}

    if "numpy" in formats:
        write_numpy(paths["numpy"][0], entities, relations)
    if "word2vec" in formats:
        for path, table in zip(paths["word2vec"], (entities, relations), strict=True):
            write_word2vec(path, table)
    if "saved_model" in formats:
        from kbtext.exports.saved_model import write_saved_model

        if run.artifacts.reranker or run.artifacts.retriever:
            log.warning(
                "The SavedModel holds the embeddings and the evidence but not the reranker or the "
                "description retriever, so its order can differ from that of `kbtext predict`"
            )
        run.trained_model.check_sizes()
        evidence = run.trained_model.evidence
        write_saved_model(paths["saved_model"][0], run.settings, entities, relations, evidence)
