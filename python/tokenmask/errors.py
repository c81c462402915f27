"""Exceptions and warnings, each with its place."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Place:
    """Where in the input something is: in a JSON document, or else in a text."""

    pointer: str | None = None
    """The JSON pointer, such as `/properties/age/minimum`."""
    offset: int | None = None
    """Bytes of UTF-8 from the start of the text."""
    line: int | None = None
    """The line, from 1."""
    column: int | None = None
    """The column in characters, from 1."""

    def __str__(self) -> str:
        if self.pointer is None:
            return f"line {self.line}, column {self.column}"
        return self.pointer or "the document's root"


def _placed(message: str, place: Place | None) -> str:
    return message if place is None else f"at {place}: {message}"


class Error(Exception):
    """What went wrong, where, and what to change. `str` gives all three.

    Attributes:
        message: The cause in words.
        place: Where the fault is, if it has one place.
        hint: What to change, if that is known.
        limit: The name of the limit that the input is past, if it is one that can be raised.
    """

    def __init__(
        self,
        message: str,
        place: Place | None = None,
        hint: str | None = None,
        limit: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message, self.place, self.hint, self.limit = message, place, hint, limit

    def __str__(self) -> str:
        return _placed(self.message, self.place) + (f" ({self.hint})" if self.hint else "")


class GrammarError(Error, ValueError):
    """The grammar is refused. A subclass says why."""


class InvalidGrammarError(GrammarError):
    """The grammar or schema is malformed."""


class UnsupportedError(GrammarError):
    """The grammar is well formed, but asks for something that can't be enforced or exported."""


class UnsatisfiableError(GrammarError):
    """No text matches the grammar."""


class LimitError(GrammarError):
    """Compiling the grammar, or computing a mask for it, is past one of the limits."""


class TokenRefusedError(Error, ValueError):
    """The grammar doesn't allow this token here. The matcher is as it was."""


class DeadEndError(Error):
    """The text so far can't be finished with the tokens that there are."""


class BudgetError(Error, ValueError):
    """The token budget is too small for any ending that could be found."""


class InvalidArgumentError(Error, ValueError):
    """An argument is out of range, of the wrong shape, or used in the wrong order."""


class VocabularyError(Error, ValueError):
    """The vocabulary is malformed, or lacks a token that the grammar names."""


class TemplateError(Error, ValueError):
    """The chat template is faulty, or writes tool calls in a way that no format describes."""


class ContextFullError(Error, ValueError):
    """The prompt leaves no room for the shortest output in the model's context."""


class SamplingError(Error):
    """No token can be picked: the allowed logits are all -inf, or one of them is NaN."""


class UnfinishedError(Error):
    """A result has no value, since its output was cut off or overruled."""


class InternalError(Error):
    """A fault in this package or in a dependency."""


class BatchError(Error):
    """Some masks of a batch failed. Their rows are cleared, and all other rows are filled.

    Attributes:
        errors: The error for each row that failed.
    """

    def __init__(self, errors: dict[int, Error]) -> None:
        super().__init__("; ".join(f"row {row}: {error}" for row, error in errors.items()))
        self.errors = errors

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.errors,)


class GrammarWarning(UserWarning):
    """Something in a grammar that compiles, but is probably not what its author meant.

    Attributes:
        message: The finding in words.
        place: Where it is, if it has one place.
    """

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message)
        self.message, self.place = message, place

    def __str__(self) -> str:
        return _placed(self.message, self.place)


class BudgetWarning(UserWarning):
    """The token limit cut an output off, or closed it early against the model."""
