import pytest

from kbtext import KbtextError
from kbtext.recipes import list_recipes, read_recipe
from kbtext.registry import SCORERS
from kbtext.runs.settings import resolve_settings


def test_overrides_precede_recipe_and_scorer_defaults(tmp_path):
    recipe = tmp_path / "mine.yaml"
    recipe.write_text("scorer: ComplEx\ndim: 10\nlearning_rate: 1e-3\nseed: 4\n")
    settings = resolve_settings({"seed": "5"}, recipe=recipe)
    assert (settings.scorer, settings.dim, settings.learning_rate, settings.seed) == (
        "complex",
        10,
        0.001,
        5,
    )
    assert settings.n3 == SCORERS["complex"].defaults["n3"] > 0


@pytest.mark.parametrize("scorer", SCORERS.built_in)
@pytest.mark.parametrize("recipe", [None, "thesis", "yang"])
def test_bundled_settings_are_valid(recipe, scorer):
    assert resolve_settings({"scorer": scorer}, recipe=recipe).scorer == scorer


@pytest.mark.parametrize("recipe", list_recipes())
def test_bundled_recipes_are_valid(recipe):
    assert resolve_settings({}, recipe=recipe) != resolve_settings({})


def test_no_scorer_default_leaks_into_the_thesis_recipe():
    # Scorer none ranks by evidence alone, so it must keep its own.
    unnamed = (
        set().union(*(x.defaults for x in SCORERS.built_in.values())) - read_recipe("thesis").keys()
    )
    assert unnamed == {"block_size", "evidence"}


@pytest.mark.parametrize("recipe", [None, "thesis"])
def test_explicit_batch_size_applies_to_small_graph(recipe):
    assert resolve_settings({"batch_size": 500}, recipe=recipe).count_triples_per_batch(1000) == 500


def test_sum_uses_smallest_dim_of_its_members():
    assert (
        resolve_settings({"scorer": "ntn+distmult"}).dim == resolve_settings({"scorer": "ntn"}).dim
    )


def test_thesis_recipe_has_100_batches():
    settings = resolve_settings({}, recipe="thesis")
    assert (
        settings.count_batches_per_epoch(483_142),
        settings.count_triples_per_batch(483_142),
    ) == (100, 4832)


@pytest.mark.parametrize(
    ("overrides", "weight"),
    [
        ({}, 0.3),
        ({"dataset": "UMLS"}, 0),
        ({"dataset": "UMLS", "text": "t"}, 0.3),
        ({"text_weight": 0}, 0),
    ],
)
def test_default_text_weight_depends_on_text(overrides, weight):
    assert resolve_settings(overrides).resolve_data_defaults(100).text_weight == weight


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"dataset": "UMLS", "text_weight": 0.3}, "there is no text"),
        ({"text_mix": 1.5}, "text_mix: expected less than or equal to 1; got 1.5"),
        ({"learning_rate": "nan"}, "learning_rate: expected a finite number"),
        ({"scorer": "rescal"}, "scorer: expected one of modele-x.*got 'rescal'"),
        ({"scorer": "complex", "dim": 5}, "even dim"),
        ({"epoch": 3}, "epoch: no such setting; did you mean epochs"),
    ],
)
def test_resolve_settings_rejects_invalid_overrides(overrides, message):
    with pytest.raises(KbtextError, match=message):
        resolve_settings(overrides)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("seed: 1\ndim: MANY\n", r"bad\.yaml, line 2: dim: expected a valid integer"),
        ("dim: 1\ndim: 2\n", r"bad\.yaml, line 2: dim is set twice"),
        ("seed: 1\ndim: [\n", "line 3"),
        ("dim = 5\n", "setting: value"),
        ("dim: !!python/object/apply:os.getpid []\n", "line 1"),
    ],
)
def test_resolve_settings_rejects_invalid_recipe(tmp_path, content, message):
    (tmp_path / "bad.yaml").write_text(content)
    with pytest.raises(KbtextError, match=message):
        resolve_settings({}, recipe=tmp_path / "bad.yaml")


def test_recipe_inherits_from_bundled_recipe(tmp_path):
    (tmp_path / "mine.yaml").write_text("config: thesis\nmargin: 2\nbatch_size: 500\n")
    settings = resolve_settings({}, recipe=tmp_path / "mine.yaml")
    assert (settings.loss, settings.margin, settings.count_triples_per_batch(1000)) == (
        "margin",
        2,
        500,
    )


def test_sum_ignores_defaults_of_scorer_without_embeddings():
    expected = resolve_settings({"scorer": "distmult"}).model_dump(exclude={"scorer"})
    assert resolve_settings({"scorer": "none+distmult"}).model_dump(exclude={"scorer"}) == expected


@pytest.mark.slow
def test_warm_start_inherits_model_settings(sample_run):
    settings = resolve_settings({"start_from": sample_run, "learning_rate": 0.5})
    assert (settings.scorer, settings.dim, settings.learning_rate) == ("modele-x", 16, 0.5)
