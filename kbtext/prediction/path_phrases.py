"""Converts a dependency path to a phrase, such as "Curie born in Warsaw", for display.

A path does not record word order, so the order is inferred from its arcs by the rules of English.
"""

import re

from kbtext.data.dependency_paths import ARC_PATTERN, HEAD_MARKER, NEGATION_ARC, TAIL_MARKER

# The labels of the arcs whose dependent precedes its syntactic head.
_LEFT_LABELS = frozenset(
    {"advmod", "amod", "aux", "auxpass", "compound", "csubj", "csubjpass", "det", "expl", "mark"}
    | {"neg", "nmod", "nn", "nsubj", "nsubjpass", "num", "nummod", "poss", "predet", "quantmod"}
)
# The text between the two ends of an arc, where it is not a space.
_SEPARATORS = {"poss": "'s ", "conj": " and ", "appos": ", ", "implies": " = "}


def is_dependency_path(label: str) -> bool:
    """Test whether the relation `label` is a dependency path."""
    return label.startswith(f"{HEAD_MARKER}:<") and label.endswith(f">:{TAIL_MARKER}")


def format_dependency_path(path: str, head: str = "X", tail: str = "Y") -> str:
    """Return the words of `path` in reading order, with `head` and `tail` for its two markers."""
    negator = None
    if path.endswith(NEGATION_ARC + TAIL_MARKER):
        path, _, negator = path.removesuffix(NEGATION_ARC + TAIL_MARKER).rpartition(":")
        path += f":{TAIL_MARKER}"
    _, *elements = re.split(f"({ARC_PATTERN})", path)
    arcs, words = elements[::2], [*elements[1:-1:2], tail]

    # `parts` alternates words and separators. `index` is that of the latest word of the path, and
    # `root_index` that of the word that governs the others.
    parts, index, root_index = [head], 0, 0
    for arc, word in zip(arcs, words, strict=False):
        label = arc.strip(":<>")
        is_ascending, label = label.startswith("-"), label.removeprefix("-")
        separator = _SEPARATORS.get(label, " ")
        follows = is_ascending == (label in _LEFT_LABELS)
        if is_ascending:  # A syntactic head precedes or follows the whole phrase so far.
            index = len(parts) - 1 if follows else 0
        if follows:
            parts[index + 1 : index + 1] = separator, word
        else:
            parts[index:index] = word, separator
            root_index += 2 * (root_index >= index)
        index += 2 * follows
        root_index = index if is_ascending else root_index
    if negator:
        parts.insert(root_index, f"{negator} ")
    return "".join(parts)
