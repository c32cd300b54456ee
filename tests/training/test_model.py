import re

import numpy as np
import pytest

from kbtext.data.graph import Graph
from kbtext.ops import grids
from kbtext.training.batches import create_batches
from kbtext.training.multi_step import stack_batches
from tests import reference
from tests.training.helpers import create_model, sample_first_batch


def compile_step(model, stage="hlo"):
    """Return the text of the XLA program of one optimizer step."""
    batch = sample_first_batch(model)
    return model.run_optimizer_step.experimental_get_compiler_ir(batch)(stage=stage)


def test_call_scores_triples(graph):
    model = create_model(graph, dim=4)
    entities, relations = model.entities.table.numpy(), model.get_state().weights["relations"]
    expected = [
        reference.compute_score(model.settings, entities[h], relations[r], entities[t])
        for h, r, t in graph.test
    ]
    np.testing.assert_allclose(model(graph.test), expected, rtol=1e-5)


def test_relations_are_initialized_near_the_identity(graph):
    model = create_model(graph, dim=1, init_scale=1e-9, init_identity=True, init_head=3)
    np.testing.assert_allclose(model.get_state().weights["relations"], [[4, 1, 4, 1]] * 4)


@pytest.mark.parametrize("recipe", [None, "thesis"])
def test_step_is_one_xla_program_without_host_calls(graph, corpus, recipe):
    program = compile_step(create_model(graph, corpus, dim=4, recipe=recipe))
    assert "scatter(" in program
    host_operations = "custom-call(", "outfeed(", "infeed(", "send(", "recv("
    assert not [operation for operation in host_operations if operation in program]


def test_loops_over_chunks_have_known_trip_counts(graph, monkeypatch):
    """Otherwise a GPU would synchronize with the host after each iteration."""
    monkeypatch.setattr(grids, "_MAX_CHUNK_FLOATS", 500)
    model = create_model(graph, dim=4, distance="l1", text_weight=0)
    program = compile_step(model, "optimized_hlo")
    assert 0 < program.count(" while(") == program.count("known_trip_count")


@pytest.mark.parametrize("scorer", ["modele-x", "transr"])
def test_every_matrix_product_requests_full_float32_precision(graph, corpus, scorer):
    program = compile_step(create_model(graph, corpus, dim=4, scorer=scorer))
    assert 0 < program.count(" dot(") == program.count("operand_precision={highest,highest}")


@pytest.mark.parametrize("recipe", [None, "thesis"])
def test_step_makes_no_pass_over_a_large_table(recipe):
    entities = np.arange(5003, dtype=np.int32)
    triples = np.stack([entities[:-1], entities[1:] % 2, entities[1:]], axis=1)
    graph = Graph(list(map(str, entities)), ["r", "s"], triples, triples[:1], triples[:1])
    model = create_model(graph, dim=8, text_weight=0, recipe=recipe)
    batches = next(iter(stack_batches(create_batches(model), model.steps_per_epoch)))
    program = model.run_multi_step.experimental_get_compiler_ir(batches)(stage="optimized_hlo")
    table_operations = set(re.findall(r"= f32\[5003,8\]\S* ([\w-]+)\(", program))
    assert table_operations == {"parameter", "fusion", "scatter"}


@pytest.mark.parametrize("recipe", [None, "thesis"])
@pytest.mark.parametrize("scorer", ["bilinear", "stranse", "ntn"])
def test_no_matrix_is_copied_for_each_triple(scorer, recipe):
    graph = reference.create_random_graph(entity_count=40, triple_count=1600)
    overrides = {"scorer": scorer, "dim": 40, "batch_size": 600, "negatives": 2, "text_weight": 0}
    program = compile_step(create_model(graph, recipe=recipe, **overrides))
    shapes = set(re.findall(r"f32\[([\d,]+)\]", program))
    assert max(np.prod(list(map(int, shape.split(",")))) for shape in shapes) < 600 * 40 * 40 / 2
