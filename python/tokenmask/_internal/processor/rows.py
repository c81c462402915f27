"""Finds the turn of each sequence of one request.

Beam search reorders the rows, and assisted decoding goes back, with no notice. So a row is found by
its *key*, never by its position. A key is whether the row may start with a space, followed by the
tokens that the row has generated.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy

from ... import _native
from ...errors import InvalidArgumentError, TokenRefusedError

Key = tuple[int, ...]

# How many earlier steps a lone sequence keeps, since it may be a draft. Going back further than
# this replays the output.
_KEPT_STEPS = 64


@dataclass(frozen=True)
class Row:
    turn: _native.Turn
    state: Literal["running", "ended", "strayed"] = "running"
    """A row has strayed if it took a refused token, as a surplus beam or a bad draft may."""

    def after(self, token: int, end_tokens: Collection[int]) -> "Row":
        if self.state != "running":
            return self  # What follows the end is padding.
        # A turn finishes as soon as only end tokens are left, and the row once it has one.
        if self.turn.is_finished():
            return Row(self.turn, "ended" if token in end_tokens else "strayed")
        try:
            return Row(self.turn.after(token), "ended" if token in end_tokens else "running")
        except (TokenRefusedError, InvalidArgumentError):
            return Row(self.turn, "strayed")


class Rows:
    """The sequences that have grown from one batch of prompts.

    Args:
        spaces: Whether each prompt's output may start with a space.
        start: Gives the turn before any output, with or without that space.
    """

    def __init__(
        self,
        prompts: Any,
        spaces: Sequence[bool],
        start: Callable[[bool], _native.Turn],
        end_tokens: Collection[int],
    ) -> None:
        self.prompts = prompts.copy()
        self._spaces, self._start, self._end_tokens = spaces, start, end_tokens
        self._known: dict[Key, Row] = {}
        self._latest: set[Key] = set()

    def keys_of(self, input_ids: Any) -> list[Key] | None:
        """Each sequence's key, or `None` if they don't start with the prompts."""
        length = self.prompts.shape[1]
        if not numpy.array_equal(input_ids[:, :length], self.prompts):
            return None
        outputs = input_ids[:, length:].tolist()
        return [(space, *output) for space, output in zip(self._spaces, outputs, strict=True)]

    def move_to(self, keys: list[Key]) -> list[Row]:
        """Gives each key's row, and forgets the rows that are unlikely to be needed again."""
        current = {key: self.find(key) for key in set(keys)}
        self._latest = set(current)
        if len(keys) > 1:
            self._known = current
        else:
            self._known.update(current)
            if len(self._known) > _KEPT_STEPS:
                del self._known[next(iter(self._known))]
        return [current[key] for key in keys]

    def find(self, key: Key) -> Row:
        length = len(key)
        while length > 0 and (row := self._known.get(key[:length])) is None:
            length -= 1
        if length == 0 or row is None:
            row, length = Row(self._start(bool(key[0]))), 1
        for token in key[length:]:
            row = row.after(token, self._end_tokens)
        return row

    def is_next_step(self, key: Key) -> bool:
        """Whether this is a sequence of the latest step, with one more token."""
        return key[:-1] in self._latest

    def is_step_back(self, key: Key) -> bool:
        """Whether this is a sequence of an earlier step, with one more token."""
        return any(latest[: len(key) - 1] == key[:-1] for latest in self._latest)
