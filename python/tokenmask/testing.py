"""Tests grammars with no model.

>>> from tokenmask import Grammar
>>> grammar = Grammar.regex("[0-9]{4}")
>>> matches(grammar, sample(grammar, seed=1))
True
>>> print(find_mismatch(grammar, "12x4").place)
line 1, column 3
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from . import _native
from ._internal.convert import native_of, to_warnings
from .errors import GrammarWarning, Place
from .grammar import Grammar
from .vocabulary import Vocabulary

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

__all__ = ["Mismatch", "find_mismatch", "lint", "matches", "sample", "strategy"]


@dataclass(frozen=True)
class Mismatch:
    """Where a text leaves its grammar."""

    message: str
    """What was expected there, and what was found."""
    place: Place

    def __str__(self) -> str:
        return f"at {self.place}: {self.message}"


def find_mismatch(grammar: Grammar, text: str | bytes) -> Mismatch | None:
    """Where `text` leaves the grammar, or `None` if all of it matches."""
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    found = _native.find_mismatch(native_of(grammar, _native.Grammar), data)
    return None if found is None else Mismatch(found[0], Place(*found[1]))


def matches(grammar: Grammar, text: str | bytes) -> bool:
    """Whether all of `text` matches the grammar."""
    return find_mismatch(grammar, text) is None


def sample(grammar: Grammar, seed: int = 0, *, max_len: int = 2048) -> str:
    """A random text that matches. A seed gives the same one each time, within a version.

    It has at most `max_len` bytes, unless the grammar has no text that short.

    Raises:
        DeadEndError: The walk met one, as it can in llguidance's Lark.
    """
    return _native.Sampler(native_of(grammar, _native.Grammar)).sample(seed, max_len)


def lint(grammar: Grammar, vocabulary: Vocabulary | None = None) -> list[GrammarWarning]:
    """The grammar's warnings, and the faults that compiling doesn't look for.

    Those are unused rules, unbounded whitespace, dead ends and the like. With a vocabulary, they
    include the characters that it can't spell.
    """
    tokens = None if vocabulary is None else native_of(vocabulary, _native.Vocabulary)
    findings = _native.lint(native_of(grammar, _native.Grammar), tokens)
    return grammar.warnings() + to_warnings(findings)


def strategy(grammar: Grammar, *, max_len: int = 2048) -> SearchStrategy[str]:
    """A Hypothesis strategy for texts that match. A failing one shrinks to shorter ones that do."""
    from hypothesis import strategies

    sampler = _native.Sampler(native_of(grammar, _native.Grammar))
    return strategies.builds(
        lambda length, seed: sampler.sample(seed, length),
        strategies.integers(0, max_len),
        strategies.integers(0, 2**64 - 1),
    )
