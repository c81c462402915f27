"""Texts of a grammar: random ones, a covering set and near misses."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from .. import _native
from .._internal.convert import native_of
from ..grammar import Grammar
from .matching import Reason

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


@dataclass(frozen=True)
class NearMiss:
    """A text that doesn't match, and the one constraint that it breaks."""

    text: str
    reason: Reason


@lru_cache(maxsize=4, typed=True)
def _latest_sampler(grammar: _native.Grammar, max_len: int) -> _native.Sampler:
    """Making a sampler takes far longer than a sample, and callers ask for many of one grammar."""
    return _native.Sampler(grammar, max_len)


def _sampler(grammar: Grammar, max_len: int) -> _native.Sampler:
    return _latest_sampler(native_of(grammar, _native.Grammar), max_len)


def sample(grammar: Grammar, seed: int = 0, *, max_len: int = 2048) -> str:
    """A random text that matches. A seed gives the same one each time, within a version.

    It has at most `max_len` bytes, unless the grammar has no text that short.

    Raises:
        DeadEndError: The walk met one, as it can in llguidance's Lark.
    """
    return _sampler(grammar, max_len).sample(seed)


def cover(grammar: Grammar, *, max_len: int = 2048) -> list[str]:
    """A few texts that together take every alternative, optional part, enum member and bound.

    A bound that takes more than `max_len` bytes is left out.
    """
    return _sampler(grammar, max_len).cover()


def near_misses(grammar: Grammar, *, max_len: int = 2048) -> list[NearMiss]:
    """For each constraint that a small change to a valid text can break alone, such a text."""
    misses = _sampler(grammar, max_len).near_misses()
    return [NearMiss(text, Reason._of(reason)) for text, reason in misses]


def strategy(grammar: Grammar, *, max_len: int = 2048) -> SearchStrategy[str]:
    """A Hypothesis strategy for texts that match.

    Hypothesis makes each choice of the derivation, so a failing text shrinks as its own values do.
    """
    from .._internal.hypothesis import Texts

    return Texts(_sampler(grammar, max_len))
