"""What the logits processors share: masks for sequences that are known only by their tokens.

A processor is given all tokens so far, and is told nothing else. Beam search reorders the rows,
assisted decoding goes back, and a new request just has other tokens. So a matcher is found by the
tokens that its row has generated, never by the row's position.
"""

import warnings
import weakref
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy

from ..bitmask import allocate_token_bitmask, apply_token_bitmask_inplace, fill_next_token_bitmasks
from ..errors import (
    BatchError,
    BudgetWarning,
    DeadEndError,
    InvalidArgumentError,
    TokenRefusedError,
)
from ..grammar import Grammar
from ..matcher import Matcher
from ..vocabulary import Vocabulary
from .budget import finish_within

Tokens = tuple[int, ...]

_VOCABULARIES: weakref.WeakKeyDictionary[Any, tuple[Hashable, Vocabulary]]
_VOCABULARIES = weakref.WeakKeyDictionary()


def remembered(owner: Any, version: Hashable, read: Callable[[], Vocabulary]) -> Vocabulary:
    """The vocabulary of a tokenizer or a model, which is read once for each `version` of it."""
    known = _VOCABULARIES.get(owner)
    if known is None or known[0] != version:
        known = _VOCABULARIES[owner] = (version, read())
    return known[1]


@dataclass(frozen=True)
class _Row:
    matcher: Matcher
    has_strayed: bool = False
    """It took a token that the mask refused, as a surplus beam or a bad draft may."""

    def is_active(self) -> bool:
        return not self.has_strayed and not self.matcher.is_finished()

    def after(self, token: int) -> "_Row":
        if not self.is_active():
            return self  # What follows the end is padding.
        matcher = self.matcher.clone()
        try:
            matcher.consume(token)
        except (TokenRefusedError, InvalidArgumentError):
            return _Row(self.matcher, has_strayed=True)
        return _Row(matcher)

    def back_to(self, length: int) -> "_Row":
        surplus = len(self.matcher.tokens()) - length
        if surplus < 0:
            return self
        matcher = self.matcher.clone()
        matcher.rollback(surplus)
        return _Row(matcher)


class PrefixMasker:
    """Masks the logits of each step of one request after another."""

    def __init__(self, vocabulary: Vocabulary, grammar: Any, max_tokens: int | None) -> None:
        if not isinstance(grammar, Grammar):
            grammar = Grammar.json_schema(grammar, numbers="plain")
        self.vocabulary = vocabulary
        self._start = Matcher(vocabulary, grammar)
        if max_tokens is not None:
            finish_within(self._start, max_tokens)
        self._bitmask = allocate_token_bitmask(1, len(vocabulary))
        self.reset()

    def reset(self) -> None:
        self._prompts: Any = None
        self._rows: dict[Tokens, _Row] = {}
        self._overruled: set[Tokens] = set()

    def mask(self, input_ids: Any, scores: Any) -> bool:
        """Masks an array or a tensor in place. Gives whether each row has kept to the grammar."""
        outputs = self._follow(input_ids)
        rows = [self._rows[output] for output in outputs]
        active = [index for index, row in enumerate(rows) if row.is_active()]
        self._fill(rows, active)
        for index in active:
            if rows[index].matcher.has_steered():
                self._note_if_overruled(outputs[index], scores[index], self._bitmask[index])
        apply_token_bitmask_inplace(scores, self._bitmask)
        self._check_choices(scores, active)
        # The other rows get the end token alone, since a row with no token breaks sampling.
        for index in set(range(len(rows))).difference(active):
            scores[index, self.vocabulary.end_tokens()[0]] = 0
        return not any(row.has_strayed for row in rows)

    def overruled_at(self, sequence: Iterable[int] | None) -> int | None:
        """The first place in one sequence's output, which comes with its prompt, or else in any."""
        starts = self._overruled
        if sequence is not None and starts:
            output = tuple(map(int, sequence))[self._prompts.shape[1] :]
            starts = {start for start in starts if output[: len(start)] == start}
        return min(map(len, starts), default=None)

    def _follow(self, input_ids: Any) -> list[Tokens]:
        """Brings the rows up to date, and gives each one's output so far."""
        if self._prompts is not None:
            length = self._prompts.shape[1]
            if input_ids.shape[1] > length and numpy.array_equal(
                input_ids[:, :length], self._prompts
            ):
                outputs = list(map(tuple, input_ids[:, length:].tolist()))
                found = {output: self._find(output) for output in set(outputs)}
                rows = {output: row for output, row in found.items() if row is not None}
                if len(rows) == len(found):
                    self._rows = rows
                    return outputs
        self.reset()
        self._prompts, self._rows = input_ids.copy(), {(): _Row(self._start.clone())}
        return [()] * len(input_ids)

    def _find(self, output: Tokens) -> _Row | None:
        """The row for an output, or `None` if no step of this request can have led to it."""
        before, token = output[:-1], output[-1]
        if before in self._rows:
            return self._rows[before].after(token)
        for known, row in self._rows.items():
            if known[: len(before)] == before:
                row = row.back_to(len(before)).after(token)
                return None if row.has_strayed else row
        return None

    def _fill(self, rows: list[_Row], active: list[int]) -> None:
        if len(self._bitmask) != len(rows):
            self._bitmask = allocate_token_bitmask(len(rows), len(self.vocabulary))
        self._bitmask.fill(0)
        # Rows with the same output share a matcher, which fills only the first of them.
        firsts = {rows[index].matcher: index for index in reversed(active)}
        try:
            fill_next_token_bitmasks(list(firsts), self._bitmask, firsts.values())
        except BatchError as batch:
            raise next(iter(batch.errors.values())) from None
        for index in active:
            self._bitmask[index] = self._bitmask[firsts[rows[index].matcher]]

    def _note_if_overruled(self, output: Tokens, scores: Any, words: Any) -> None:
        """Checks whether the budget has removed the likeliest token that the grammar allows."""
        unsteered, scores = self._rows[output].matcher.clone(), scores + 0
        unsteered.set_budget(None)
        apply_token_bitmask_inplace(scores, unsteered.compute_mask().words())
        best = int(scores.argmax())
        if not int(words[best // 32]) >> best % 32 & 1:
            if not self._overruled:
                message = "tokens ran short, so an output was closed early; see `overruled_at`"
                warnings.warn(BudgetWarning(message), stacklevel=1)
            self._overruled.add(output)

    def _check_choices(self, scores: Any, active: list[int]) -> None:
        """If all logits of a row are -inf, greedy search takes token 0. A beam merely drops out."""
        has_choice = (scores > float("-inf")).any(-1).tolist()
        if all(has_choice[index] for index in active):
            return
        prompts = {index: self._prompts[index].tobytes() for index in active}
        if {prompts[index] for index in active if has_choice[index]} != set(prompts.values()):
            raise DeadEndError(
                "each token that the grammar allows was already ruled out",
                hint="do without settings such as `min_new_tokens` and `no_repeat_ngram_size`",
            )
