"""`generate`: from prompts to results, on a model of transformers."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, overload

import torch

from ..errors import BudgetWarning, InvalidArgumentError
from ..turn import Generation, Tokenizer, Turn
from ..turn.output import Output
from ..turn.request import Defaults, Prompt
from .decoding import Decoder

# The token limits, if neither the caller nor the model's `generation_config` has one.
_MAX_TOKENS = 1024
_MAX_TOKENS_WITH_REASONING = 4096

_SAMPLING = ("temperature", "top_k", "top_p", "min_p")
_REASONING = ("reasoning", "reasoning_effort", "thinking_token_budget", "chat_template_kwargs")


@overload
def generate(
    model: Any, tokenizer: Any, prompt: Prompt, output: Any = None, **options: Any
) -> Generation: ...
@overload
def generate(
    model: Any, tokenizer: Any, prompt: Sequence[Prompt], output: Any = None, **options: Any
) -> list[Generation]: ...
def generate(
    model: Any,
    tokenizer: Any,
    prompt: Prompt | Sequence[Prompt],
    output: Any = None,
    *,
    max_new_tokens: int | None = None,
    do_sample: bool | None = None,
    batch_size: int = 8,
    **options: Any,
) -> Generation | list[Generation]:
    """Makes a model answer a prompt, or each of a list of prompts, in the form of `output`.

    It gives one result, or a list of them. A result's `value` raises unless the model finished its
    output by itself, and a `BudgetWarning` is issued if the token limit was what stopped it.

    Args:
        model: A decoder-only or an encoder-decoder model, on any device.
        tokenizer: Its tokenizer or processor, or a `Tokenizer`.
        prompt: A user's message, a chat, or a request as `Turn` takes it. Or a list of those.
        output: A Pydantic model or another type, a JSON Schema, a `Grammar` or `Tools`. Without
            one, the answer is free text.
        max_new_tokens: The most tokens of output, the end token not counted. By default it is the
            model's own setting, or else 1,024, or 4,096 with reasoning.
        do_sample: Whether to sample, or to take the likeliest token. By default it samples if you
            pass a setting such as `temperature`, or if the model's `generation_config` does.
        batch_size: How many prompts the model runs at once.
        options: Those of `Turn`, such as `tools`, `reasoning`, `temperature`, `seed` and `stop`.
    """
    if batch_size < 1:
        raise InvalidArgumentError(f"batch_size must be at least 1, not {batch_size}")
    if options.pop("stream", False):
        raise InvalidArgumentError("`generate` doesn't stream", hint="use a `Turn`")
    if max_new_tokens is not None:
        if "max_tokens" in options:
            raise InvalidArgumentError("pass either `max_new_tokens` or `max_tokens`")
        options["max_tokens"] = max_new_tokens
    if not isinstance(tokenizer, Tokenizer):
        tokenizer = Tokenizer.from_transformers(tokenizer, model=model)
    decoder, compiled = Decoder(model, tokenizer), Output.of(output)

    def turn_for(one: Any) -> Turn:
        fields = {**one, **options} if isinstance(one, Mapping) else options
        defaults = _defaults(model.generation_config, fields, do_sample)
        return Turn(tokenizer, one, compiled, defaults=defaults, **(decoder.options | options))

    is_list = _is_list_of_prompts(prompt)
    # Every refusal comes before the model runs.
    turns = list(map(turn_for, prompt if is_list else [prompt]))
    results = decoder.run(turns, batch_size)
    if short := sum(map(_ran_short, results)):
        message = f"tokens ran short for {short} of {len(results)} outputs; raise `max_new_tokens`"
        warnings.warn(BudgetWarning(message), stacklevel=2)
    return results if is_list else results[0]


def _ran_short(result: Generation) -> bool:
    return result.finish == "length" or (result.finish == "overruled" and not result.overruled_by)


def _is_list_of_prompts(prompt: Any) -> bool:
    """A chat is a list too, of messages."""
    if isinstance(prompt, str | bytes) or not isinstance(prompt, Sequence):
        return False
    return not any(isinstance(item, Mapping) and "role" in item for item in prompt)


def _defaults(config: Any, fields: Mapping[str, Any], do_sample: bool | None) -> Defaults:
    """What `model.generate` would do about the settings that the request leaves unset."""
    asked = [name for name in _SAMPLING if fields.get(name) is not None]
    if do_sample is False and asked and fields.get("temperature") != 0:
        raise InvalidArgumentError(f"`{asked[0]}` is for sampling, but `do_sample` is false")
    if do_sample is None:
        do_sample = bool(asked or config.do_sample)
    reasons = any(fields.get(name) for name in _REASONING)

    def own(name: str, default: Any) -> Any:
        value = getattr(config, name, None)
        return default if value is None else value

    return Defaults(
        max_tokens=own("max_new_tokens", _MAX_TOKENS_WITH_REASONING if reasons else _MAX_TOKENS),
        temperature=own("temperature", 1.0) if do_sample else 0.0,
        top_k=own("top_k", 50),
        top_p=own("top_p", 1.0),
        min_p=own("min_p", 0.0),
        repetition_penalty=own("repetition_penalty", 1.0),
        # `torch.manual_seed` so makes the draws repeatable.
        seed=int(torch.randint(1 << 31, ())) if do_sample else None,
    )
