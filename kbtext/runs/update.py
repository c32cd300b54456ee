"""`Run.update`: reads the additions, and writes the new run. Errors precede TensorFlow's import."""

import logging
from pathlib import Path

from kbtext.data.descriptions import DescriptionSource, read_descriptions
from kbtext.data.extra_triples import FactSource, read_fact_source
from kbtext.data.graph_extension import extend_data
from kbtext.data.tables.options import ReadOptions
from kbtext.errors import InvalidArgumentError
from kbtext.runs.inputs import compute_data_fingerprint
from kbtext.runs.interactive_progress import resolve_progress
from kbtext.runs.run import Run
from kbtext.storage.run_directory import RunDirectory
from kbtext.utils.process import prepare_process
from kbtext.utils.progress import ProgressCallback

log = logging.getLogger(__name__)

_MAX_EVALUATED_COUNT = 5000  # Ranking more held-out triples would take longer than the update.


def update_run(
    run: Run,
    facts: FactSource | None,
    descriptions: DescriptionSource | None,
    out: str | Path | None,
    options: ReadOptions,
    progress: ProgressCallback | None,
) -> Run:
    """Implement `Run.update` for `run`, reading files with `options`."""
    if facts is None and descriptions is None:
        raise InvalidArgumentError("expected facts, descriptions or both; got neither")
    if descriptions is not None and not run.artifacts.retriever:
        raise InvalidArgumentError(
            "this run cannot read descriptions: it must be trained with --descriptions FILE"
        )
    directory = None if out is None else RunDirectory(out)
    if directory:
        _check_unused(directory)
    rows, source = (None, "") if facts is None else read_fact_source(facts, options)
    texts = {} if descriptions is None else read_descriptions(descriptions, options)
    data, new_ids = extend_data(run.data, rows, texts, source)
    if added := sorted(set(data.graph.entities) - set(run.entities)):
        log.info(
            "Added %s entities, such as %s", f"{len(added):,}", ", ".join(map(repr, added[:3]))
        )

    prepare_process()
    from kbtext.runs.extension import extend_artifacts
    from kbtext.runs.new_entities import move_entity_rows
    from kbtext.runs.saving import store_derived_run

    settings = run.settings.model_copy(update={"shards": 1})  # The new run has a whole table.
    with resolve_progress(progress) as on_progress:
        updated = Run(settings, data, extend_artifacts(run, data, new_ids, on_progress))
    if not directory:
        return updated
    accumulators = run.stored.read_accumulators() if run.stored else {}
    accumulators = move_entity_rows(accumulators, new_ids, len(data.graph.entities))
    has_metrics = len(data.graph.valid) + len(data.graph.test) <= _MAX_EVALUATED_COUNT
    with directory.acquire_lock():
        _check_unused(directory)  # Another process may have written it meanwhile.
        with directory.replace_run():
            directory.write_data(data)
            directory.write_description(settings, compute_data_fingerprint(settings, data))
            stored = store_derived_run(updated, accumulators, directory, has_metrics=has_metrics)
    return Run(settings, data, updated.artifacts, stored)


def _check_unused(directory: RunDirectory) -> None:
    if directory.has_checkpoint:
        raise InvalidArgumentError(f"{directory.path} already holds a run: choose another --out")
    directory.check_available(overwrite=False)
