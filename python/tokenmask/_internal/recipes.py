"""How each native grammar and tool format is made.

A native object can't be pickled. So its wrapper keeps a *recipe*, which is one of these functions
with its arguments, and a pickle holds that.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from .. import _native
from ..vocabulary import Vocabulary
from .convert import native_of

if TYPE_CHECKING:
    from ..grammar import Grammar
    from ..tools import ToolFormat, Tools

Made = TypeVar("Made")
Recipe = Callable[[], Made]


def tokens_only(vocabulary: Vocabulary) -> Vocabulary:
    """A recipe has no use for the vocabulary's tokenizer, which may be impossible to pickle."""
    return Vocabulary._wrap(native_of(vocabulary, _native.Vocabulary), None)


def from_source(kind: str | None, source: str, options: dict[str, Any]) -> _native.Grammar:
    compiler = _native.Compiler(**options)
    return compiler.parse(source) if kind is None else compiler.compile(kind, source)


def choice(options: list[str]) -> _native.Grammar:
    return _native.Grammar.choice(options)


def builtin(name: str) -> _native.Grammar:
    return _native.Compiler().builtin(name)


def for_tools(
    tools: Tools, format: ToolFormat, vocabulary: Vocabulary, options: dict[str, Any]
) -> _native.Grammar:
    native_format = native_of(format, _native.ToolFormat)
    return _native.Compiler(**options).tools(tools._native, native_format, vocabulary._native)


def for_generating(grammar: Grammar) -> _native.Grammar:
    return grammar._native.for_generating()


def lazy(grammar: Grammar, trigger: str, vocabulary: Vocabulary) -> _native.Grammar:
    return grammar._native.lazy(trigger, vocabulary._native)


def after_reasoning(
    grammar: Grammar, open: str, close: str, vocabulary: Vocabulary
) -> _native.Grammar:
    return grammar._native.after_reasoning(open, close, vocabulary._native)


def named_format(name: str) -> _native.ToolFormat:
    return _native.ToolFormat.named(name)


def own_format(fields: str) -> _native.ToolFormat:
    return _native.ToolFormat.from_json(fields)


def template_format(source: str, vocabulary: Vocabulary) -> _native.ToolFormat:
    return _native.ToolFormat.from_template(source, vocabulary._native)
