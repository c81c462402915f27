"""Tests grammars with no model.

>>> from tokenmask import Grammar
>>> grammar = Grammar.regex("[0-9]{4}")
>>> matches(grammar, sample(grammar, seed=1))
True
>>> print(find_mismatch(grammar, "12x4"))
at line 1, column 3: expected '0' to '9', found 'x'
"""

from .analysis import Diff, diff, lint, unreached
from .cases import Case, CaseReport, load_cases
from .matching import Mismatch, Reason, find_mismatch, matches, next_words
from .sampling import NearMiss, cover, near_misses, sample, strategy

__all__ = [
    "Case",
    "CaseReport",
    "Diff",
    "Mismatch",
    "NearMiss",
    "Reason",
    "cover",
    "diff",
    "find_mismatch",
    "lint",
    "load_cases",
    "matches",
    "near_misses",
    "next_words",
    "sample",
    "strategy",
    "unreached",
]
