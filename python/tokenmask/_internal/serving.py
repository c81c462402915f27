"""What the backends for vLLM and SGLang share."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

from ..errors import InvalidArgumentError, TokenRefusedError
from ..grammar import Grammar
from ..matcher import Matcher
from ..vocabulary import Vocabulary


def model_vocabulary(tokenizer: Any, size: int, end_tokens: Iterable[int] | None) -> Vocabulary:
    """The tokenizer's vocabulary, less the tokens past the model's `size`, which have no logits."""
    vocabulary = Vocabulary.from_transformers(tokenizer, end_tokens)
    if len(vocabulary) <= size:
        return vocabulary
    table = vocabulary._table()
    special = [token for token in table.special_tokens if token < size]
    return Vocabulary(table.tokens[:size], table.end_tokens, special)


def compile_request(kind: str | None, source: str, disable_any_whitespace: bool) -> Grammar:
    """A request's grammar. With no `kind` it is GBNF or Lark. Its warnings are left to log."""
    whitespace = "spaced" if disable_any_whitespace else None
    return Grammar._compile(kind, source, for_generating=True, whitespace=whitespace)


class Constraint:
    """A matcher whose failures end its own request, and never reach the server's scheduler.

    A server can't be told that a mask failed. So the row gets just an end token, and whatever is
    sampled from that row is refused, which the server does turn into an error for the request.
    """

    def __init__(self, matcher: Matcher, logger: logging.Logger) -> None:
        self.matcher = matcher
        self._logger = logger
        self._end_tokens = matcher.vocabulary().end_tokens()
        # The matcher has these too, but after an internal fault it answers no call.
        self.tokens = matcher.tokens()
        # The outputs after which a call failed. One that ends in a draft may never come about.
        self._failed: list[list[int]] = []

    def is_finished(self) -> bool:
        return bool(self.tokens) and self.tokens[-1] in self._end_tokens

    def before_mask(self) -> None:
        """A subclass's work on the matcher. If it fails, the mask has failed."""

    def fill(self, bitmask: Any, row: int) -> None:
        try:
            self.before_mask()
            self.matcher.fill_mask(bitmask, row)
        except Exception:
            self._fail(self.tokens)
            word, bit = divmod(self._end_tokens[0], 32)
            bitmask[row] = 0
            bitmask[row, word] = 1 << bit if bit < 31 else -(1 << 31)

    def validate(self, tokens: Sequence[int]) -> int:
        """How many of the first tokens are allowed in turn. It counts none past an end token."""
        count = self._advance(tokens)
        self.rollback(count)
        return count

    def accept(self, tokens: Sequence[int]) -> bool:
        """Takes all of the tokens, or none. Those after an end token are ignored."""
        count = self._advance(tokens)
        if count == len(tokens) or self.is_finished():
            return True
        self.rollback(count)
        return False

    def rollback(self, count: int) -> None:
        try:
            self.matcher.rollback(count)
        except Exception:
            self._fail([])
        del self.tokens[max(len(self.tokens) - count, 0) :]

    def _advance(self, tokens: Sequence[int]) -> int:
        """Consumes tokens for as long as they are allowed, and gives how many."""
        for count, token in enumerate(tokens):
            has_failed = any(self.tokens[: len(start)] == start for start in self._failed)
            if has_failed or self.is_finished():
                return count
            try:
                self.matcher.consume(token)
            except (TokenRefusedError, InvalidArgumentError):
                return count
            except Exception:
                self._fail([*self.tokens, token])
                return count
            self.tokens.append(token)
        return len(tokens)

    def _fail(self, output: list[int]) -> None:
        if output not in self._failed:
            self._logger.exception("the grammar failed after %d tokens", len(output))
            self._failed.append(list(output))
