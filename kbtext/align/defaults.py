"""Default arguments, which `--help` shows without importing the aligner."""

DEFAULT_SPACY_MODEL = "en_core_web_sm"
DEFAULT_MAX_ARCS = 5
DEFAULT_MIN_CONFIDENCE = 0.5
