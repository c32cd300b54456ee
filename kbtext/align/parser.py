"""Load a spaCy pipeline with only the components that dependency parsing needs."""

import shlex
import sys
from pathlib import Path

import spacy
from spacy.language import Language

from kbtext.errors import InvalidArgumentError

# Paths use only words and arcs, and the parser does not read the output of these components.
_UNUSED_COMPONENTS = ["attribute_ruler", "lemmatizer", "morphologizer", "ner", "senter", "tagger"]


def load_parser(model: str) -> Language:
    """Load a spaCy pipeline for dependency parsing.

    Args:
        model: The name of an installed pipeline, or a directory that contains one.

    Raises:
        InvalidArgumentError: If `model` is not installed or has no dependency parser.
    """
    if not (spacy.util.is_package(model) or Path(model).is_dir()):
        command = shlex.join([sys.executable, "-m", "spacy", "download", model])
        raise InvalidArgumentError(
            f"spacy_model: {model!r} is not installed. Install it with: {command}"
        )
    nlp = spacy.load(model, exclude=_UNUSED_COMPONENTS)
    if not any("token.dep" in nlp.get_pipe_meta(name).assigns for name in nlp.pipe_names):
        raise InvalidArgumentError(
            "spacy_model: expected a pipeline with a dependency parser, such as en_core_web_sm; "
            f"got {model!r}"
        )
    return nlp
