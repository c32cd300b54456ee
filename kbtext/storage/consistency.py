"""The checks that a run without checksums allows. Release 0.1.0 wrote such runs."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from kbtext.config import SETTING_GROUPS, Settings
from kbtext.data.fingerprint import compute_fingerprint
from kbtext.data.graph import COLUMN
from kbtext.data.training_data import TrainingData
from kbtext.errors import CorruptRunError
from kbtext.storage import keys
from kbtext.storage.checkpoint import Weights
from kbtext.storage.file_formats import report_corruption
from kbtext.storage.integrity import create_mismatch_error

_MODEL_SETTINGS = "scorer", "dim", *SETTING_GROUPS["Model"]
_LOG_PREFIX_BYTES = 16_384  # The settings are the first summary of an event file.


def check_logged_settings(path: Path, stored: Mapping[str, Any], log_directory: Path) -> None:
    """Compare the `stored` settings of `path` with the YAML in TensorBoard's oldest event file."""
    for log_path in sorted(log_directory.glob("events.out.tfevents.*"))[:1]:
        with log_path.open("rb") as file:
            prefix = file.read(_LOG_PREFIX_BYTES).decode(errors="replace")
        for name in _MODEL_SETTINGS:
            match = re.search(rf"\n {{4}}{name}: ([\w.+-]+)\n", prefix)
            if match and (logged := yaml.safe_load(match[1])) != stored.get(name):
                raise create_mismatch_error(path, name, logged, stored.get(name))


def check_data(path: Path, data: TrainingData, settings: Settings, fingerprint: str) -> None:
    """Compare the `data` of the run at `path` with its `fingerprint`, and with itself."""
    actual = compute_fingerprint(
        data,
        include_types=settings.negative_types == "file",
        include_sentences=settings.encoder_spec.reads_sentences,
    )
    if actual != fingerprint:
        name = "labels, splits and text with the fingerprint"
        raise create_mismatch_error(path, name, fingerprint[:8], actual[:8])
    label_counts = [data.graph.count_trained(field) for field in COLUMN]
    if not all(((ids >= 0) & (ids < label_counts)).all() for ids in data.negatives.values()):
        raise CorruptRunError(f"{path} is corrupt: its negatives have ids that are not in train")
    if data.sentences and (count := len(data.sentences.spans)) != len(data.text or ()):
        raise create_mismatch_error(path, "sentence count", len(data.text or ()), count)


def check_row_counts(path: Path, weights: Weights, labels_path: Path) -> None:
    """Check that the `weights` of the checkpoint `path` have a row for each label."""
    with report_corruption(labels_path):
        labels = json.loads(labels_path.read_bytes())
    for key, attribute in (keys.ENTITIES, "entities"), (keys.RELATIONS, "relations"):
        if (count := len(labels[keys.LABELS[attribute]])) != len(weights[key]):
            raise create_mismatch_error(path, f"row count of {key}", count, len(weights[key]))
