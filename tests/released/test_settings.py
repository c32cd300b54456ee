"""Documented setting names, values and defaults, and the bundled recipes' names."""

from pathlib import Path

import pytest

from tests.released.scenarios import create_empty_search, read_journal_attribute

# As docs/settings.md of 0.1.0 states them. `scorer` is omitted: its default is not pinned.
DEFAULTS = {
    "dim": 100,
    "distance": "l2",
    "slices": 4,
    "reverse_sign": False,
    "reciprocal": True,
    "unit_entities": False,
    "init_scale": 0.001,
    "start_from": None,
    "init_identity": False,
    "init_head": 0.0,
    "tanh_entities": False,
    "entity_vectors": None,
    "name_vectors": None,
    "loss": "softmax",
    "margin": 1.0,
    "logit_scale": 1.0,
    "square_scores": False,
    "logit_offset": 0.0,
    "adversarial_temperature": 1.0,
    "shared_negatives": True,
    "negatives": 512,
    "frequent_share": 0.5,
    "near_negatives": 0,
    "negative_types": "none",
    "relation_negatives": 64,
    "inverse_negatives": False,
    "relation_weight": 0.25,
    "n3": 0.0,
    "relation_l2": 0.0,
    "dropout": 0.0,
    "optimizer": "adagrad",
    "learning_rate": 0.1,
    "batch_size": 1024,
    "min_batches": 20,
    "block_size": 1,
    "average_weights": False,
    "patience": 5,
    "valid_sample": 5000,
    "devices": 1,
    "seed": 0,
    "text": None,
    "text_weight": 0.0,
    "text_mix": 0.5,
    "text_regularization": "distance",
    "text_margin": 1.0,
    "text_pull": 0.0,
    "text_counts": "none",
    "text_both_ways": True,
    "encoder": "path-cnn",
    "word_vectors": None,
    "text_learning_rate": 0.03,
    "word_dim": 16,
    "filters": 64,
    "window": 3,
    "bases": 8,
    "max_path_tokens": 13,
    "max_sentence_tokens": 24,
    "min_word_count": 2,
    "path_weight": 0.0,
    "path_length": 3,
    "chain_weight": 0.0,
    "evidence": "none",
    "evidence_fit": "valid",
    "reader_epochs": 4,
}
_DISTANCE = {"unit_entities": True, "init_scale": 0.1, "logit_scale": 10, "logit_offset": 10}
_MATRIX = {"block_size": 32, "relation_negatives": 4, "init_scale": 0.1}
_PROJECTION = _DISTANCE | _MATRIX | {"dim": 50, "negatives": 128, "init_identity": True}
_BILINEAR = _MATRIX | {"dropout": 0.2}
SCORER_DEFAULTS = {
    "modele-x": _DISTANCE | {"init_scale": 1, "logit_scale": 20},
    "modele-xl": _PROJECTION,
    "modele": {"n3": 0.01},
    "transe": _DISTANCE,
    "transh": _DISTANCE | {"relation_negatives": 8},
    "transr": _PROJECTION,
    "stranse": _PROJECTION,
    "structured-embedding": _PROJECTION,
    "rotate": _DISTANCE | {"dim": 200},
    "distmult": {"dim": 200, "n3": 0.02},
    "complex": {"dim": 200, "n3": 0.01},
    "bilinear": _BILINEAR,
    "unstructured": _DISTANCE | {"relation_weight": 0},
    "unstructured-dot": {"n3": 0.01, "relation_weight": 0},
    "bilinear-linear": _BILINEAR,
    "single-layer": _BILINEAR | {"slices": 16, "negatives": 128},
    "ntn": _BILINEAR | {"dim": 50, "negatives": 128},
    "modele+distmult": {"n3": 0.02},
}
CHOICES = {
    "distance": ["l1", "l2"],
    "loss": ["softmax", "margin", "logistic", "squared", "self-adversarial"],
    "negative_types": ["none", "train", "file"],
    "optimizer": ["adagrad", "sgd"],
    "text_regularization": ["distance", "margin"],
    "text_counts": ["none", "log", "linear"],
    "encoder": ["path-cnn", "sentence-cnn", "bag", "lookup"],
    "evidence_fit": ["valid", "train"],
}
RECIPES = [
    "codex-s-best",
    "codex-s-kb",
    "codex-s-modele-x-text",
    "codex-s-text",
    "fb15k-237-best",
    "fb15k-237-modele-x",
    "fb15k-237-paths",
    "fb15k-237-text",
    "fb15k-best",
    "fb15k-modele-x",
    "fb15k-node-link",
    "thesis",
    "thesis/bilinear",
    "thesis/bilinear-diag",
    "thesis/modele",
    "thesis/modele-x-100",
    "thesis/modele-x-200",
    "thesis/modele-x-300",
    "thesis/modele-x-300-no-relation-loss",
    "thesis/modele-x-500",
    "thesis/modele-xl",
    "thesis/ptranse",
    "thesis/transe",
    "thesis/transe-reversed",
    "thesis/unstructured-dot",
    "wn18rr-best",
    "yang",
    "yang/fb15k-401-bilinear",
    "yang/fb15k-401-bilinear-linear",
    "yang/fb15k-401-distmult",
    "yang/fb15k-401-distmult-tanh",
    "yang/fb15k-401-ntn",
    "yang/fb15k-401-transe",
    "yang/fb15k-bilinear",
    "yang/fb15k-bilinear-linear",
    "yang/fb15k-distmult",
    "yang/fb15k-ntn",
    "yang/fb15k-transe",
    "yang/wn18-bilinear",
    "yang/wn18-bilinear-linear",
    "yang/wn18-distmult",
    "yang/wn18-ntn",
    "yang/wn18-transe",
]


@pytest.fixture
def resolve_settings(release_directory):
    """Resolve settings without training."""

    def resolve(**settings):
        Path("new/trials.jsonl").unlink(missing_ok=True)
        create_empty_search("new", **{"dataset": "data"} | settings)
        return read_journal_attribute("new", "description")[0]["start"]

    return resolve


def test_scorers_have_documented_defaults(resolve_settings):
    for scorer, overrides in SCORER_DEFAULTS.items():
        actual = resolve_settings(scorer=scorer)
        assert {name: actual[name] for name in DEFAULTS} == DEFAULTS | overrides, scorer


def test_data_dependent_defaults(resolve_settings):
    settings = resolve_settings(scorer="complex", batch_size=20)  # 10 steps per epoch.
    assert (settings["epochs"], settings["validate_every"], settings["min_batches"]) == (600, 20, 1)
    assert settings["text_batch_size"] == settings["path_batch_size"] == 20


def test_settings_accept_documented_values(resolve_settings):
    for name, values in CHOICES.items():
        for value in values:
            settings = resolve_settings(scorer="complex", text="data/text.tsv", **{name: value})
            assert settings[name] == value


def test_bundled_recipes_resolve(resolve_settings):
    for recipe in RECIPES:
        # A search rejects scorer `none`, which one recipe has.
        assert resolve_settings(config=recipe, scorer="distmult", text="data/text.tsv")


def test_arguments_override_recipe_file_which_overrides_bundled_recipe(resolve_settings):
    Path("recipe.yaml").write_text("config: thesis\ndim: 12\nseed: 3\n")
    settings = resolve_settings(config="recipe.yaml", scorer="transe", seed=4)
    assert (settings["loss"], settings["dim"], settings["seed"]) == ("margin", 12, 4)


def test_saved_search_recipe_resolves(resolve_settings):
    assert resolve_settings(config="search/recipe.yaml")["scorer"] == "transe"


def test_dataset_defaults_to_bundled_sample_with_text(resolve_settings):
    assert resolve_settings(dataset=None, scorer="complex")["text_weight"] == 0.3
