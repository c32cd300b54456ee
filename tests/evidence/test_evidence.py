import shutil
from unittest.mock import Mock

import numpy as np
import pytest

import kbtext
from kbtext.data.graph import COLUMN
from kbtext.errors import CorruptRunError
from kbtext.evidence.evidence import Evidence
from kbtext.evidence.signals import WILDCARD_ID
from tests.evidence.helpers import create_random_ranker, create_signal
from tests.reference import create_random_graph
from tests.released.scenarios import FIXTURES


def test_build_signal_keeps_the_highest_value_of_duplicates():
    signal = create_signal([[1, 0, 2], [2, 0, 1], [1, 0, 2]], [0.25, 1, 0.5])
    assert sorted(zip(signal.values, signal.reasons, strict=True)) == [(0.5, 2), (1, 1)]


@pytest.mark.parametrize(
    "triples",
    [[[0, 0, 20]], [[WILDCARD_ID, 0, WILDCARD_ID]], [[0, 4, 1]], [[0, 0, 1], [0, 0, WILDCARD_ID]]],
)
def test_from_arrays_rejects_ids_outside_the_graph(triples):
    graph, signals = create_random_graph(), {"invalid": create_signal(triples)}
    arrays = Evidence(graph, signals, np.ones((1, 4), np.float32), 0).to_arrays()
    with pytest.raises(ValueError, match="'invalid' do not match the graph"):
        Evidence.from_arrays(graph, {key: np.asarray(x) for key, x in arrays.items()})


@pytest.mark.parametrize("block_size", [3, 1024])
@pytest.mark.parametrize("target", COLUMN)
def test_ranker_adds_the_dense_weighted_sum_of_signals(target, block_size, monkeypatch):
    monkeypatch.setattr("kbtext.ranking.batching._MAX_BLOCK_SIZE", block_size)
    graph, rng = create_random_graph(), np.random.default_rng(1)
    facts = graph.concatenate_splits()
    signals = {
        "triples": create_signal(facts[::2], rng.random(120)),
        "pairs": create_signal(facts[::3] * [1, 0, 1] + [0, WILDCARD_ID, 0]),
        "tails": create_signal(facts[::5] * [0, 1, 1] + [WILDCARD_ID, 0, 0]),
    }
    weights = rng.normal(size=(3, 4)).astype(np.float32)
    dense = np.zeros((20, 4, 20))
    for signal, relation_weights in zip(signals.values(), weights, strict=True):
        for triple, value in zip(signal.triples, signal.values, strict=True):
            h, r, t = (slice(None) if x == WILDCARD_ID else x for x in triple)
            dense[h, r, t] += value * relation_weights[r]

    baseline, queries = create_random_ranker(graph), graph.test
    ranker = create_random_ranker(graph, Evidence(graph, signals, weights, 0))
    query_ids = tuple(np.delete(queries, COLUMN[target], axis=1).T)
    actual = ranker.score_candidates(queries, target) - baseline.score_candidates(queries, target)
    np.testing.assert_allclose(actual, np.moveaxis(dense, COLUMN[target], 2)[query_ids], atol=1e-5)
    actual = ranker.score_triples(queries) - baseline.score_triples(queries)
    np.testing.assert_allclose(actual, dense[tuple(queries.T)], atol=1e-5)


def test_interrupted_evidence_change_leaves_run_files_unchanged(
    evidence_run, tmp_path, monkeypatch
):
    directory = shutil.copytree(evidence_run, tmp_path / "run")
    expected = {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}
    interrupt = Mock(side_effect=KeyboardInterrupt)
    monkeypatch.setattr("kbtext.evidence.nodes.compute_node_signals", interrupt)
    with pytest.raises(KeyboardInterrupt):
        kbtext.fit(out=directory, resume=True, evidence="nodes")
    assert {name: (directory / name).read_bytes() for name in expected} == expected


def test_load_rejects_evidence_from_a_larger_graph(tmp_path):
    # A released run has no checksums, which would reject any edit first.
    path = shutil.copytree(FIXTURES / "0.1.0/full", tmp_path / "run") / "evidence.npz"
    arrays = dict(np.load(path))
    arrays["rules/triples"][0, 2] = 10**6
    np.savez(path, **arrays)
    with pytest.raises(CorruptRunError, match=r"evidence\.npz is corrupt"):
        kbtext.load(path.parent).evaluate()
