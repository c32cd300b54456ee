import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import keras
import numpy as np
import pytest

import kbtext
from tests import reference


@pytest.fixture(scope="module")
def run(sample_run):
    return kbtext.load(sample_run)


def test_scores_by_label_match_formula(run):
    triples = run.graph.test[:4]
    heads, tails = ([run.entities[i] for i in triples[:, column]] for column in (0, 2))
    relations = [run.relations[i] for i in triples[:, 1]]
    results = {
        "tail": run.score_tails(heads, relations),
        "head": run.score_heads(relations, tails),
        "relation": run.score_relations(heads, tails),
    }
    tables = run.artifacts.weights["entities"], run.artifacts.weights["relations"]
    for target, scores in results.items():
        expected = [reference.score_candidates(run.settings, *tables, t, target) for t in triples]
        np.testing.assert_allclose(scores, expected, atol=1e-3)


def test_score_tails_broadcasts_one_label_and_accepts_empty_lists(run):
    scores = run.score_tails(["France", "Peru"], "borders")
    np.testing.assert_allclose(scores[1:], run.score_tails("Peru", "borders"), rtol=1e-6)
    assert run.score_tails([], []).shape == (0, len(run.entities))


def approximate_probabilities(predictions):
    """The network behind `probability` rounds differently in batches of different sizes."""
    return [x._replace(probability=pytest.approx(x.probability, rel=1e-5)) for x in predictions]


def test_predictions_are_ordered_and_marked(run):
    h, r, t = run.graph.test[0]
    query = {"head": run.entities[h], "relation": run.relations[r]}
    all_predictions = run.predict(**query, top_k=1000)
    assert run.predict(**query) == approximate_probabilities(all_predictions[:10])
    assert [p.score for p in all_predictions] == sorted(
        run.score_tails(*query.values())[0], reverse=True
    )
    assert {p.tail: p.known for p in all_predictions}[run.entities[t]] == "test"
    assert run.predict(**query, new_only=True) == approximate_probabilities(
        [p for p in all_predictions if not p.known and p.tail != p.head][:10]
    )


def test_predict_many_matches_predict_and_keeps_every_query(run):
    queries = [("Peru", "borders", None), ("nowhere", None, "Peru"), (None, "borders", "Peru")]
    queries += [("Peru", None, "Chile"), queries[0]]
    answers = run.predict_many(queries, top_k=3, new_only=True)
    assert [row.problem for row in answers.pop(1)] == ["unknown head"]
    for (head, relation, tail), rows in zip(queries[:1] + queries[2:], answers, strict=True):
        expected = run.predict(head=head, relation=relation, tail=tail, top_k=3, new_only=True)
        assert [row[:3] for row in rows] == [row[:3] for row in expected]


def test_score_triples_matches_formula_in_any_batch(run):
    entities, relations = run.artifacts.weights["entities"], run.artifacts.weights["relations"]
    labeled = [(run.entities[h], run.relations[r], run.entities[t]) for h, r, t in run.graph.test]
    rows = run.score_triples(labeled)
    expected = [
        reference.compute_score(run.settings, entities[h], relations[r], entities[t])
        for h, r, t in run.graph.test
    ]
    np.testing.assert_allclose([row.score for row in rows], expected, rtol=1e-5)
    assert run.score_triples(labeled[7:8])[0].score == pytest.approx(rows[7].score, rel=1e-6)
    assert {row.known for row in rows} == {"test"}
    assert run.score_triples([]) == []


def test_discovered_facts_are_new_and_in_order_of_probability(run):
    discoveries = run.discover(top_k=1000)
    assert [row[:3] for row in run.discover()] == [row[:3] for row in discoveries[:10]]
    assert not any(row.known or row.head == row.tail for row in discoveries)
    assert (np.diff([row.probability for row in discoveries]) < 1e-6).all()
    capitals = run.graph.concatenate_splits()[
        run.graph.concatenate_splits()[:, 1] == run.relations.index("has_capital")
    ]
    assert not {row.head for row in run.discover("has_capital")} & {
        run.entities[i] for i in capitals[:, 0]
    }
    assert {row.relation for row in run.discover("borders")} == {"borders"}


def test_nearest_returns_highest_cosines(run):
    vectors = dict(zip(run.entities, run.artifacts.weights["entities"], strict=True))
    # The default model's entities have length 1.
    expected = sorted(vectors, key=lambda label: -vectors[label] @ vectors["Peru"])[1:4]
    assert [row.entity for row in run.nearest("Peru", top_k=3)] == expected


def test_every_query_raises_on_nan_weight(sample_run):
    run = kbtext.load(sample_run)
    run.artifacts.weights["entities"][run.entities.index("Peru")] = np.nan
    for query in (
        lambda: run.predict(head="Chile", relation="borders"),
        lambda: run.score_triples([("Peru", "borders", "Chile")]),
        lambda: run.nearest("Chile"),
        run.evaluate,
    ):
        with pytest.raises(kbtext.KbtextError, match="not finite"):
            query()


def test_predict_returns_no_inverse_relations(run):
    predictions = run.predict(head="France", tail="Spain", top_k=99)
    assert sorted(p.relation for p in predictions) == sorted(run.relations)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (
            {"head": "frannce", "relation": "borders"},
            "unknown head 'frannce'; close matches: 'France'",
        ),
        ({"head": "France"}, "expected two of"),
        (
            {"head": "France", "tail": "Spain", "top_k": 0},
            "top_k: expected greater than or equal to 1",
        ),
    ],
)
def test_predict_rejects_invalid_query(run, query, message):
    with pytest.raises(kbtext.KbtextError, match=message):
        run.predict(**query)


@pytest.mark.slow
def test_moved_run_loads_without_its_dataset(tmp_path):
    labels = ["NA", "null", "nan", "007", "7", "1e3", '"Weird Al', "Zürich"]
    graph = replace(reference.create_random_graph(8, 4, 64), entities=labels)
    dataset = reference.write_graph(graph, tmp_path / "data")
    trained = kbtext.fit(dataset=dataset, out=tmp_path / "run", scorer="modele-x", dim=4, epochs=1)
    shutil.rmtree(dataset)
    loaded = kbtext.load((tmp_path / "run").rename(tmp_path / "moved"))
    assert sorted(loaded.entities) == sorted(labels)
    # Zürich is only in test, so it is no answer.
    assert {p.tail for p in loaded.predict(head="7", relation="r0")} == set(labels[:-1])
    np.testing.assert_array_equal(
        loaded.score_tails(labels, "r0"), trained.score_tails(labels, "r0")
    )
    assert loaded.evaluate("valid") == trained.evaluate("valid")


@pytest.mark.parametrize("name", ["run.json", "labels.json", "splits.npz", "checkpoint.npz"])
def test_load_names_corrupt_file(sample_run, tmp_path, name):
    file = shutil.copytree(sample_run, tmp_path / "run") / name
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(kbtext.CorruptRunError, match=f"{name} is corrupt"):
        kbtext.load(file.parent)


def test_reading_text_raises_after_run_is_moved(sample_run, tmp_path):
    run = kbtext.load(directory := shutil.copytree(sample_run, tmp_path / "run"))
    directory.rename(tmp_path / "moved")
    with pytest.raises(kbtext.KbtextError, match="not a run directory"):
        run.predict(head="Peru", relation="borders", explain=True)


def test_load_rejects_pickle(sample_run, tmp_path):
    directory = shutil.copytree(sample_run, tmp_path / "run")
    np.savez(directory / "checkpoint.npz", history=np.array([{}], object))
    with pytest.raises(kbtext.KbtextError, match="allow_pickle=False"):
        kbtext.load(directory)


def test_load_rejects_newer_format(sample_run, tmp_path):
    file = shutil.copytree(sample_run, tmp_path / "run") / "run.json"
    file.write_text(json.dumps({"format_version": 99}))
    with pytest.raises(kbtext.KbtextError, match="upgrade kbtext"):
        kbtext.load(file.parent)


def test_model_is_keras_model_with_trained_weights(run):
    triples, weights = run.graph.test, run.artifacts.weights
    entities, relations = weights["entities"], weights["relations"]
    expected = [
        reference.compute_score(run.settings, entities[h], relations[r], entities[t])
        for h, r, t in triples
    ]
    assert isinstance(run.model, keras.Model)
    np.testing.assert_allclose(run.model(triples), expected, rtol=1e-5)
    np.testing.assert_equal(run.model.get_state().weights, weights)


def test_concurrent_predictions_match_sequential_ones(evidence_run):
    def predict(run, head):
        return run.predict(head=head, relation="borders", new_only=True, explain=True)

    run = kbtext.load(evidence_run)
    expected = [predict(run, head) for head in run.entities[:16]]
    with ThreadPoolExecutor(8) as executor:
        results = executor.map(partial(predict, kbtext.load(evidence_run)), run.entities[:16])
    assert list(results) == expected


def test_errors_have_specific_types(run):
    with pytest.raises(kbtext.UnknownLabelError):
        run.score_tails("nowhere", "borders")
    with pytest.raises(kbtext.InvalidArgumentError, match="lengths"):
        run.rules(lengths=[4])
