"""Stores the results of trials, in one JSON file for each group, with one trial on each line."""

import json
from pathlib import Path

from kbtext.utils.files import write_atomically
from tools.reproduce.trials import Result, Trial

MEASUREMENT_DIRECTORY = Path(__file__).with_name("measurements")


class ResultStore:
    """The results in `directory`. The trial `GROUP/NAME` is stored in `GROUP.json`."""

    def __init__(self, directory: Path = MEASUREMENT_DIRECTORY) -> None:
        self._directory = directory

    def get_result(self, trial: Trial) -> Result | None:
        """Return the stored result, or None if it is missing or `trial.settings` have changed."""
        result = self._read_group(trial).get(trial.name)
        return result if result and result["settings"] == trial.settings else None

    def save_result(self, trial: Trial, result: Result) -> None:
        """Store `result`, rounded to 6 decimals, with the exact `trial.settings`."""
        rounded = json.loads(json.dumps(result), parse_float=lambda text: round(float(text), 6))
        results = self._read_group(trial) | {trial.name: {"settings": trial.settings} | rounded}
        lines = (f"{json.dumps(name)}: {json.dumps(results[name])}" for name in sorted(results))
        with write_atomically(self._get_path(trial)) as file:
            file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())

    def _read_group(self, trial: Trial) -> dict[str, Result]:
        path = self._get_path(trial)
        return json.loads(path.read_bytes()) if path.exists() else {}

    def _get_path(self, trial: Trial) -> Path:
        group, separator, _ = trial.name.partition("/")
        return self._directory / f"{group if separator else 'recipes'}.json"
