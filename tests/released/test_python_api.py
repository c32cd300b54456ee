"""Documented Python names that the comparisons in `test_saved_runs.py` do not cover."""

import logging
import math
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest

import kbtext
from tests.released.scenarios import HEAD, RELATION, TAIL, TRIPLES, read_json


def test_fit_takes_triples_start_from_and_callbacks(release_directory, capsys, caplog):
    text = "".join(Path(f"data/{split}.tsv").read_text() for split in ("train", "valid", "test"))
    triples = [tuple(line.split("\t")) for line in text.splitlines()]
    validated_epochs, fractions = [], []
    with caplog.at_level(logging.INFO, logger="kbtext"):
        run = kbtext.fit(
            dataset=triples,
            scorer="complex",
            start_from="full",
            epochs=3,
            validate_every=2,
            out="none",
            overwrite=True,
            resume=False,
            on_check=validated_epochs.append,
            progress=lambda fraction, message: fractions.append(fraction),
        )
    assert [epoch.number for epoch in run.history] == [1, 2, 3]
    assert validated_epochs == run.history[1:]
    assert all(epoch.seconds > 0 and epoch.losses for epoch in run.history)
    assert not run.history[0].valid
    assert 0 < run.history[-1].valid["mrr"] <= 1
    assert fractions and fractions == sorted(fractions)
    assert kbtext.load("none").settings.dim == 8  # Inherited from `start_from`.
    assert any(record.name.partition(".")[0] == "kbtext" for record in caplog.records)
    assert not capsys.readouterr().out


def test_invalid_input_raises_kbtext_error(release_directory):
    with pytest.raises(kbtext.KbtextError, match="dim"):
        kbtext.fit(dim=0)
    with pytest.raises(kbtext.KbtextError, match="overwrite"):
        kbtext.fit(dataset="data", out="thesis")
    with pytest.raises(kbtext.KbtextError):
        kbtext.load("data")
    with pytest.raises(kbtext.KbtextError, match=HEAD):
        kbtext.load("thesis").predict(head="Alan_Turin", relation=RELATION)


def test_settings_are_attributes(release_directory):
    settings, stored = kbtext.load("full").settings, read_json("full/run.json")["settings"]
    assert {name: getattr(settings, name) for name in stored} == stored


@pytest.mark.usefixtures("probability_models")
def test_results_unpack_in_documented_order(release_directory):
    run = kbtext.load("full")
    prediction, _, unscored = run.score_triples(triples=TRIPLES, explain=True)
    firing = prediction.reasons[0]
    for result, class_name, fields in [
        (prediction, "Prediction", "head relation tail score probability known reasons problem"),
        (firing, "Firing", "rule facts"),
        (firing.rule, "Rule", "formula body head support confidence"),
    ]:
        assert type(result).__name__ == class_name
        assert tuple(result) == tuple(getattr(result, field) for field in fields.split())
    assert unscored.score is None
    assert "head" in unscored.problem


@pytest.mark.usefixtures("probability_models")
def test_discover_returns_new_triples(release_directory):
    run = kbtext.load("full")
    rows = run.discover(relation=RELATION, top_k=3, explain=True)
    assert [(row.relation, row.known) for row in rows] == [(RELATION, None)] * 3
    assert len(run.discover()) == len(run.predict(head=HEAD, relation=RELATION)) == 10


def test_exported_files_follow_documented_format(release_directory):
    import tensorflow as tf

    from kbtext.exports.formats import export

    export(kbtext.load("thesis"), "export")
    with np.load("export/embeddings.npz") as arrays:
        for kind, key in [("entities", "entity_vectors"), ("relations", "relation_vectors")]:
            header, *rows = map(str.split, Path(f"export/{kind}.vec").read_text().splitlines())
            assert tuple(map(int, header)) == arrays[key].shape
            assert [unquote(row[0]) for row in rows] == arrays[kind].tolist()
            assert (np.array([row[1:] for row in rows], np.float32) == arrays[key]).all()

    model = tf.saved_model.load("export/saved_model")
    assert set(model.signatures) >= {"top_tails", "top_heads", "top_relations", "score"}
    assert model.top_tails([HEAD], [RELATION])["labels"].shape == (1, 10)
    assert model.top_heads([RELATION], [TAIL], 3)["names"].shape == (1, 3)
    inputs = {"heads": [HEAD], "tails": [TAIL], "top_k": 2}
    output = model.signatures["top_relations"](**{k: tf.constant(v) for k, v in inputs.items()})
    assert output["scores"].shape == (1, 2)
    assert math.isnan(model.score(["Atlantis"], [RELATION], [TAIL])["scores"][0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="Atlantis"):
        model.top_tails(["Atlantis"], [RELATION], 3)


def test_documented_calls_accept_run_that_names_no_scorer(default_run, tmp_path):
    import tensorflow as tf

    from kbtext.exports.formats import export
    from kbtext.reports.page import write_report

    run = kbtext.load(default_run)
    assert run.rules("nationality", lengths=[2])
    assert run.follow("Peru", ["has_capital", "city_in"], top_k=1)[0].tail == "Peru"
    assert len(run.nearest("Peru", top_k=3)) == 3
    assert run.evaluate_paths()
    write_report(runs=[default_run], out=tmp_path / "report.html")
    export(run, tmp_path / "export")
    model = tf.saved_model.load(tmp_path / "export/saved_model")
    queries = run.label_index.encode_queries({"head": "Peru", "relation": "has_capital"})
    expected = np.sort(run.trained_model.first_stage.score_candidates(queries, "tail"))[:, :-4:-1]
    np.testing.assert_allclose(
        model.top_tails(["Peru"], ["has_capital"], 3)["scores"], expected, atol=1e-4
    )


def test_path_between_returns_dependency_path():
    pytest.importorskip("en_core_web_sm")
    from kbtext.align.parser import load_parser
    from kbtext.align.paths import path_between

    nlp = load_parser("en_core_web_sm")
    path = path_between("Gates founded Microsoft.", (0, 5), (14, 23), nlp)
    assert path == "[XXX]:<-nsubj>:founded:<dobj>:[YYY]"


def test_two_sided_subclass_declares_operators():
    import tensorflow as tf

    from kbtext.scorers.operators import Diagonal
    from kbtext.scorers.two_sided import TwoSided

    class ModelEX(TwoSided):
        head = tail = Diagonal()
        is_distance = True

    scorer = ModelEX(2)
    assert [list(shape) for shape in scorer.shapes().values()] == [[2], [2]]
    parameters = {name: tf.fill(shape, 2.0) for name, shape in scorer.shapes().items()}
    score = scorer.score(tf.constant([[4.0, 5.0]]), parameters, tf.constant([[1.0, 1.0]]))
    assert score.numpy() == pytest.approx([-10])


def test_scorer_subclass_needs_only_shapes_and_score():
    import tensorflow as tf

    from kbtext.scorers.base import Scorer

    class WeightedProduct(Scorer):
        def shapes(self):
            return {"weights": tf.TensorShape([2])}

        def score(self, head, parameters, tail):
            return tf.reduce_sum(head * parameters["weights"] * tail, axis=-1)

    entities, parameters = tf.constant([[1.0, 2.0]]), {"weights": tf.constant([[3.0, 4.0]])}
    assert WeightedProduct(2).score(entities, parameters, entities).numpy() == pytest.approx([19])
