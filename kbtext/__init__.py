"""Knowledge graph embedding and link prediction from facts and text."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kbtext.errors import (
    CorruptRunError,
    InvalidArgumentError,
    InvalidDataError,
    KbtextError,
    MissingComponentError,
    UnknownLabelError,
)

if TYPE_CHECKING:
    from kbtext.config import Settings
    from kbtext.prediction.results import Firing, Prediction, Rule
    from kbtext.registry import register_loss, register_scorer
    from kbtext.runs.api import fit, load
    from kbtext.runs.run import Run

__all__ = [
    "CorruptRunError",
    "Firing",
    "InvalidArgumentError",
    "InvalidDataError",
    "KbtextError",
    "MissingComponentError",
    "Prediction",
    "Rule",
    "Run",
    "Settings",
    "UnknownLabelError",
    "fit",
    "load",
    "register_loss",
    "register_scorer",
]

# Imported on first use, so that `--help` loads no numerical library.
_LAZY_MODULES = {
    "Firing": "kbtext.prediction.results",
    "Prediction": "kbtext.prediction.results",
    "Rule": "kbtext.prediction.results",
    "Run": "kbtext.runs.run",
    "Settings": "kbtext.config",
    "fit": "kbtext.runs.api",
    "load": "kbtext.runs.api",
    "register_loss": "kbtext.registry",
    "register_scorer": "kbtext.registry",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'kbtext' has no attribute '{name}'")
    return getattr(import_module(_LAZY_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})
