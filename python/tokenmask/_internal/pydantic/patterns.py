"""Rewrites a field's `pattern` for JSON Schema.

Pydantic runs it with Rust's `regex` crate or with Python's `re`, whose classes such as `\\w` hold
more than ASCII. Taken as it is, `^\\W$` would allow `é`, which both of them refuse.
"""

import functools
import re
import sys

from .nodes import Schema, refused

_RUST = {
    "d": r"\p{Nd}",
    "s": r"\p{White_Space}",
    "w": r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\u200C\u200D",
}
_ASCII = {"d": "0-9", "s": r"\t-\r ", "w": "A-Za-z0-9_"}
_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}

_ESCAPE = r"\\[pP]\{[^}]*\}|\\[pP].|\\."
_PIECE = re.compile(rf"{_ESCAPE}|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<|\{{,\d+\}}|.", re.DOTALL)
_MEMBER = re.compile(rf"{_ESCAPE}|&&|--|~~|.", re.DOTALL)


class _Untranslatable(Exception):
    """Holds a piece that means something else in JSON Schema."""


@functools.cache
def _python_classes() -> dict[str, str]:
    """They are listed by `re` itself, since each version of Python has its own of Unicode."""
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    return {
        letter: "".join(
            rf"\u{{{run.start():X}}}-\u{{{run.end() - 1:X}}}"
            for run in re.finditer(rf"\{letter}+", everything)
        )
        for letter in "dsw"
    }


def pattern_schema(pattern: str | re.Pattern[str], engine: str) -> Schema:
    classes, flags = (_RUST if engine == "rust-regex" else _python_classes()), ""
    if isinstance(pattern, re.Pattern):
        classes = _ASCII if pattern.flags & re.ASCII else _python_classes()
        flags = "".join(letter for flag, letter in _FLAGS.items() if pattern.flags & flag)
        pattern = pattern.pattern
    try:
        body = "".join(_piece(piece, classes) for piece in _PIECE.findall(pattern))
    except _Untranslatable as error:
        return refused(f"`{error}` in a pattern")
    return {"pattern": f"(?{flags}){body}" if flags else body}


def _piece(piece: str, classes: dict[str, str]) -> str:
    if piece[0] == "[" and len(piece) > 1:
        return _bracket(piece, classes)
    if piece[0] == "\\" and piece[1:].lower() in classes:
        return _bracket(f"[{piece}]", classes)
    if piece in (r"\b", r"\B"):
        return _boundary(piece == r"\b", f"[{classes['w']}]")
    if piece == "(?P<":
        return "(?<"
    if piece.startswith("{,"):
        return "{0" + piece[1:]
    if classes is _RUST and piece in (r"\<", r"\>"):
        raise _Untranslatable(piece)
    return _with_braces(piece)


def _boundary(is_wanted: bool, word: str) -> str:
    if is_wanted:
        return f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))"
    # In `re`, `\B` doesn't match the empty string.
    return f"(?:(?<={word})(?={word})|(?<!{word})(?!{word})(?:(?<=[^])|(?=[^])))"


def _bracket(piece: str, classes: dict[str, str]) -> str:
    """A class in brackets. A negated class among its members becomes an alternative of its own."""
    is_negated = piece[1] == "^"
    members, complements = "", []
    for member in _MEMBER.findall(piece[1 + is_negated : -1]):
        letter = member[1:] if member[0] == "\\" else ""
        if classes is _RUST and member in ("[", "&&", "--", "~~"):
            raise _Untranslatable(piece)
        if letter in classes:
            members += classes[letter]
        elif letter.lower() in classes:
            complements.append(f"[^{classes[letter.lower()]}]")
        else:
            members += "\\" + member if member in ("[", "]", "^") else _with_braces(member)
    if not complements:
        return f"[{'^' * is_negated}{members}]"
    union = f"(?:{'|'.join([*complements, f'[{members}]'] if members else complements)})"
    return f"(?:(?!{union})[^])" if is_negated else union


def _with_braces(piece: str) -> str:
    """`\\pL` as `\\p{L}`, and any other piece as it is."""
    is_short_property = len(piece) == 3 and piece[:2] in (r"\p", r"\P")
    return f"{piece[:2]}{{{piece[2]}}}" if is_short_property else piece
