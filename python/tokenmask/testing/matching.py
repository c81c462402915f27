"""Whether a text matches, and why not."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from .. import _native
from .._internal.convert import native_of, unicode_text
from ..errors import Place
from ..grammar import Grammar

if TYPE_CHECKING:
    from .._native import _Reason


@dataclass(frozen=True)
class Reason:
    """Why a grammar refuses a text."""

    message: str
    """All of it in one line, such as `/age: over the maximum of 130`."""
    pointer: str | None
    """Under a schema, the JSON pointer of the value that is wrong."""
    keyword: str | None
    """The schema's keyword that refuses that value, if one does."""
    rule: str | None
    """The rule of GBNF or Lark that the text is in."""
    place: Place | None
    """Where that keyword or rule is in the grammar."""
    expected: tuple[str, ...]
    """What could have come, as `next_words` names it, if the message is about that."""

    @classmethod
    def _of(cls, fields: _Reason) -> Self:
        message, pointer, keyword, rule, place, expected = fields
        where = None if place is None else Place(*place)
        return cls(message, pointer, keyword, rule, where, tuple(expected))

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Mismatch:
    """Where a text leaves its grammar."""

    message: str
    """The reason, in one line."""
    place: Place
    """The place in the text."""
    reason: Reason

    def __str__(self) -> str:
        return f"at {self.place}: {self.message}"


def _encoded(text: str | bytes) -> bytes:
    return text.encode(errors="surrogatepass") if isinstance(text, str) else text


def find_mismatch(grammar: Grammar, text: str | bytes) -> Mismatch | None:
    """Where `text` leaves the grammar and why, or `None` if all of it matches."""
    found = _native.find_mismatch(native_of(grammar, _native.Grammar), _encoded(text))
    if found is None:
        return None
    reason = Reason._of(found[1])
    return Mismatch(reason.message, Place(*found[0]), reason)


def matches(grammar: Grammar, text: str | bytes) -> bool:
    """Whether all of `text` matches the grammar."""
    return _native.matches(native_of(grammar, _native.Grammar), _encoded(text))


def next_words(grammar: Grammar, text: str) -> list[str]:
    """What may follow `text`, named for people: whole words in quotes, and rules.

    Raises:
        TokenRefusedError: No text of the grammar starts with `text`.
    """
    return _native.next_words(native_of(grammar, _native.Grammar), unicode_text(text))
