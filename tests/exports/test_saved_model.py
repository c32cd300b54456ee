import json
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import kbtext
from kbtext.config import Settings
from kbtext.data.training_data import TrainingData
from kbtext.evidence.evidence import Evidence
from kbtext.evidence.signals import build_signal
from kbtext.exports.formats import export
from kbtext.registry import SCORERS
from kbtext.runs.artifacts import RunArtifacts
from kbtext.runs.run import Run
from kbtext.scorers import Scorer, ScorerOptions, build_scorer
from tests import reference

CASES = {
    "every scorer": {"scorer": "+".join(SCORERS.built_in), "reciprocal": False},
    "reciprocal l1 with evidence": {"scorer": "modele-x+transe", "distance": "l1"},
    "registered scorer": {"scorer": "weighted-maximum"},
}
HEADS, RELATIONS, TAILS = ["e3", "e0", "e3"], ["r2", "r0", "r1"], ["e7", "e18", "e3"]


class WeightedMaximum(Scorer):
    """A user's scorer, which defines only the two required methods."""

    def shapes(self):
        return {"weights": tf.TensorShape([self.dim])}

    def score(self, head, parameters, tail):
        return tf.reduce_max(tf.tanh(head * parameters["weights"] + 0.5 * tail), axis=-1)


@pytest.fixture(scope="module")
def registered_scorer():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SCORERS, "_specs", dict(SCORERS._specs))
        kbtext.register_scorer("weighted-maximum", WeightedMaximum)
        yield


@pytest.fixture(scope="module", params=CASES)
def run(request, registered_scorer):
    settings, graph = Settings(dim=8, **CASES[request.param]), reference.create_random_graph()
    graph.entity_names["e5"] = "Five"
    scorer, rng = build_scorer(settings.select(ScorerOptions)), np.random.default_rng(0)
    shapes = {"entities": (20, scorer.entity_size), "relations": (4, scorer.relation_size)}
    weights = {name: rng.normal(0, 0.5, s).astype(np.float32) for name, s in shapes.items()}
    facts = graph.train
    signals = {
        name: build_signal(triples, rng.random(len(facts)), np.arange(len(facts)))
        for name, triples in (("triples", facts), ("pairs", facts * [1, 0, 1] - [0, 1, 0]))
    }
    evidence = Evidence(graph, signals, rng.normal(size=(2, 4)).astype(np.float32), 0)
    artifacts = RunArtifacts([], weights, evidence if settings.reciprocal else None)
    return Run(settings, TrainingData(graph), artifacts)


@pytest.fixture(scope="module")
def model(run, tmp_path_factory):
    (path,) = export(run, tmp_path_factory.mktemp("export"), formats=["saved_model"])
    return tf.saved_model.load(path)


def decode_strings(tensor):
    return np.char.decode(tensor.numpy().astype(bytes)).tolist()


@pytest.mark.parametrize(
    ("target", "query_labels"),
    [("tails", (HEADS, RELATIONS)), ("heads", (RELATIONS, TAILS)), ("relations", (HEADS, TAILS))],
)
def test_top_k_matches_run_scores(run, model, target, query_labels):
    # The graph's last entity and last relation are not in train.
    labels = np.array(run.relations if target == "relations" else run.entities)[:-1]
    scores = getattr(run, f"score_{target}")(*query_labels)[:, :-1]
    find_top_k = getattr(model, f"top_{target}")
    answers = find_top_k(*query_labels, 1000)
    assert decode_strings(answers["labels"]) == labels[np.argsort(-scores)].tolist()
    np.testing.assert_allclose(answers["scores"], -np.sort(-scores), atol=1e-4)
    assert decode_strings(answers["names"]) == [
        [{"e5": "Five"}.get(label, label) for label in row]
        for row in decode_strings(answers["labels"])
    ]
    assert decode_strings(find_top_k(*query_labels)["labels"]) == [
        row[:10] for row in decode_strings(answers["labels"])
    ]


def test_serving_default_answers_rest_instances(sample_run, tmp_path):
    """TF Serving stacks the `instances` of a request, runs a session, and unstacks each output."""
    run = kbtext.load(sample_run)
    (path,) = export(run, tmp_path, formats=["saved_model"])
    instances = [{"head": head, "relation": "borders"} for head in ("Peru", "Chile", "Spain")]
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        meta_graph = tf.compat.v1.saved_model.load(session, ["serve"], str(path))
        signature = meta_graph.signature_def["serving_default"]
        feeds = {x.name: [row[key] for row in instances] for key, x in signature.inputs.items()}
        outputs = session.run({key: x.name for key, x in signature.outputs.items()}, feeds)
    assert signature.method_name == "tensorflow/serving/predict"
    assert {output.shape for output in outputs.values()} == {(3, 10)}
    expected_ids = np.argsort(-run.score_tails("Spain", "borders")[0])[:10]
    assert [x.decode() for x in outputs["labels"][2]] == [run.entities[i] for i in expected_ids]


def test_empty_batch_returns_empty_outputs(model):
    assert model.top_tails([], [], 3)["labels"].shape == (0, 3)
    assert model.score([], [], [])["scores"].shape == (0,)


def test_score_preserves_order_and_returns_nan_for_unknown_label(run, model):
    expected = run.score_relations(HEADS, TAILS)[range(3), [2, 0, 1]]
    scores = model.score(["unknown", *HEADS], ["r0", *RELATIONS], ["e1", *TAILS])["scores"]
    np.testing.assert_allclose(scores, [np.nan, *expected], atol=1e-4)
    assert model.score(HEADS[:1], RELATIONS[:1], TAILS[:1])["scores"][0] == scores[1]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ((["e1", "unknown"], ["r0", "r0"]), "head is not in train.*unknown"),
        ((["e1"], ["r3"]), "relation is not in train.*r3"),
        ((["e1"], ["r0", "r1"]), "same length"),
        ((["e1"], ["r0"], 0), "top_k"),
    ],
)
def test_top_tails_raises_on_invalid_query(model, query, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        model.top_tails(*query)


def test_saved_model_loads_without_kbtext(sample_run, tmp_path):
    run = kbtext.load(sample_run)
    (path,) = export(run, tmp_path, formats=["saved_model"])
    code = f"""
import json, sys
sys.modules.update(kbtext=None, tensorflow_text=None, numba=None)
import tensorflow as tf
model = tf.saved_model.load({str(path)!r})
answers = model.signatures["top_tails"](
    heads=tf.constant(["Peru"]), relations=tf.constant(["borders"]), top_k=tf.constant(5)
)
print(json.dumps([label.decode() for label in answers["labels"].numpy()[0]]))
"""
    result = subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE, check=True)
    expected_ids = np.argsort(-run.score_tails("Peru", "borders")[0])[:5]
    assert json.loads(result.stdout) == [run.entities[i] for i in expected_ids]
