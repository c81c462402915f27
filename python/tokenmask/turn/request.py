"""What goes to the native reader: a request's body, and the settings that are not JSON."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .. import _native
from ..errors import InvalidArgumentError

Prompt = str | Sequence[Mapping[str, Any]] | Mapping[str, Any]


@dataclass(frozen=True)
class Defaults:
    """What holds where a request is silent, in place of llama.cpp's defaults."""

    max_tokens: int | None = None
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None
    repetition_penalty: float | None = None
    seed: int | None = None


@dataclass(frozen=True)
class Settings:
    """One request. The fields that have no description are `Turn`'s options."""

    body: str
    """The request as JSON text."""
    grammar: _native.Grammar | None
    schema: str | None
    """The JSON Schema to show the model, in place of the grammar's own."""
    show_schema: bool | None
    tools: _native.Tools | None
    tool_format: _native.ToolFormat | None
    reasons: bool
    markers: tuple[str, str] | None
    """The markers around the reasoning, if they are not the chat template's own."""
    raw: bool
    stream: bool
    steer: bool
    heal: bool
    fast_forward: bool
    context_size: int | None
    decoder_start: Sequence[int]
    defaults: Defaults


def body_of(prompt: Prompt, fields: Mapping[str, Any]) -> dict[str, Any]:
    """A request with this prompt and these further fields."""
    if isinstance(prompt, str):
        prompt = {"prompt": prompt}
    elif isinstance(prompt, Sequence) and not isinstance(prompt, bytes):
        prompt = {"messages": list(prompt)}
    elif not isinstance(prompt, Mapping):
        raise TypeError(f"a prompt is a string, a chat or a request, not {type(prompt).__name__}")
    if twice := sorted(prompt.keys() & fields.keys()):
        raise InvalidArgumentError(f"`{twice[0]}` is both in the request and an option")
    return {**prompt, **fields}


def body_text(body: Mapping[str, Any]) -> str:
    for name, value in body.items():
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidArgumentError(f"`{name}` is not JSON: {error}") from error
    return json.dumps(body)
