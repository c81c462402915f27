"""`TokenMask`: the tokens that may come next."""

from collections.abc import Iterator
from typing import Any

from . import _native
from ._internal import arrays
from .errors import InvalidArgumentError


class TokenMask:
    """The tokens that may come next, from `Matcher.compute_mask`. It never changes.

    Iterating gives the allowed tokens in ascending order. `len` is the size of the vocabulary.
    """

    __slots__ = ("_native",)

    def __init__(self, native: _native.Mask) -> None:
        self._native = native

    def is_allowed(self, token: int) -> bool:
        """Whether a token may come next. `token in mask` means the same."""
        return self._native.is_allowed(token)

    def count(self) -> int:
        """The number of allowed tokens."""
        return self._native.count()

    def words(self) -> memoryview:
        """The mask as unsigned 32-bit words: token `t` is bit `t % 32` of word `t // 32`."""
        return memoryview(self._native.to_bytes()).cast("I")

    def apply(self, logits: Any) -> None:
        """Sets the refused logits of one row to -inf, as `apply_token_bitmask_inplace` does."""
        shape = arrays.shape_of(logits)
        if shape and shape[-1] < len(self):
            raise InvalidArgumentError(f"{shape[-1]} logits for {len(self)} tokens")
        arrays.apply(logits, self.words(), None)

    def __contains__(self, token: int) -> bool:
        return self._native.is_allowed(token)

    def __iter__(self) -> Iterator[int]:
        return iter(self._native.tokens())

    def __len__(self) -> int:
        return len(self._native)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TokenMask) and self._native == other._native

    def __repr__(self) -> str:
        return f"<TokenMask of {self.count()} among {len(self)} tokens>"
