import logging
import shutil
from itertools import product

import numpy as np
import pytest

import kbtext
from kbtext.data.graph import Graph
from kbtext.data.training_data import TrainingData
from kbtext.prediction.probability import ProbabilityModel


def create_model(facts, held_out_count, p, negatives=()):
    facts = np.array(facts, np.int32)
    labels = list(map(str, range(300)))
    train, valid, test = np.split(facts, [len(facts) - held_out_count, len(facts) - 2])
    negatives = {"train": np.array(negatives, np.int32).reshape(-1, 3)}
    data = TrainingData(Graph(labels, ["r"], train, valid, test), negatives=negatives)
    return ProbabilityModel(lambda triples: np.full(len(triples), np.log(p / (1 - p))), data)


@pytest.mark.parametrize("fraction", [0.1, 0.2])
def test_probability_matches_formula(fraction):
    facts = [(i + 1, 0, 0) for i in range(90)] + [(i + 1, 0, i + 2) for i in range(10)]
    model = create_model(facts, 10, p=0.2, negatives=[(7, 0, 9)])
    missing_count = 100 * fraction / (1 - fraction)
    triples = np.array([(3, 0, 30), facts[0], facts[-1], (7, 0, 9)], np.int32)
    expected = [missing_count / 10 * 0.2 / 0.8, np.inf, np.inf, 0]
    np.testing.assert_allclose(model.estimate_probabilities(triples, fraction), expected)


def test_absent_mirrors_share_expected_missing_facts():
    lone_facts = [(2 * i, 0, 2 * i + 1) for i in range(100, 130)]
    pairs = [(2 * i + side, 0, 2 * i + 1 - side) for i in range(85) for side in (0, 1)]
    model = create_model(lone_facts + pairs, 10, p=0.2)
    assert model.absent_mirrors.tolist() == [[t, r, h] for h, r, t in lone_facts]
    # A tenth of the 200 facts are expected to have lost their mirror, and 30 have none.
    np.testing.assert_allclose(model.estimate_probabilities(model.absent_mirrors, 0.1), 20 / 30)


@pytest.mark.slow
def test_probabilities_of_all_new_triples_sum_to_missing_count(default_run):
    run = kbtext.load(default_run)
    triples = list(product(run.entities[::3], run.relations, run.entities))
    total = 3 * sum(x.probability for x in run.score_triples(triples) if not x.known)
    missing_count = len(run.graph.concatenate_splits()) / 9
    assert missing_count / 2 < total < 2 * missing_count


def test_triple_has_one_probability_in_every_method(default_run):
    run = kbtext.load(default_run)
    for fact in run.discover(top_k=3):
        query = dict(zip(("head", "relation", "tail"), fact[:3], strict=True))
        rows = run.score_triples([fact[:3]])
        for target, label in query.items():
            rows += run.predict(**query | {target: None}, candidates=[label])
        assert [row.probability for row in rows] == pytest.approx([fact.probability] * 4, rel=1e-4)
    answers = run.predict(head="Peru", relation="borders")
    assert {answer.probability for answer in answers if answer.known} == {1}


def test_model_is_fitted_on_first_use_and_cached(sample_run, tmp_path, caplog):
    directory = shutil.copytree(sample_run, tmp_path / "run")
    (directory / "probability.npz").unlink(missing_ok=True)
    with caplog.at_level(logging.INFO):
        first, second = (kbtext.load(directory).discover() for _ in range(2))
    assert first == second
    assert caplog.text.count("Fitting the probability model") == 1
    kbtext.fit(out=directory, resume=True, evidence="nodes")
    assert not (directory / "probability.npz").exists()
