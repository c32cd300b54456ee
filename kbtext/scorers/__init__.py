"""Scoring functions. To add one, subclass `TwoSided` if it fits, and `Scorer` otherwise."""

from kbtext.scorers.base import Scorer
from kbtext.scorers.builder import ScorerOptions, build_scorer
from kbtext.scorers.operators import Diagonal
from kbtext.scorers.two_sided import TwoSided

__all__ = ["Diagonal", "Scorer", "ScorerOptions", "TwoSided", "build_scorer"]
