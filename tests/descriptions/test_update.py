"""New entities, new graphs, and the ranking of arbitrary triples."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import kbtext
from tests.descriptions.people import CITIES, PEOPLE, SPLITS, describe_person, write_table


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def decode_triples(graph, triples):
    return {(graph.entities[h], graph.relations[r], graph.entities[t]) for h, r, t in triples}


def run_command(*arguments):
    command = [sys.executable, "-m", "kbtext", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_update_adds_entities_and_loses_nothing(described_run, embedded_texts, tmp_path):
    old, files, count = kbtext.load(described_run), read_files(described_run), len(embedded_texts)
    rows = [("Bo", "born_in", "Oslo", 1), ("Cy", "job", "poet", 1), ("p0", "job", "Lima", -1)]
    facts = pd.DataFrame(rows, columns=["head", "relation", "tail", "label"])
    descriptions = {"Al": describe_person("Kyoto", "pilot"), "Cy": describe_person("Lima", "poet")}
    returned = old.update(facts=facts, descriptions=descriptions, out=tmp_path / "new")
    new = kbtext.load(tmp_path / "new")

    assert read_files(described_run) == files
    assert len(embedded_texts) == count + 3
    for split in SPLITS:
        added = {row[:3] for row in rows[:2]} if split == "train" else set()
        assert decode_triples(new.graph, new.graph.get_split(split)) == {*SPLITS[split], *added}
    old_ids = np.arange(old.graph.trained_entity_count)
    new_ids = np.array([new.entities.index(old.entities[x]) for x in old_ids])
    np.testing.assert_array_equal(
        new.embeddings.embed("head", new_ids), old.embeddings.embed("head", old_ids)
    )
    np.testing.assert_array_equal(new.score_tails("Al", "job"), returned.score_tails("Al", "job"))

    expected = {
        ("Al", "job"): "pilot",
        ("Bo", "citizen_of"): "Norway",
        ("Cy", "born_in"): "Lima",
        ("p155", "job"): PEOPLE["p155"][1],
    }
    answers = new.predict_many([(*query, None) for query in expected], top_k=1)
    assert {(x.head, x.relation): x.tail for (x,) in answers} == expected
    assert "Bo" in [
        x.head for x in new.predict(relation="citizen_of", tail="Norway", new_only=True)
    ]
    assert [x.probability for x in new.score_triples([row[:3] for row in rows])] == [1, 1, 0]


@pytest.mark.slow
def test_update_command_extends_refit_and_result_resumes(default_run, tmp_path):
    rows = [("Ann New", "born_in", "Lisbon"), ("Ann New", "occupation", "poet")]
    facts = write_table(tmp_path / "facts.tsv", rows)
    result = run_command("update", default_run, "--facts", facts, "--out", tmp_path / "new")
    assert result.returncode == 0, result.stderr
    run = kbtext.load(tmp_path / "new")
    for model in run, run.before_refit:
        assert model.predict(head="Ann New", relation="nationality")[0].tail == "Portugal"
    epochs = len(run.history) + 1
    stages = {"evidence": "none", "rerank": False, "refit": False}
    resumed = kbtext.fit(out=tmp_path / "new", resume=True, epochs=epochs, **stages)
    assert (len(resumed.history), resumed.entities) == (epochs, run.entities)


def test_update_rejects_invalid_input_before_writing(sample_run, tmp_path):
    facts = write_table(tmp_path / "facts.tsv", [("a", "born in", "Lisbon"), ("b", "born in", "c")])
    for arguments, message in (
        (["--facts", facts, "--out", tmp_path / "new"], "close matches: 'born_in'"),
        (["--descriptions", facts, "--out", tmp_path / "new"], "trained with --descriptions"),
        (["--facts", facts, "--out", sample_run], "already holds a run"),
    ):
        result = run_command("update", sample_run, *arguments)
        assert (result.returncode, message in result.stderr) == (1, True), result.stderr
    assert not (tmp_path / "new").exists()


def test_triples_of_split_give_its_metrics(described_run, tmp_path):
    path = write_table(tmp_path / "triples.tsv", SPLITS["test"])
    result = run_command("evaluate", described_run, "--triples", path, "--json")
    assert (
        json.loads(result.stdout)
        == json.loads((described_run / "metrics.json").read_text())["test"]
    )
    with pytest.raises(kbtext.UnknownLabelError, match="'nobody'"):
        kbtext.load(described_run).evaluate(triples=[("nobody", "job", "poet")])


def test_inference_graph_is_ranked_among_its_own_entities(tmp_path):
    write_table(tmp_path / "train.tsv", [fact for facts in SPLITS.values() for fact in facts])
    facts = [(f"c{i}", "city_in", f"k{i}") for i in range(len(CITIES))]
    facts += [(f"q{i}", "born_in", f"c{i % 5}") for i in range(20)]
    # No citizenship is known, so only the rules of the training graph can find one.
    citizenships = [(f"q{i}", "citizen_of", f"k{i % 5}") for i in range(20)]
    splits = {"inference": facts, "valid": citizenships[:5], "test": citizenships[5:]}
    for name, rows in splits.items():
        write_table(tmp_path / f"{name}.tsv", rows)
    settings = {"scorer": "complex", "dim": 16, "epochs": 15, "evidence": "rules"}
    kbtext.fit(dataset=tmp_path, out=tmp_path / "run", **settings)
    run = kbtext.load(tmp_path / "run")
    assert set(run.entities) == {entity for fact in facts for entity in fact[::2]}
    assert run.evaluate(only="tails")["tail"]["filtered"]["micro"]["hits@1"] == 1
    with pytest.raises(kbtext.InvalidArgumentError, match="inference graph"):
        kbtext.fit(out=tmp_path / "run", resume=True)
