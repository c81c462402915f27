"""What a request gives back."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from ..errors import UnfinishedError
from ..tools import ToolCall

Finish = Literal["stop", "overruled", "length", "stop_string", "cancelled"]

_MORE_TOKENS = "allow more tokens"
_ACCEPT = "pass `accept_overruled=True`"
_FAILURES = {
    "overruled": (
        "tokens ran short, so the output was closed against the model's choice",
        f"{_MORE_TOKENS}, or {_ACCEPT}",
    ),
    "length": ("the output was cut off at the token limit", _MORE_TOKENS),
    "stop_string": ("a stop string ended the output before it matched the grammar", None),
    "cancelled": ("the turn is not finished", None),
}


@dataclass(frozen=True)
class ScoredToken:
    """A token of the answer, with its log-probability among the allowed tokens."""

    token: int
    log_probability: float
    likeliest: list[tuple[int, float]]
    """The `top_logprobs` likeliest allowed tokens, the likeliest first."""


@dataclass(frozen=True)
class ScoredChoice:
    """One of a grammar's choices, with how likely the answer is to start with it."""

    text: str
    probability: float
    """Its share among the choices in the result. These add up to 1."""
    unscaled: float
    """The model's own probability. If that is low for all choices, none of them fits."""


@dataclass(frozen=True)
class Span:
    """The first place where a source has a quoted value, as `text[start:end]`."""

    source: str
    start: int
    end: int


@dataclass(frozen=True)
class Generation:
    """A request's result."""

    text: str
    """The answer, without reasoning and tool calls. Special tokens in it appear by name."""
    finish: Finish
    """Why the output ended. Only `stop` is a success. An `overruled` output matches the grammar,
    but the token limit or the schema changed it. `length` and `stop_string` were cut off."""
    reasoning: str | None
    """The reasoning without its markers, if there was any."""
    overruled_at: int | None = field(repr=False)
    """The index in `text` from which the output is valid, but not the model's own."""
    overruled_by: dict[str, str | None] = field(repr=False)
    """The JSON pointer of each value that is not the model's own, with the keyword that refused
    what the model wanted. A string or a list in which it repeated itself has no keyword."""
    reasons: dict[str, str] = field(repr=False)
    """For those with a keyword, what was wrong with the model's own: `over the maximum of 120`."""
    repaired: list[str] = field(repr=False)
    """The JSON pointers of the values that the turn went back for, and that are plausible now."""
    confidence: dict[str, float] = field(repr=False)
    """With `confidence=True`, the model's probability of each value, by its JSON pointer."""
    quotes: dict[str, Span] = field(repr=False)
    """Where each value with `x-quote` is in its source, by its JSON pointer."""
    choices: list[ScoredChoice] = field(repr=False)
    """With `probabilities=True` or a count, the grammar's choices, the likeliest first."""
    stop_string: str | None = field(repr=False)
    """The stop string that ended the output, if one did."""
    raw: str = field(repr=False)
    """The turn as the model wrote it, with all its markers."""
    tokens: list[int] = field(repr=False)
    """The whole output, without the end token. The first token may hold more than the text."""
    prompt_tokens: int = field(repr=False)
    scores: list[ScoredToken] = field(repr=False)
    """With `logprobs=True`, an entry for each token of the answer."""
    _calls: list[ToolCall] = field(repr=False)
    _read: Callable[[str], Any] = field(repr=False, compare=False)
    _accepts_overruled: bool = field(repr=False)
    # It is read when first asked for, so that a validator's exception doesn't lose a whole batch.
    _value: list[Any] = field(default_factory=list, repr=False, compare=False)

    @classmethod
    def _parse(cls, saved: str, read: Callable[[str], Any], accepts_overruled: bool) -> Self:
        fields = json.loads(saved)
        if (offset := fields["overruled_at"]) is not None:
            offset = len(fields["text"].encode()[:offset].decode(errors="ignore"))
        scores = [
            ScoredToken(one["token"], one["log_probability"], list(map(tuple, one["likeliest"])))
            for one in fields["scores"]
        ]
        overrulings = fields.get("overruled_by", [])
        same = ("text", "finish", "reasoning", "stop_string", "raw", "tokens", "prompt_tokens")
        return cls(
            **{name: fields[name] for name in same},
            overruled_at=offset,
            overruled_by={one["pointer"]: one["keyword"] for one in overrulings},
            reasons={one["pointer"]: one["reason"] for one in overrulings if "reason" in one},
            repaired=fields.get("repaired", []),
            confidence=fields.get("confidence", {}),
            quotes={
                pointer: Span(one["source"], one["start"], one["end"])
                for pointer, one in fields.get("quotes", {}).items()
            },
            choices=[ScoredChoice(**one) for one in fields.get("choices", [])],
            scores=scores,
            _calls=[ToolCall(**call) for call in fields["tool_calls"]],
            _read=read,
            _accepts_overruled=accepts_overruled,
        )

    @property
    def value(self) -> Any:
        """The answer: an instance for a type, parsed JSON for a schema, and otherwise the text.

        It is `None` if the model called tools.

        Raises:
            UnfinishedError: `finish` is not `stop`. `text` has what was written.
            pydantic.ValidationError: A validator that is written in Python refuses the answer.
        """
        self._check()
        if not self._value:
            self._value.append(None if self._calls else self._read(self.text))
        return self._value[0]

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The tools that the model called. An output that was cut off has none.

        Raises:
            UnfinishedError: There are calls, but they were overruled, and may be made up.
        """
        if self._calls:
            self._check()
        return self._calls

    def to_message(self) -> dict[str, Any]:
        """The assistant's message for this turn in OpenAI's form, to add to the chat."""
        message: dict[str, Any] = {"role": "assistant", "content": self.text}
        if self.reasoning:
            message["reasoning_content"] = self.reasoning
        if self.tool_calls:
            message["tool_calls"] = list(map(_in_openai_form, self.tool_calls))
        return message

    def _check(self) -> None:
        if self.finish != "stop" and not (self.finish == "overruled" and self._accepts_overruled):
            message, hint = _FAILURES[self.finish]
            if self.finish == "overruled" and self.overruled_by:
                places = ", ".join(pointer or "the answer" for pointer in self.overruled_by)
                message = f"the value of {places} is valid, but not the model's own"
                if self.reasons:
                    message += f" ({'; '.join(self.reasons.values())})"
                hint = f"see `overruled_by`, or {_ACCEPT}"
            raise UnfinishedError(message, hint=hint)


def _in_openai_form(call: ToolCall) -> dict[str, Any]:
    name = call.name if call.namespace is None else f"{call.namespace}.{call.name}"
    function = {"name": name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function}
