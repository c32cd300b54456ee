import fcntl
import os
import shutil
from pathlib import Path

import pytest

import kbtext
from kbtext.data.datasets import SAMPLE
from kbtext.data.graph import SPLITS

# The tests of each of these directories share a slow fixture.
GROUPED_DIRECTORIES = "descriptions", "released", "server"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep each file, or each of those directories, in one of xdist's processes."""
    for item in items:
        directory = item.path.parent.name
        group = directory if directory in GROUPED_DIRECTORIES else f"{directory}-{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))


def create_shared_run(tmp_path_factory, name, train_run):
    """Call `train_run(directory)` once for all of xdist's processes, and copy its `run`."""
    root = tmp_path_factory.getbasetemp()
    directory = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / f"shared-{name}"
    directory.mkdir(exist_ok=True)
    with (directory / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / "run").exists():
            train_run(directory)
    return shutil.copytree(directory, root / f"copied-{name}") / "run"


@pytest.fixture
def data_directory():
    """The directory of real datasets."""
    if "KBTEXT_DATA" not in os.environ:
        pytest.skip("KBTEXT_DATA is not set")
    return Path(os.environ["KBTEXT_DATA"])


@pytest.fixture(scope="session")
def sample_run(tmp_path_factory):
    """The directory of a short run on the bundled sample and its text. Copy it to change it."""

    def train_run(directory):
        kbtext.fit(out=directory / "run", scorer="modele-x", dim=16, epochs=10)

    return create_shared_run(tmp_path_factory, "sample", train_run)


@pytest.fixture(scope="session")
def evidence_run(sample_run, tmp_path_factory):
    """The same run, with text, nodes, links and rules as evidence."""

    def train_run(directory):
        out = shutil.copytree(sample_run, directory / "run")
        kbtext.fit(out=out, resume=True, evidence="text+nodes+links+rules")

    return create_shared_run(tmp_path_factory, "evidence", train_run)


@pytest.fixture(scope="session")
def default_run(tmp_path_factory):
    """A short run with the automatic defaults, on the sample's facts in one file, with types."""
    return create_shared_run(tmp_path_factory, "default", train_default_run)


def train_default_run(directory):
    facts = "".join((SAMPLE / f"{split}.tsv").read_text() for split in SPLITS)
    (directory / "facts.tsv").write_text(facts)
    rows = (line.split("\t") for line in facts.splitlines())
    cities = sorted({head for head, relation, _ in rows if relation == "city_in"})
    (directory / "types.tsv").write_text("".join(f"{city}\tcity\n" for city in cities))
    kbtext.fit(dataset=directory / "facts.tsv", out=directory / "run", dim=32, epochs=20)
