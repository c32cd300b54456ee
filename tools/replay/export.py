"""Export training steps as XLA programs, each with the result that TensorFlow computes."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from kbtext.data.datasets import load_dataset
from kbtext.data.graph import Graph
from kbtext.data.textual import read_textual_triples
from kbtext.registry import SCORERS
from kbtext.runs.settings import resolve_settings
from kbtext.text.options import TextOptions
from kbtext.utils.process import prepare_process
from tools.benchmark.inputs import write_input
from tools.replay.step import ExportedStep, VariableSpec, generate_values, project_updates

_DATASET = "FB15k-237"
_TEXT_FILE_NAME = "text.txt"
_RANKING_SCORERS = "complex", "modele-x"
# The settings that are exported in addition to each scorer's defaults.
_FEATURE_OVERRIDES: dict[str, dict[str, Any]] = {
    "thesis": {"config": "thesis"},
    "thesis-distmult": {"config": "thesis", "scorer": "distmult"},
    "text": {"text": _TEXT_FILE_NAME},
    "text-thesis": {"text": _TEXT_FILE_NAME, "config": "thesis"},
    "text-bag-margin": {"text": _TEXT_FILE_NAME, "encoder": "bag", "text_regularization": "margin"},
    "l1": {"distance": "l1"},
    "sgd": {"optimizer": "sgd"},
    "near-negatives": {"near_negatives": 2, "inverse_negatives": True},
    "paths": {"path_weight": 0.5, "chain_weight": 0.5},
    **{loss: {"loss": loss} for loss in ("logistic", "squared", "self-adversarial")},
}


def export_step(graph: Graph, overrides: dict[str, Any], text_directory: Path) -> ExportedStep:
    """Compile and run one step on `graph`. `overrides["text"]` is relative to `text_directory`."""
    import tensorflow as tf

    from kbtext.text.corpus import build_corpus
    from kbtext.training.batches import create_batches
    from kbtext.training.model import JointModel
    from kbtext.training.terms.knowledge_graph import KnowledgeGraphTerm

    overrides = {"dataset": _DATASET, "scorer": "modele-x"} | overrides
    if "text" in overrides:
        overrides["text"] = str(text_directory / overrides["text"])
    recipe = overrides.pop("config", None)
    settings = resolve_settings(overrides, recipe=recipe).resolve_data_defaults(len(graph.train))
    corpus = None
    if settings.text:
        text = read_textual_triples(Path(settings.text), graph)
        corpus = build_corpus(text, None, graph, settings.select(TextOptions))
    model = JointModel(graph, corpus, settings)
    batch = next(iter(create_batches(model)))

    step_function = model.run_optimizer_step
    traced = step_function.get_concrete_function(batch)
    variables_by_handle = {id(variable.handle): variable for variable in traced.variables}
    variables = [variables_by_handle[id(handle)] for handle in traced.captured_inputs]
    # Adagrad takes the square root of its accumulators, so their values must be positive.
    groups = (
        model.entities.optimizer_group,
        model.relations.optimizer_group,
        model.encoder_optimizers,
    )
    accumulator_ids = {id(x.accumulator) for group in groups for x in group.optimizers.values()}
    specs = [
        VariableSpec(list(x.shape), x.dtype.is_floating, id(x) in accumulator_ids)
        for x in variables
    ]
    initial_values = generate_values(specs)
    for variable, value in zip(variables, initial_values, strict=True):
        variable.assign(value)
    program = step_function.experimental_get_compiler_ir(batch)(stage="stablehlo")
    losses = np.array(tf.nest.flatten(step_function(batch)))
    return ExportedStep(
        # JAX rejects TensorFlow's mhlo.copy. A conversion to the same type is equivalent.
        program=program.replace("mhlo.copy", "stablehlo.convert"),
        batch=[tensor.numpy() for tensor in tf.nest.flatten(batch)],
        triple_count=len(batch[KnowledgeGraphTerm.name].triples),
        variables=specs,
        expected_losses=losses,
        expected_updates=np.concatenate(project_updates(initial_values, variables)),
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.replay.export", description=__doc__)
    parser.add_argument("output_directory", type=Path, help="Receives one .npz file per step.")
    output_directory = parser.parse_args().output_directory
    prepare_process()

    write_input("short-text", output_directory)
    graph = load_dataset(_DATASET)
    cases = {name: {"scorer": name} for name in SCORERS.names if SCORERS[name].has_embeddings}
    for name, overrides in (cases | _FEATURE_OVERRIDES).items():
        export_step(graph, overrides, output_directory).save(output_directory / f"{name}.npz")
        print(name, flush=True)
    from tools.replay.ranking import export_ranking  # Imports TensorFlow.

    for name in _RANKING_SCORERS:
        export_ranking(graph, name).save(output_directory / f"rank-{name}.npz")
    (output_directory / _TEXT_FILE_NAME).unlink()


if __name__ == "__main__":
    main()
