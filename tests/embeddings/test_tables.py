from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from kbtext.embeddings.entity_table import EntityTable
from kbtext.embeddings.options import TableOptions
from kbtext.embeddings.relation_table import RelationTable
from kbtext.embeddings.row_tape import RowTape
from kbtext.scorers import ScorerOptions, build_scorer
from kbtext.storage.checkpoint import ModelState
from kbtext.utils.arrays import SparseRows

OPTIONS = TableOptions(seed=0, init_scale=0.5, optimizer="adagrad", learning_rate=0.1)
PRETRAINED = SparseRows(np.array([2]), np.array([[1, -2, 3]], np.float32))


def create_entity_table(initial_rows=None, **overrides):
    scorer = build_scorer(ScorerOptions("distmult", 4))
    return EntityTable(7, scorer, replace(OPTIONS, **overrides), initial_rows)


def create_relation_table(**overrides):
    return RelationTable(7, build_scorer(ScorerOptions("transr", 4)), replace(OPTIONS, **overrides))


def run_step(table):
    """Minimize the sum of the embeddings of ids 1, 1 and 2."""
    with RowTape(getattr(table, "dense_weights", [])) as tape:
        embeddings = table.look_up(tf.constant([1, 1, 2], tf.int64), tape.gather_rows)
        loss = tf.add_n([tf.reduce_sum(x) for x in tf.nest.flatten(embeddings)])
    table.apply_gradients(tape.compute_gradients(loss))


def test_entity_table_embeds_through_projection_and_tanh():
    table = create_entity_table(PRETRAINED, tanh_entities=True)
    weights = table.get_state().weights
    expected = np.tanh(weights["inputs"] @ weights["input_map"])
    assert weights["inputs"][2].tolist() == [1, -2, 3]
    np.testing.assert_allclose(weights["entities"], expected, atol=1e-6)
    np.testing.assert_allclose(table.embed(np.array([6, 2])), expected[[6, 2]], atol=1e-6)
    np.testing.assert_allclose(np.concatenate(list(table.iterate_chunks(3))), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("create_table", "key"),
    [(create_entity_table, "entities"), (create_relation_table, "relations")],
)
def test_step_changes_only_used_rows_and_no_earlier_state(create_table, key):
    table = create_table()
    before = table.get_state()
    run_step(table)
    after = table.get_state()
    assert after.weights.keys() == after.accumulators.keys() == {key}
    gradients = np.array([0, 2, 1, 0, 0, 0, 0])[:, None] * np.ones_like(before.weights[key])
    np.testing.assert_array_equal(after.accumulators[key], gradients**2)
    changes = after.weights[key] - before.weights[key]
    np.testing.assert_allclose(changes, -0.1 * np.sign(gradients), atol=1e-6)


@pytest.mark.parametrize(
    "create_table",
    [
        create_entity_table,
        lambda **overrides: create_entity_table(PRETRAINED, optimizer="sgd", **overrides),
        create_relation_table,
    ],
    ids=["entities", "projected entities", "relations"],
)
def test_set_state_resumes_exactly(create_table):
    original, restored = create_table(), create_table(seed=1)
    run_step(original)
    restored.set_state(original.get_state())
    run_step(original)
    run_step(restored)
    np.testing.assert_equal(restored.get_state(), original.get_state())


def test_set_state_without_accumulators_leaves_them_unchanged():
    table = create_entity_table()
    run_step(table)
    expected = table.get_state().accumulators
    table.set_state(ModelState({"entities": np.ones((7, 4), np.float32)}, {}))
    np.testing.assert_equal(table.get_state(), ({"entities": np.ones((7, 4))}, expected))
