from dataclasses import replace

import numpy as np
import pytest

from kbtext.evidence import updates
from kbtext.evidence.context import EvidenceContext
from kbtext.evidence.evidence import Evidence
from kbtext.evidence.sources import compute_signals
from kbtext.evidence.updates import SignalUpdate
from tests.reference import create_random_graph

GRAPH = create_random_graph(40, 3, 600)
OLD_GRAPH, IDS = replace(GRAPH, train=GRAPH.train[:-3]), np.arange(40)
NAMES = "peers: head", "peers: tail", "links", "paths", "rules"


def run_sources(graph, update=None):
    sources = "peers", "links", "paths", "rules"
    return compute_signals(EvidenceContext(sources, graph, None, None, update=update))


def select_entries(signal, is_selected=lambda triple: True):
    entries = zip(map(tuple, signal.triples.tolist()), signal.values.tolist(), strict=True)
    selected = [(triple, value) for triple, value in entries if is_selected(triple)]
    assert len(dict(selected)) == len(selected) > 0
    return dict(selected)


@pytest.fixture(scope="module")
def old_signals():
    evidence = Evidence(OLD_GRAPH, run_sources(OLD_GRAPH), np.ones((5, 3), np.float32), 0)
    arrays = {key: np.asarray(value) for key, value in evidence.to_arrays().items()}
    return Evidence.from_arrays(OLD_GRAPH, arrays).signals


@pytest.mark.parametrize("changed_count", [0, 10, 40])
def test_update_on_the_same_graph_reproduces_the_signals(old_signals, changed_count):
    signals = run_sources(OLD_GRAPH, SignalUpdate(old_signals, changed_count > IDS))
    for name in NAMES:
        assert select_entries(signals[name]) == pytest.approx(select_entries(old_signals[name]))


def test_update_recomputes_only_the_entries_of_changed_entities(old_signals, monkeypatch):
    evidence = Evidence(OLD_GRAPH, old_signals, np.ones((5, 3), np.float32), 0)
    assert SignalUpdate.from_evidence(evidence, GRAPH, IDS) is None
    monkeypatch.setattr(updates, "_MIN_FACT_COUNT", 0)
    update = SignalUpdate.from_evidence(evidence, GRAPH, IDS)
    changed = set(GRAPH.train[-3:, ::2].ravel().tolist())
    assert set(np.flatnonzero(update.is_changed)) == changed

    actual, recomputed = (
        run_sources(GRAPH, update),
        run_sources(GRAPH, replace(update, is_changed=IDS >= 0)),
    )
    for name in ("paths", "rules"):
        expected = select_entries(old_signals[name], lambda x: changed.isdisjoint(x[::2]))
        expected |= select_entries(recomputed[name], lambda x: not changed.isdisjoint(x[::2]))
        assert select_entries(actual[name]) == pytest.approx(expected)
        assert (actual[name].rules.heads[actual[name].reasons] == actual[name].triples[:, 1]).all()
    assert select_entries(actual["paths"]) != select_entries(old_signals["paths"])


def test_small_updates_accumulate_until_the_signals_are_built_again(monkeypatch):
    monkeypatch.setattr(updates, "_MIN_FACT_COUNT", 0)
    monkeypatch.setattr(updates, "_MIN_DEGREE_GROWTH", 0.2)
    graph, hub_changes = OLD_GRAPH, []
    evidence = Evidence(graph, {}, np.ones((0, 3), np.float32), 0)
    for tail in range(1, 39):
        graph = replace(graph, train=np.vstack([graph.train, [0, 2, tail]], dtype=np.int32))
        if not (update := SignalUpdate.from_evidence(evidence, graph, IDS)):
            break
        assert update.is_changed[[0, tail]].any()
        hub_changes.append(bool(update.is_changed[0]))
        arrays = replace(evidence, baseline=update.baseline).to_arrays()
        evidence = Evidence.from_arrays(graph, {key: np.asarray(x) for key, x in arrays.items()})
    assert len(hub_changes) == len(OLD_GRAPH.train) // 20
    assert set(hub_changes[10:]) == {False, True}


def test_signals_that_were_stored_without_parameters_are_built_again(old_signals):
    signals = {name: replace(x, rule_parameters=None) for name, x in old_signals.items()}
    actual, expected = run_sources(GRAPH, SignalUpdate(signals, IDS < 5)), run_sources(GRAPH)
    assert select_entries(actual["paths"]) == select_entries(expected["paths"])
