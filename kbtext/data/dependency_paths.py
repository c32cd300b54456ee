"""The notation of dependency paths, such as `[XXX]:<-nsubj>:founded:<dobj>:[YYY]`.

Words and arcs alternate. `<-label>` leads from a dependent to its syntactic head, and `<label>`
leads from the head to the dependent.
"""

HEAD_MARKER = "[XXX]"
TAIL_MARKER = "[YYY]"

ARC_PATTERN = r":<[^<>\s]+>:"
"""A regular expression for an arc, with the colons that join it to its words."""

NEGATION_ARC = ":<negated>:"
"""The extra last arc of a path whose sentence denies it: `...:in:<pobj>:not:<negated>:[YYY]`."""


def reverse_arc(arc: str) -> str:
    """Return `arc` in the opposite direction: `<-nsubj>` for `<nsubj>`, and the reverse."""
    return "<" + arc[2:] if arc.startswith("<-") else "<-" + arc[1:]
