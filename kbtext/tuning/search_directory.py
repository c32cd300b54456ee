"""The directory of a search: an Optuna journal in JSON lines, and the best trial's recipe."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import optuna
import yaml
from optuna.storages.journal import JournalFileBackend, JournalStorage

from kbtext.errors import CorruptRunError, InvalidArgumentError
from kbtext.utils.files import try_lock, write_atomically

# Released searches contain these strings, so none may change without a migration.
_JOURNAL_FILE = "trials.jsonl"
_OPTUNA_LOCK_FILE = "trials.jsonl.lock"  # A search that was killed may have left it.
_RECIPE_FILE = "recipe.yaml"
_STUDY_NAME = "kbtext"
_DESCRIPTION_ATTRIBUTE = "description"
_DESCRIPTION_KEYS = {
    "initial_settings": "start",
    "fixed_names": "fixed",
    "data_fingerprint": "fingerprint",
}
TRIAL_SETTINGS_ATTRIBUTE = "settings"


class SearchDescription(NamedTuple):
    """The inputs that a search was created with, which a resumed search must match."""

    initial_settings: dict[str, Any]
    fixed_names: list[str]
    data_fingerprint: str


class SearchDirectory:
    """Reads and writes the files of the search in `path`.

    Creating or loading the study locks the journal until `close`, or until the process ends.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.recipe_path = self.path / _RECIPE_FILE
        self._journal_path = self.path / _JOURNAL_FILE
        self._locked_journal: BinaryIO | None = None

    def close(self) -> None:
        """Release the lock, if it is held."""
        if self._locked_journal:
            self._locked_journal.close()
            self._locked_journal = None

    def check_available(self) -> None:
        """Raise unless a new search can start here. It may replace one that has no results."""
        if self._journal_path.exists() and (self.recipe_path.exists() or self._has_results()):
            raise InvalidArgumentError(
                f"{self.path} already contains a search: pass --resume to continue it, or choose "
                "another --out"
            )
        if set(self.path.glob("*")) - {self._journal_path, self.path / _OPTUNA_LOCK_FILE}:
            raise InvalidArgumentError(
                f"{self.path} contains files that are not a search: choose another --out"
            )

    def create_study(self, description: SearchDescription) -> optuna.Study:
        """Start a new journal, and store `description` in it."""
        self.path.mkdir(parents=True, exist_ok=True)
        journal = self._lock_journal()
        self.check_available()  # Another search may have finished since the caller checked.
        journal.truncate(0)
        study = optuna.create_study(
            storage=self._open_storage(), study_name=_STUDY_NAME, direction="maximize"
        )
        stored = {key: getattr(description, name) for name, key in _DESCRIPTION_KEYS.items()}
        study.set_user_attr(_DESCRIPTION_ATTRIBUTE, stored)
        return study

    def load_study(self) -> tuple[optuna.Study, SearchDescription]:
        """Return the stored study, and the description that it was created with."""
        if not self._journal_path.is_file():
            raise InvalidArgumentError(
                f"{self.path} contains no search to resume: it has no {_JOURNAL_FILE}"
            )
        # A full disk can leave a partial line, which would corrupt the next appended record.
        self._lock_journal().truncate(self._journal_path.read_bytes().rfind(b"\n") + 1)
        try:
            study = optuna.load_study(storage=self._open_storage(), study_name=_STUDY_NAME)
            stored = study.user_attrs[_DESCRIPTION_ATTRIBUTE]
            fields = {name: stored[key] for name, key in _DESCRIPTION_KEYS.items()}
        except (ValueError, KeyError, TypeError) as error:
            raise CorruptRunError(f"{self._journal_path} is corrupt: {error}") from None
        return study, SearchDescription(**fields)

    def write_recipe(
        self, best_values: Mapping[str, Any], initial_settings: Mapping[str, Any], summary: str
    ) -> None:
        """Write every setting, so that a change of defaults does not affect the recipe."""
        other_values = {
            name: value
            for name, value in initial_settings.items()
            if name not in best_values and value is not None
        }
        best_yaml, other_yaml = (
            yaml.safe_dump(dict(values), sort_keys=False, allow_unicode=True)
            for values in (best_values, other_values)
        )
        with write_atomically(self.recipe_path) as file:
            file.write(f"# {summary}\n{best_yaml}\n# Not searched.\n{other_yaml}".encode())

    def _lock_journal(self) -> BinaryIO:
        journal = self._locked_journal = self._locked_journal or self._journal_path.open("ab")
        if not try_lock(journal):
            raise InvalidArgumentError(f"another search is writing to {self.path}")
        (self.path / _OPTUNA_LOCK_FILE).unlink(missing_ok=True)
        return journal

    def _has_results(self) -> bool:
        try:
            study = optuna.load_study(storage=self._open_storage(), study_name=_STUDY_NAME)
        except KeyError:  # The journal has no study yet.
            return False
        except ValueError, TypeError:  # A corrupt journal may have results, so it is kept.
            return True
        return bool(study.get_trials(states=[optuna.trial.TrialState.COMPLETE]))

    def _open_storage(self) -> JournalStorage:
        lock: Any = _NoLock()  # Optuna's base class of locks is private.
        return JournalStorage(JournalFileBackend(str(self._journal_path), lock))


class _NoLock:
    """Replaces Optuna's lock file, which outlives a killed process and then blocks every other."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass
