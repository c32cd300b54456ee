import numpy as np
import pytest

import kbtext
from tests import reference


@pytest.fixture
def vector_settings(tmp_path):
    """Settings for a graph whose first ten entities have vectors of size 6, and the vectors."""
    vectors = np.random.default_rng(0).normal(size=(10, 6)).astype(np.float32)
    np.savez(tmp_path / "v.npz", labels=[f"e{i}" for i in range(10)], vectors=vectors)
    dataset = reference.write_graph(reference.create_random_graph(), tmp_path / "kb")
    return {"dataset": dataset, "entity_vectors": tmp_path / "v.npz", "scorer": "distmult"}, vectors


def test_entity_vectors_initialize_entities(vector_settings):
    overrides, vectors = vector_settings
    run = kbtext.fit(**overrides, dim=6, epochs=1, learning_rate=1e-9)
    rows = [run.entities.index(f"e{i}") for i in range(10)]
    np.testing.assert_allclose(run.artifacts.weights["entities"][rows], vectors, atol=1e-6)


@pytest.mark.slow
def test_projection_is_learned_and_resumes_without_vector_file(vector_settings, tmp_path):
    overrides = vector_settings[0] | {"dim": 4, "tanh_entities": True, "validate_every": 9}
    uninterrupted = kbtext.fit(**overrides, epochs=2)
    first = kbtext.fit(**overrides, epochs=1, out=tmp_path / "run")
    overrides["entity_vectors"].unlink()
    weights = kbtext.fit(out=tmp_path / "run", resume=True, epochs=2).artifacts.weights
    np.testing.assert_array_equal(weights["entities"], uninterrupted.artifacts.weights["entities"])
    projected = np.tanh(weights["inputs"] @ weights["input_map"])
    np.testing.assert_allclose(weights["entities"], projected, atol=1e-5)
    assert not np.allclose(weights["input_map"], first.artifacts.weights["input_map"])
