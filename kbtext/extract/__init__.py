"""Relation extraction: which of the KB's relations a text states (Weston et al. 2013)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kbtext.extract.curves import precision_recall
    from kbtext.extract.extraction import extract
    from kbtext.extract.sentence_facts import extract_facts

__all__ = ["extract", "extract_facts", "precision_recall"]

_MODULES = {
    "extract": "kbtext.extract.extraction",
    "extract_facts": "kbtext.extract.sentence_facts",
    "precision_recall": "kbtext.extract.curves",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` loads no numerical library.
    if name in _MODULES:
        return getattr(import_module(_MODULES[name]), name)
    raise AttributeError(f"module 'kbtext.extract' has no attribute '{name}'")
