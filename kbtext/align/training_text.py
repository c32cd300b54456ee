"""The alignment of `kbtext train --documents`. Its output is kept in the run directory."""

import filecmp
import logging
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kbtext.config import Settings
from kbtext.data.graph import Graph
from kbtext.data.sentences import get_sentences_path
from kbtext.data.tables.options import ReadOptions
from kbtext.data.tables.streams import is_pipe
from kbtext.errors import InvalidArgumentError
from kbtext.recipes import read_recipe
from kbtext.runs.inputs import DATA_SETTINGS, read_training_data
from kbtext.storage.run_directory import RunDirectory
from kbtext.utils.cluster import is_chief
from kbtext.utils.files import write_atomically
from kbtext.utils.logs import silence_logger
from kbtext.utils.progress import ProgressCallback

log = logging.getLogger(__name__)

ALIGNED_FILENAME = "aligned.tsv"


@contextmanager
def align_new_run(
    documents: Path, settings: Settings, out: Path, progress: ProgressCallback, *, overwrite: bool
) -> Iterator[Path]:
    """Align `documents` with the dataset of `settings`, and yield the file of textual triples."""
    directory = RunDirectory(out)
    directory.check_available(overwrite=overwrite)
    with _align_temporarily(documents, settings, progress) as temporary_path:
        if not is_chief():
            yield temporary_path
            return
        with directory.acquire_lock():
            directory.check_available(overwrite=overwrite)  # Alignment may have taken long.
            for source in (temporary_path, get_sentences_path(temporary_path)):
                with source.open("rb") as reader, write_atomically(out / source.name) as writer:
                    shutil.copyfileobj(reader, writer)
    yield out / ALIGNED_FILENAME


def check_same_documents(
    documents: Path, settings: Settings, out: Path, progress: ProgressCallback
) -> None:
    """Raise `InvalidArgumentError` unless `documents` yield the aligned text of the run `out`."""
    if not (stored_path := _find_aligned_text(out)):
        raise InvalidArgumentError(f"cannot resume {out}: it was trained without --documents")
    with _align_temporarily(documents, settings, progress) as temporary_path:
        if not filecmp.cmp(temporary_path, stored_path, shallow=False):
            raise InvalidArgumentError(f"cannot resume {out}: it was trained on other documents")


def relocate_aligned_text(
    overrides: Mapping[str, Any], recipe: str | None, out: Path
) -> dict[str, Any]:
    """If the resumed run `out` will read its data again, add its text's path to `overrides`."""
    reads_data = DATA_SETTINGS & {*overrides, *read_recipe(recipe)}
    stored_path = _find_aligned_text(out) if reads_data else None
    return ({"text": stored_path} if stored_path else {}) | dict(overrides)


def _find_aligned_text(out: Path) -> Path | None:
    text, path = RunDirectory(out).read_settings().text, out / ALIGNED_FILENAME
    return path if text and Path(text).name == ALIGNED_FILENAME and path.is_file() else None


@contextmanager
def _align_temporarily(
    documents: Path, settings: Settings, progress: ProgressCallback
) -> Iterator[Path]:
    if settings.dataset and is_pipe(Path(settings.dataset)):
        raise InvalidArgumentError(
            f"--documents reads the dataset twice, so it cannot be the stream {settings.dataset}"
        )
    from kbtext.align.api import align_graph  # Slow to import.

    graph = _read_graph(settings)
    with tempfile.TemporaryDirectory() as directory:
        path, options = Path(directory, ALIGNED_FILENAME), settings.select(ReadOptions)
        summary = align_graph(graph, settings.dataset, documents, path, options, progress)
        log.info(
            "Aligned %s textual triples, which mention %.0f%% of the training facts",
            *(f"{summary.counters['textual_triples']:,}", 100 * summary.coverage["train"]),
        )
        yield path


def _read_graph(settings: Settings) -> Graph:
    """Read the graph as training will, with its splits and the entities of any source run."""
    with silence_logger("kbtext"):  # Training logs the same messages.
        return read_training_data(settings.model_copy(update={"text": None})).graph
