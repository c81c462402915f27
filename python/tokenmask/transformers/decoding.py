"""Runs turns on a model of transformers.

Each kind of model has its own cache and its own way to count positions, and `model.generate` knows
them all. So that does the decoding, but it chooses nothing: a logits processor feeds each row's
logits to the row's turn, and gives back scores that allow only the token that the turn wants next.

A turn may go back, as it does to repair a value, and `model.generate` can't. That row then ends,
and the turn goes on alone in further calls, each of which starts from the cache of the one before.
"""

import dataclasses
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy
import torch
import transformers

from .._internal.arrays import as_float32
from .._internal.vocabularies import token_ids
from ..errors import ContextFullError, InternalError, InvalidArgumentError
from ..turn import Generation, Tokenizer, Turn

# Some caches are allocated for all steps at once. A longer output takes a further call.
_STEPS_PER_CALL = 4096

# These take the place of all in a model's `generation_config` that would choose tokens, change the
# logits for the sake of style, or end a row.
_PLAIN_GREEDY_SEARCH: dict[str, Any] = {
    "do_sample": False,
    "num_beams": 1,
    "num_return_sequences": 1,
    "return_dict_in_generate": True,
    **dict.fromkeys(
        """begin_suppress_tokens early_stopping encoder_no_repeat_ngram_size forced_bos_token_id
        forced_eos_token_id length_penalty max_length max_time min_length min_new_tokens min_p
        no_repeat_ngram_size prompt_lookup_num_tokens repetition_penalty stop_strings temperature
        top_k top_p""".split()
    ),
}


class Decoder:
    """One model, with what its turns need to know about it.

    Attributes:
        options: The options of `Turn` that the model decides.
    """

    def __init__(self, model: Any, tokenizer: Tokenizer) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._end = tokenizer.vocabulary().end_tokens()[0]
        self._has_encoder = bool(model.config.is_encoder_decoder)
        config = model.config.get_text_config(decoder=True)
        self._context_size: int | None = getattr(config, "max_position_embeddings", None)
        self.options: dict[str, Any] = {"context_size": self._context_size, "stream": False}
        if self._has_encoder:
            settings = model.generation_config
            start = token_ids(settings.decoder_start_token_id) or token_ids(settings.bos_token_id)
            if not start:
                raise InvalidArgumentError("the model has no `decoder_start_token_id`")
            self.options["decoder_start"] = start[:1] + token_ids(settings.forced_bos_token_id)

    def run(self, turns: Sequence[Turn], batch_size: int) -> list[Generation]:
        """Runs each turn to its end, and gives the results."""
        longest = max((len(turn.encoder_tokens()) for turn in turns), default=0)
        if longest > (self._context_size or longest):
            message = f"a prompt takes {longest} tokens, and the encoder holds {self._context_size}"
            raise ContextFullError(message, hint="shorten the prompt")
        # A decoder's first word comes with a space, which only a grammar keeps out of the text.
        are_spaced = [self._has_encoder and turn.mask() is None for turn in turns]
        # Prompts of like length need the least padding.
        ordered = sorted(turns, key=lambda turn: len(turn.encoder_tokens() or turn.tokens()))
        for start in range(0, len(ordered), batch_size):
            batch = ordered[start : start + batch_size]
            if len(running := [turn for turn in batch if not turn.is_finished()]) > 1:
                self._call_model(running)
            for turn in running:
                self._finish_alone(turn)
        results = [turn.generation() for turn in turns]
        return [
            dataclasses.replace(result, text=result.text.removeprefix(" ")) if is_spaced else result
            for result, is_spaced in zip(results, are_spaced, strict=True)
        ]

    def _finish_alone(self, turn: Turn) -> None:
        cache: Any = None
        name = ""
        cached: list[int] = []
        while not turn.is_finished():
            # The last token is always decoded, since the logits after it are wanted.
            pairs = zip(cached, _first_row(turn)[:-1], strict=False)
            shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
            options = {}
            if shared and _can_be_cropped(cache):
                if (surplus := cache.get_seq_length() - shared) > 0:
                    cache.crop(-surplus)
                options = {name: cache, "cache_implementation": None}
            output = self._call_model([turn], **options)
            # Older versions of transformers have only the second name.
            name = "cache" if "cache" in output.keys() else "past_key_values"
            cache, cached = output.get(name), output.sequences[0].tolist()

    def _call_model(self, turns: list[Turn], **options: Any) -> Any:
        """Runs until each turn is finished, goes back, or has a row that fills the context."""
        rows = list(map(_first_row, turns))
        if self._has_encoder:
            # A decoder's rows can't be padded, so the longer ones catch up step by step.
            shortest = min(map(len, rows))
            rows = [row[:shortest] for row in rows]
            inputs = self._padded([turn.encoder_tokens() for turn in turns], on_the_left=False)
            inputs["decoder_input_ids"] = torch.tensor(rows, device=self._model.device)
        else:
            inputs = self._padded(rows, on_the_left=True)
        width = max(map(len, rows))
        room = self._context_size + 1 - width if self._context_size else _STEPS_PER_CALL
        follower = _Follower(turns, rows, self._end, len(self._tokenizer.vocabulary()))
        return self._model.generate(
            **inputs,
            **_PLAIN_GREEDY_SEARCH,
            **options,
            logits_processor=[follower],
            max_new_tokens=max(min(room, _STEPS_PER_CALL), 1),
            eos_token_id=self._end,
            pad_token_id=self._end,
        )

    def _padded(self, rows: list[list[int]], on_the_left: bool) -> dict[str, Any]:
        width = max(map(len, rows))

        def tensor(rows: list[list[int]], filler: int) -> Any:
            gaps = [(row, [filler] * (width - len(row))) for row in rows]
            padded = [gap + row if on_the_left else row + gap for row, gap in gaps]
            return torch.tensor(padded, device=self._model.device)

        ones = [[1] * len(row) for row in rows]
        return {"input_ids": tensor(rows, self._end), "attention_mask": tensor(ones, 0)}


def _first_row(turn: Turn) -> list[int]:
    """The tokens up to the first one that the turn wants logits for."""
    tokens = turn.tokens()
    return tokens[: len(tokens) + 1 - turn.wanted()]


def _can_be_cropped(cache: Any) -> bool:
    """A sliding window or a recurrent state has lost what it would take to go back."""
    return type(cache) is transformers.DynamicCache and all(
        type(layer) is transformers.DynamicLayer for layer in cache.layers
    )


class _Follower(transformers.LogitsProcessor):
    """Keeps the rows of one call of `model.generate` in step with their turns."""

    def __init__(self, turns: list[Turn], rows: list[list[int]], end: int, tokens: int) -> None:
        self._turns, self._end, self._tokens = turns, end, tokens
        # What the model has read of each row that is still running.
        self._read = dict(enumerate(rows))
        # The logits that each turn has yet to be fed.
        self._logits: list[list[Any]] = [[] for _ in turns]
        self._width = max(map(len, rows))

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        if tuple(input_ids.shape) != (len(self._turns), self._width):
            raise InternalError("`model.generate` is not decoding one token for each row at a time")
        self._width += 1
        # A tokenizer may have tokens that the model has no logits for.
        missing = max(self._tokens - scores.shape[1], 0)
        logits = as_float32(torch.nn.functional.pad(scores, (0, missing), value=float("-inf")))
        chosen = [self._next_token(index, row) for index, row in enumerate(logits)]
        only = torch.tensor(chosen, device=scores.device)[:, None]
        return torch.full_like(scores, float("-inf")).scatter_(1, only, 0.0)

    def _next_token(self, index: int, logits: Any) -> int:
        turn, read = self._turns[index], self._read.get(index)
        if read is None:
            return self._end
        tokens, collected = turn.tokens(), self._logits[index]
        if len(read) > len(tokens) - turn.wanted():
            collected.append(logits)
        if len(read) == len(tokens):
            turn.feed(numpy.stack(collected))
            collected.clear()
            tokens = turn.tokens()
            has_gone_back = len(read) > len(tokens) - turn.wanted() or tokens[: len(read)] != read
            if turn.is_finished() or has_gone_back:
                del self._read[index]
                return self._end
        read.append(tokens[len(read)])
        return read[-1]
