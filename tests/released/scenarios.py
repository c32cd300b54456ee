"""Calls that `create_fixtures.py` records and the tests repeat, by documented names only.

Paths are relative to a fixture directory, which must be the working directory.
"""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import kbtext
import kbtext.extract

FIXTURES = Path(__file__).parent / "fixtures"
HEAD, RELATION, TAIL = "Alan_Turing", "nationality", "United_Kingdom"
TRIPLES = [(HEAD, RELATION, TAIL), (HEAD, "born_in", "Paris"), ("Atlantis", RELATION, TAIL)]
QUERIES = [(HEAD, RELATION, None), (None, RELATION, TAIL), (HEAD, None, TAIL)]
SENTENCE = "Alan Turing was born in London."

_COMMON_SETTINGS = {"dataset": "data", "dim": 8, "min_batches": 4}
RUN_SETTINGS = {
    # Epoch 10 is off the validation schedule, so the checkpoint has `best/` arrays.
    "full": _COMMON_SETTINGS
    | {
        "scorer": "complex",
        "text": "data/text.tsv",
        "evidence": "text+nodes+peers+links+model-n+model-f+paths+rules+ptranse",
        "init_scale": 0.1,
        "word_dim": 4,
        "filters": 8,
        "reader_epochs": 20,
        "epochs": 10,
        "validate_every": 4,
    },
    "thesis": _COMMON_SETTINGS
    | {"config": "thesis", "scorer": "modele-x", "epochs": 4, "validate_every": 2},
    "interrupted": _COMMON_SETTINGS
    | {
        "scorer": "distmult",
        "average_weights": True,
        "tanh_entities": True,
        "entity_vectors": "data/vectors.vec",
        "init_scale": 0.1,
        "epochs": 6,
        "validate_every": 2,
    },
    "none": {"dataset": "data", "scorer": "none"},
}
RESUME_SETTINGS = {
    "full": {"epochs": 12, "dataset": "data", "text": "data/text.tsv", "evidence": "links+rules"},
    "thesis": {"epochs": 6},
    "interrupted": {"dataset": "data"},
    "none": {"evidence": "links+rules", "dataset": "data"},
}
WARM_START_RUNS = ("interrupted",)
SEARCH_SETTINGS = _COMMON_SETTINGS | {"scorer": "transe", "epochs": 2, "validate_every": 1}


class InterruptError(Exception):
    """Stops training from a callback."""


def _interrupt_training(epoch):
    raise InterruptError


def train_run(name, output_directory):
    """Write the run `RUN_SETTINGS[name]`. The interrupted one stops at its first validation."""
    on_check = _interrupt_training if name == "interrupted" else None
    with suppress(InterruptError):
        kbtext.fit(out=output_directory, on_check=on_check, **RUN_SETTINGS[name])


def create_empty_search(output_directory, **settings):
    """Store a search's resolved settings, and time out before its first trial."""
    from kbtext.tuning.search import tune

    with pytest.raises(kbtext.KbtextError, match="minutes"):
        tune(out=output_directory, minutes=1e-12, **settings)


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def read_journal(search_directory):
    lines = Path(search_directory, "trials.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def read_journal_attribute(search_directory, name):
    """Return each value that the journal holds for the Optuna user attribute `name`."""
    attributes = (record.get("user_attr", {}) for record in read_journal(search_directory))
    return [attribute[name] for attribute in attributes if name in attribute]


def serialize_rule(rule):
    fields = ("formula", "body", "head", "support", "confidence")
    return {field: getattr(rule, field) for field in fields}


def serialize_reason(reason):
    if hasattr(reason, "rule"):
        return {"rule": serialize_rule(reason.rule), "facts": reason.facts}
    return list(reason)  # The field names of a textual reason are undocumented.


def serialize_predictions(predictions):
    """Omit `probability`, and the wording of `problem`."""
    return [
        {field: getattr(row, field) for field in ("head", "relation", "tail", "score", "known")}
        | {"reasons": list(map(serialize_reason, row.reasons)), "has_problem": bool(row.problem)}
        for row in predictions
    ]


def serialize_history(history):
    return [{"number": x.number, "losses": x.losses, "valid": x.valid} for x in history]


def omit_classification(metrics):
    """`classification` depends on `probability`, which is compared separately."""
    return {
        key: value for key, value in omit_added_metrics(metrics).items() if key != "classification"
    }


def omit_added_metrics(metrics):
    """Omit the keys that release 0.1.0 did not have."""
    added_keys = {"triples_with_unseen_relation", "overlap", "without_mirrors", "tie_policies"}
    added_keys |= {"precision", "recall"}
    return {
        key: omit_added_metrics(value) if key == "classification" else value
        for key, value in metrics.items()
        if key not in added_keys
    }


def collect_metrics(run):
    return {
        "valid": omit_classification(run.evaluate("valid")),
        "test": omit_classification(run.evaluate()),
        "tails": omit_added_metrics(run.evaluate(split="test", only="tails", types="train")),
        "entities": omit_added_metrics(run.evaluate(split="valid", only="entities", types="file")),
    }


def collect_predictions(run):
    explain = run.settings.text is not None
    options = {"top_k": 3, "explain": explain}
    lists = {
        "tails": run.predict(head=HEAD, relation=RELATION, **options),
        "heads": run.predict(relation=RELATION, tail=TAIL, **options),
        "relations": run.predict(head=HEAD, tail=TAIL, **options),
        "new_by_name": run.predict(head="Alan Turing", relation="speaks", new_only=True, **options),
        "triples": run.score_triples(TRIPLES, explain=explain),
    }
    for index, rows in enumerate(run.predict_many(QUERIES, new_only=True, **options)):
        lists[f"query_{index}"] = rows
    return {name: serialize_predictions(rows) for name, rows in lists.items()}


def collect_scores(run):
    return {
        "entities": run.entities,
        "relations": run.relations,
        "tail_scores": run.score_tails(heads=[HEAD, "London"], relations=RELATION).tolist(),
        "head_scores": run.score_heads(relations=[RELATION], tails=[TAIL]).tolist(),
        "relation_scores": run.score_relations(heads=HEAD, tails=[TAIL, "London"]).tolist(),
    }


def collect_history(run):
    return serialize_history(run.history)


def collect_counted_rules(run):
    return list(map(serialize_rule, run.rules(method="counting")))


def collect_embedding_rules(run):
    options = {"method": "embeddings", "nearest": 10, "min_support": 2, "min_confidence": 0.2}
    return list(map(serialize_rule, run.rules(relation=RELATION, lengths=[2], **options)))


def collect_path_queries(run):
    forward = run.follow(HEAD, ["born_in", "city_in"], top_k=3)
    backward = run.follow(head=TAIL, path=["^nationality", "speaks"], top_k=3, new_only=True)
    return [serialize_predictions(forward), serialize_predictions(backward)]


def collect_path_metrics(run):
    return run.evaluate_paths()


def collect_nearest(run):
    return [list(neighbor) for neighbor in run.nearest(entity=HEAD, top_k=3)]


def collect_curves(run):
    return {name: list(curve) for name, curve in kbtext.extract.precision_recall(run).items()}


def collect_extraction(run):
    pytest.importorskip("en_core_web_sm")
    rows = kbtext.extract.extract(run, sentence=SENTENCE, head=HEAD, tail="London")
    return [list(row) for row in rows]


_ANY_RUN = [collect_metrics, collect_predictions, collect_scores, collect_history]
_EMBEDDING_RUN = [*_ANY_RUN, collect_embedding_rules, collect_path_queries, collect_nearest]
COLLECTORS = {
    "full": [*_EMBEDDING_RUN, collect_path_metrics, collect_curves, collect_extraction],
    "thesis": _EMBEDDING_RUN,
    "interrupted": _EMBEDDING_RUN,
    "none": [*_ANY_RUN, collect_counted_rules],
}


def collect_probabilities(run):
    """Return every result that depends on `probability`, which also orders `discover`."""
    predictions = run.predict(head=HEAD, relation=RELATION, top_k=3) + run.score_triples(TRIPLES)
    return {
        "probabilities": [row.probability for row in predictions],
        "classification": run.evaluate("test")["classification"],
        "discovered": [row.probability for row in run.discover(RELATION, top_k=3)],
    }


def _summarize_training(run):
    return {
        "history": serialize_history(run.history),
        "test": run.evaluate("test", only="entities")["entity"]["filtered"]["micro"],
    }


def resume_run(name):
    return _summarize_training(kbtext.fit(out=name, resume=True, **RESUME_SETTINGS[name]))


def warm_start_run(name):
    """Train for one epoch from the run `name`, which also supplies the scorer's settings."""
    scorer = RUN_SETTINGS[name]["scorer"]
    run = kbtext.fit(dataset="data", start_from=name, scorer=scorer, epochs=1, min_batches=4)
    return _summarize_training(run) | {"dim": run.settings.dim}


def resume_search():
    from kbtext.tuning.search import tune

    tune(out="search", minutes=10, trials=3, resume=True)
    return {
        "settings": read_journal_attribute("search", "settings"),
        "mrr": [record["values"][0] for record in read_journal("search") if record.get("values")],
    }


def export_run(name):
    """Export the run `name`, and return the file names and a sample of the arrays."""
    from kbtext.exports.formats import export

    export(run=kbtext.load(name), out="export")
    summary = {"files": sorted(path.name for path in Path("export").iterdir())}
    if name != "none":
        with np.load("export/embeddings.npz") as arrays:
            summary["arrays"] = {key: arrays[key][:3].tolist() for key in arrays}
    return summary | query_saved_model("export/saved_model")


def query_saved_model(path):
    import tensorflow as tf

    model = tf.saved_model.load(path)
    outputs = {
        "top_tails": model.top_tails(heads=[HEAD], relations=[RELATION], top_k=2),
        "top_heads": model.top_heads(relations=[RELATION], tails=[TAIL], top_k=2),
        "top_relations": model.top_relations(heads=[HEAD], tails=[TAIL], top_k=2),
        "score": model.score(heads=[HEAD], relations=[RELATION], tails=[TAIL]),
    }
    return {
        function: {
            key: value.numpy().astype(str if value.dtype == tf.string else float).tolist()
            for key, value in output.items()
        }
        for function, output in outputs.items()
    }


def _flatten_json(value, path=""):
    if isinstance(value, dict | list | tuple) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flatten_json(item, f"{path}/{key}")
    else:
        yield path, [] if isinstance(value, tuple) else value


def assert_close(actual, expected, *, tolerance=1e-4):
    """Compare nested JSON values. `tolerance` is both the relative and the absolute bound."""
    actual_leaves, expected_leaves = dict(_flatten_json(actual)), dict(_flatten_json(expected))
    differences = {
        path: (actual_leaves.get(path, "<missing>"), value)
        for path, value in expected_leaves.items()
        if actual_leaves.get(path, "<missing>")
        != (pytest.approx(value, rel=tolerance, abs=tolerance) if type(value) is float else value)
    }
    assert not differences, f"(actual, expected) by path: {differences}"
    unexpected_paths = actual_leaves.keys() - expected_leaves.keys()
    assert not unexpected_paths, f"unexpected paths: {sorted(unexpected_paths)}"
