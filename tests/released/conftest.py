import shutil
from functools import cache

import pytest

import kbtext
from tests.released.scenarios import FIXTURES, HEAD, RELATION, RUN_SETTINGS, read_json


@pytest.fixture(params=sorted(path.name for path in FIXTURES.iterdir()))
def release_directory(request, tmp_path, monkeypatch):
    """A copy of one release's fixtures, as the working directory."""
    directory = shutil.copytree(FIXTURES / request.param, tmp_path / request.param)
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture
def expected(release_directory):
    """The results that the release returned, by run name and then by function name."""
    return read_json(release_directory / "expected.json")


@pytest.fixture(scope="session")
def fit_probability_models(tmp_path_factory):
    """Copy a release's fixtures, and make each run fit the model that predictions need."""

    @cache
    def fit_models(version):
        directory = shutil.copytree(FIXTURES / version, tmp_path_factory.mktemp("fitted") / version)
        for name in RUN_SETTINGS:
            kbtext.load(directory / name).predict(head=HEAD, relation=RELATION)
        return directory

    return fit_models


@pytest.fixture
def probability_models(release_directory, fit_probability_models):
    """Add the cached probability models to `release_directory`, as each takes seconds to fit."""
    for path in fit_probability_models(release_directory.name).glob("*/probability.npz"):
        shutil.copy(path, release_directory / path.parent.name)
