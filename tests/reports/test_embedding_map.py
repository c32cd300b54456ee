import numpy as np

from kbtext.config import Settings
from kbtext.data.training_data import TrainingData
from kbtext.reports.embedding_map import build_embedding_map
from kbtext.runs.artifacts import RunArtifacts
from kbtext.runs.run import Run
from tests.reference import create_random_graph


def create_run(entity_vectors):
    weights = {"entities": np.float32(entity_vectors), "relations": np.eye(4, dtype=np.float32)}
    return Run(Settings(), TrainingData(create_random_graph()), RunArtifacts([], weights))


def test_build_embedding_map_keeps_similar_vectors_adjacent():
    noise = np.random.default_rng(0).normal(0, 0.05, (20, 3))
    points = build_embedding_map(create_run(np.eye(3)[np.arange(20) % 3] + noise), "head").points
    assert {point.label for point in points} == {f"e{i}" for i in range(19)}  # e19 is not in train.
    for point in points:
        _, nearest, *_ = sorted(points, key=lambda p: np.hypot(p.x - point.x, p.y - point.y))
        assert int(nearest.label[1:]) % 3 == int(point.label[1:]) % 3


def test_build_embedding_map_returns_none_for_too_few_distinct_vectors():
    run = create_run(np.ones((20, 3)))
    assert build_embedding_map(run, "head") is build_embedding_map(run, "relation") is None
