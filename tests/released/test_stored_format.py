"""The current code writes the files and keys that a release wrote. It may add settings."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from tests.released import scenarios
from tests.released.scenarios import omit_added_metrics, read_json


def list_key_paths(value, prefix=""):
    """Return the path of every key in nested dictionaries."""
    if not isinstance(value, dict):
        return set()
    paths = {f"{prefix}/{key}" for key in value}
    return paths.union(*(list_key_paths(item, f"{prefix}/{key}") for key, item in value.items()))


def read_schema(path):
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            schema = {key: (arrays[key].dtype.kind, arrays[key].ndim) for key in arrays}
            for key in ("own_split", *(f"{x}/parameters" for x in arrays.get("signals", ()))):
                schema.pop(key, None)  # It is optional.
            if "history" in arrays:
                schema["history"] = list(map(list_key_paths, json.loads(arrays["history"].item())))
            return schema
    if path.suffix == ".arrow":
        return [(field.name, str(field.type)) for field in pa.ipc.open_file(str(path)).schema]
    if path.name == "run.json":
        return read_json(path) | {"settings": None, "checksums": None}  # The latter is optional.
    if path.name == "metrics.json":
        return list_key_paths({key: omit_added_metrics(x) for key, x in read_json(path).items()})
    return read_json(path) if path.suffix == ".json" else None


def read_schemas(directory):
    return {path.name: read_schema(path) for path in Path(directory).iterdir() if path.is_file()}


# `test_resume_matches_stored_results` compares the checkpoint keys of the other runs.
@pytest.mark.parametrize("name", ["full", "none"])
def test_new_run_has_released_files_and_keys(name, release_directory):
    scenarios.train_run(name, "new")
    assert read_schemas("new") == read_schemas(name)
    assert any(Path("new/tensorboard").iterdir())
    actual, expected = (read_json(Path(path, "run.json"))["settings"] for path in ("new", name))
    assert {key: actual[key] for key in expected} == expected


def test_new_search_has_released_journal_attributes(release_directory):
    """`test_resumed_search_matches_stored_results` compares a trial's attributes."""
    scenarios.create_empty_search("new", **scenarios.SEARCH_SETTINGS)
    [actual] = scenarios.read_journal_attribute("new", "description")
    [expected] = scenarios.read_journal_attribute("search", "description")
    assert actual | {"start": None} == expected | {"start": None}
    assert {key: actual["start"][key] for key in expected["start"]} == expected["start"]
    actual_name, expected_name = (
        scenarios.read_journal(directory)[0]["study_name"] for directory in ("new", "search")
    )
    assert actual_name == expected_name
