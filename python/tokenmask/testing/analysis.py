"""Findings about a grammar: lints, coverage, and how it differs from another."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, cast

from .. import _native
from .._internal.convert import listed, native_of, to_warnings
from ..errors import GrammarWarning
from ..grammar import Grammar
from ..vocabulary import Vocabulary

if TYPE_CHECKING:
    from .._native import _Finding

Verdict = Literal["same", "wider", "narrower", "different", "unknown"]


def lint(grammar: Grammar, vocabulary: Vocabulary | None = None) -> list[GrammarWarning]:
    """The grammar's warnings, and the faults that compiling doesn't look for.

    Those are ambiguity, duplicate alternatives, unused rules, unbounded whitespace, dead ends and
    the like. With a vocabulary, they include the characters that it can't spell.
    """
    tokens = None if vocabulary is None else native_of(vocabulary, _native.Vocabulary)
    findings = _native.lint(native_of(grammar, _native.Grammar), tokens)
    return grammar.warnings() + to_warnings(findings)


def unreached(grammar: Grammar, texts: Iterable[str]) -> list[GrammarWarning]:
    """The rules, alternatives, optional parts and enum members that none of `texts` takes."""
    native = native_of(grammar, _native.Grammar)
    return to_warnings(_native.unreached(native, listed(texts, "texts")))


@dataclass(frozen=True)
class Diff:
    """How a new grammar relates to an old one. Every verdict but `unknown` is proven."""

    verdict: Verdict
    """`wider` if the new one accepts all that the old one does and more, and so on."""
    only_old: str | None
    """A short text that only the old grammar accepts, if one was found."""
    only_new: str | None
    """A short text that only the new grammar accepts, if one was found."""
    why_only_old: GrammarWarning | None
    """Why the new grammar refuses `only_old`, with the place there."""
    why_only_new: GrammarWarning | None
    """Why the old grammar refuses `only_new`, with the place there."""
    loses_nothing: bool
    """Whether it is proven that the new grammar accepts all that the old one does."""
    gains_nothing: bool
    """Whether it is proven that the old grammar accepts all that the new one does."""
    why_unknown: str | None
    """For `unknown`: why there is no proof, and how far the search went."""


def _warning(finding: _Finding | None) -> GrammarWarning | None:
    return None if finding is None else to_warnings([finding])[0]


def diff(old: Grammar, new: Grammar) -> Diff:
    """Compares two schemas by their values, and any other grammars by their texts."""
    verdict, lost, gained, why_unknown = _native.diff(
        native_of(old, _native.Grammar), native_of(new, _native.Grammar)
    )
    return Diff(
        verdict=cast(Verdict, verdict),
        only_old=lost[0],
        only_new=gained[0],
        why_only_old=_warning(lost[1]),
        why_only_new=_warning(gained[1]),
        loses_nothing=lost[2],
        gains_nothing=gained[2],
        why_unknown=why_unknown,
    )
