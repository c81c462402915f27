"""Masks the logits of each step of one request after another."""

import warnings
import weakref
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

from ... import _native
from ...bitmask import THREADS, allocate_token_bitmask, apply_token_bitmask_inplace
from ...errors import BudgetWarning, DeadEndError, InvalidArgumentError
from ...grammar import Grammar
from ...mask import TokenMask
from ...matcher import Matcher
from ...vocabulary import Vocabulary
from .. import recipes
from ..budget import finish_within
from ..vocabularies import also_ending_at
from .calls import Call
from .rows import Key, Row, Rows
from .spaces import move_probability


class _Starts:
    """The turns before any output, for one vocabulary with its end tokens."""

    def __init__(self, vocabulary: Vocabulary, grammar: Grammar, max_tokens: int | None) -> None:
        # A turn would count without the end token, and would cut off what it can't steer.
        if max_tokens is not None:
            finish_within(Matcher(vocabulary, grammar), max_tokens)
        self.vocabulary, self._grammar = vocabulary, grammar
        self._budget = None if max_tokens is None else max_tokens - 1
        self._turns: dict[bool, _native.Turn] = {}
        self.turn(False)

    def turn(self, space: bool) -> _native.Turn:
        if space not in self._turns:
            self._turns[space] = _native.Turn.for_processor(
                self.vocabulary._native, self._grammar._native, self._budget, space
            )
        return self._turns[space]

    def mask(self, space: bool) -> TokenMask:
        mask = self.turn(space).mask()
        assert mask is not None, "a turn with a grammar has a mask"
        return TokenMask(mask)


class Masker:
    """The work of a logits processor.

    Args:
        heal: As the processors take it.
        guessed_ends: The end tokens that the caller is not known to stop at.
        drops_space: Whether the caller's tokenizer leaves out a space that starts a text.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        grammar: Any,
        max_tokens: int | None,
        heal: bool | None,
        guessed_ends: Collection[int] = (),
        drops_space: bool = False,
    ) -> None:
        if isinstance(grammar, Grammar):
            grammar = Grammar._make(partial(recipes.for_generating, grammar))
        else:
            grammar = Grammar.json_schema(grammar, for_generating=True)
        self.vocabulary, self._grammar, self._max_tokens = vocabulary, grammar, max_tokens
        self._heal, self._guessed_ends, self._drops_space = heal, guessed_ends, drops_space
        self._always_writes_space = heal or grammar._native.has_schema()
        self._starts = _Starts(vocabulary, grammar, max_tokens)
        self._bitmask = allocate_token_bitmask(1, len(vocabulary))
        self.reset()

    def reset(self) -> None:
        self._rows: Rows | None = None
        self._call: weakref.ref[object] | None = None
        # Each sequence, with its prompt, up to a place where the budget overruled the model.
        self._overruled: set[tuple[int, ...]] = set()

    def mask(self, input_ids: Any, scores: Any, call: Call | None) -> bool:
        """Masks an array or a tensor in place. Gives whether each row has kept to the grammar."""
        request, keys = self._follow(input_ids, call)
        rows = request.move_to(keys)
        running = [index for index, row in enumerate(rows) if row.state == "running"]
        self._fill(rows, running)
        for index in running:
            if keys[index] == (False,) and self._wants_space(input_ids[index]):
                masks = self._starts.mask(False), self._starts.mask(True)
                move_probability(scores[index], self.vocabulary, *masks)
        self._note_overruled(input_ids, scores, {index: rows[index].turn for index in running})
        apply_token_bitmask_inplace(scores, self._bitmask)
        self._end_where_the_call_stops(scores)
        self._check_choices(scores, request.prompts, running)
        # The other rows get the end token alone, since a row with no token breaks sampling.
        for index in set(range(len(rows))).difference(running):
            scores[index, self._stop] = 0
        return all(row.state != "strayed" for row in rows)

    def overruled_at(self, sequence: Iterable[int] | None) -> int | None:
        """The first place in one sequence's output, which comes with its prompt, or else in any."""
        starts = self._overruled
        if sequence is not None and starts:
            tokens = tuple(map(int, sequence))
            starts = {start for start in starts if tokens[: len(start)] == start}
        if not starts or self._rows is None:
            return None
        return min(map(len, starts)) - int(self._rows.prompts.shape[1])

    def _follow(self, input_ids: Any, call: Call | None) -> tuple[Rows, list[Key]]:
        """The request that these sequences belong to, and their keys in it."""
        if (request := self._rows) is not None:
            if call is not None and self._call is not None and self._call() is call.identity:
                if (keys := request.keys_of(input_ids)) is None:
                    raise InvalidArgumentError(
                        "the prompt has changed in the middle of a request",
                        hint="an assistant model must have the same tokenizer",
                    )
                return request, keys
            if call is None and self._call is None:
                keys = request.keys_of(input_ids)
                if keys is not None and _goes_on(request, keys):
                    return request, keys
        request = self._begin(input_ids, call)
        return request, request.keys_of(input_ids) or []

    def _begin(self, prompts: Any, call: Call | None) -> Rows:
        self.reset()
        stops = [token for token in (call.stops if call else ()) if token < len(self.vocabulary)]
        vocabulary = also_ending_at(self.vocabulary, stops)
        ends = vocabulary.end_tokens()
        if ends != self._starts.vocabulary.end_tokens():
            self._starts = _Starts(vocabulary, self._grammar, self._max_tokens)
        self._stop = [*stops, *(end for end in ends if end not in self._guessed_ends), *ends][0]
        self._other_ends = [end for end in self._guessed_ends if stops and end not in stops]
        spaces = [self._wants_space(one) and self._may_write_space(one) for one in prompts]
        self._rows = Rows(prompts, spaces, self._starts.turn, frozenset(ends))
        self._call = None if call is None else weakref.ref(call.identity)
        return self._rows

    def _wants_space(self, prompt: Any) -> bool:
        last = b"".join(self.vocabulary.token_bytes(token) or b"" for token in prompt[-1:].tolist())
        return self._heal is not False and not last.decode(errors="replace")[-1:].isspace()

    def _may_write_space(self, prompt: Any) -> bool:
        """Whether the decoded output stays valid if it starts with a space, or the caller asks."""
        if self._always_writes_space:
            return True
        return self._drops_space and all(map(self.vocabulary.is_special, prompt.tolist()))

    def _fill(self, rows: list[Row], running: list[int]) -> None:
        if len(self._bitmask) != len(rows):
            self._bitmask = allocate_token_bitmask(len(rows), len(self.vocabulary))
        self._bitmask.fill(0)
        # Rows with the same output share a turn, which fills only the first of them.
        firsts = {rows[index].turn: index for index in reversed(running)}
        failures = _native.fill_answer_masks(list(firsts), self._bitmask, firsts.values(), THREADS)
        if failures:
            raise failures[0][1]
        for index in running:
            if (first := firsts[rows[index].turn]) != index:
                self._bitmask[index] = self._bitmask[first]

    def _note_overruled(self, input_ids: Any, scores: Any, turns: dict[int, _native.Turn]) -> None:
        found: dict[tuple[int, ...], bool] = {}
        for index, turn in turns.items():
            if turn.has_steered() and (mask := turn.mask_before_budget()) is not None:
                allowed = scores[index] + 0
                apply_token_bitmask_inplace(allowed, TokenMask(mask).words())
                # Rows with other scores may share the turn, so the mark goes on a copy.
                is_overruled = turn.copy().overrules(int(allowed.argmax()))
                sequence = tuple(input_ids[index].tolist())
                found[sequence] = found.get(sequence, False) or is_overruled
        if any(found.values()) and not self._overruled:
            message = "tokens ran short, so an output was closed early; see `overruled_at`"
            warnings.warn(BudgetWarning(message), stacklevel=1)
        # A draft's scores come first, and then the model's own for the same place.
        self._overruled.difference_update(found)
        self._overruled.update(sequence for sequence in found if found[sequence])

    def _end_where_the_call_stops(self, scores: Any) -> None:
        """If the model wants an end token that the call would run past, it gets one that stops."""
        word, bit = divmod(self._stop, 32)
        if not self._other_ends or not any(
            one >> bit & 1 for one in self._bitmask[:, word].tolist()
        ):
            return
        others = [end for end in self._other_ends if end < scores.shape[1]]
        for index, ends in enumerate(scores[:, [self._stop, *others]].tolist()):
            if float("-inf") < ends[0] < max(ends):
                scores[index, self._stop] = max(ends)
        scores[:, others] = float("-inf")

    def _check_choices(self, scores: Any, prompts: Any, running: list[int]) -> None:
        """If all logits of a row are -inf, greedy search takes token 0. A beam merely drops out."""
        highest = scores.amax(-1) if hasattr(scores, "amax") else scores.max(-1)
        has_choice = [score != float("-inf") for score in highest.tolist()]
        if all(has_choice[index] for index in running):
            return
        owners = {index: prompts[index].tobytes() for index in running}
        if {owners[index] for index in running if has_choice[index]} != set(owners.values()):
            raise DeadEndError(
                "each token that the grammar allows was already ruled out",
                hint="do without settings such as `min_new_tokens` and `no_repeat_ngram_size`",
            )


def _goes_on(request: Rows, keys: list[Key]) -> bool:
    """Whether a caller that is known only by its tokens is still in the last request."""
    if len(keys[0]) == 1 or not all(map(request.is_next_step, keys)):
        is_step_back = len(keys[0]) > 1 and all(map(request.is_step_back, keys))
        if is_step_back and all(request.find(key).state == "running" for key in keys):
            raise InvalidArgumentError(
                "these tokens could be a new prompt, or the last request going back",
                hint="call `reset` before a new prompt; to take drafts back, use a `Turn`",
            )
        return False
    # No loop asks for another step once all of its sequences have ended.
    return any(row.state == "running" for row in request.move_to(keys))
