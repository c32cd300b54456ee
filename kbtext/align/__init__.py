"""Convert text to textual triples: link entities, parse sentences and count dependency paths."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kbtext.align.api import align_text

__all__ = ["align_text"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` loads no numerical library.
    if name == "align_text":
        from kbtext.align.api import align_text

        return align_text
    raise AttributeError(f"module 'kbtext.align' has no attribute '{name}'")
