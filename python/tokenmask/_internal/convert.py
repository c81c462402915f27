"""Converts values on their way to the native module and back."""

import json
from collections.abc import Iterable
from typing import TypeVar

from ..errors import GrammarWarning, InvalidArgumentError, InvalidGrammarError, LimitError, Place

PlaceFields = tuple[str | None, int | None, int | None, int | None]
Native = TypeVar("Native")


def native_of(value: object, kind: type[Native]) -> Native:
    """The native object inside an instance of the class that has the same name as `kind`."""
    native = getattr(value, "_native", None)
    if not isinstance(native, kind):
        raise TypeError(f"expected a tokenmask.{kind.__name__}, not {type(value).__name__}")
    return native


def unicode_text(text: str) -> str:
    """The same text. A Python string may hold a lone surrogate, which has no UTF-8."""
    if not isinstance(text, str):
        raise TypeError(f"expected a string, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        before = text[: error.start]
        line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
        place = Place(None, len(before.encode()), line, column)
        raise InvalidGrammarError("a lone surrogate is not a character", place) from error
    return text


def json_text(value: object) -> str:
    """`value` as JSON. A string or bytes are JSON already. Integers keep all their digits."""
    if isinstance(value, str):
        return unicode_text(value)
    try:
        return value.decode() if isinstance(value, bytes) else json.dumps(value, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InvalidGrammarError(f"this is not JSON: {error}") from error
    except RecursionError as error:
        message = "this nests too deeply for Python to write it as JSON"
        raise LimitError(message, hint="pass it as text") from error


def listed(strings: Iterable[str], name: str) -> list[str]:
    """The strings as a list. One string is refused, since it would be read as its characters."""
    if isinstance(strings, str):
        raise InvalidArgumentError(f"{name} must be a list of strings, not one string")
    return list(map(unicode_text, strings))


def to_warnings(findings: Iterable[tuple[str, PlaceFields | None]]) -> list[GrammarWarning]:
    return [GrammarWarning(message, place and Place(*place)) for message, place in findings]
