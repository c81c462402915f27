"""`Turn`: a request while it runs."""

import dataclasses
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from .. import _native
from .._internal.arrays import as_float32
from .._internal.convert import native_of
from ..errors import GrammarWarning, InvalidArgumentError
from ..mask import TokenMask
from ..tools import Event, ToolFormat, Tools
from .generation import Generation
from .output import Output
from .request import Defaults, Prompt, Settings, body_of, body_text
from .tokenizer import Tokenizer


class Turn:
    """One request, from its prompt to its result. It never calls a model.

    It says which tokens it wants logits for, takes those logits, and gives events. It renders the
    chat template, heals the prompt, keeps to the token limit, samples, and splits the output into
    reasoning, text and calls. Every refusal of a request happens when the turn is made.

    Args:
        tokenizer: The model's `Tokenizer`.
        prompt: A user's message, a list of messages, or a whole request as `tokenmask serve` takes
            it for a chat. The names of special tokens in messages stay text.
        output: A Pydantic model or another type, a JSON Schema, a `Grammar` or `Tools`.
        tools: `Tools`, or a list as that takes it. The model calls them, or else gives `output`.
        tool_format: How calls are written. By default it is as in the chat template.
        reasoning: Whether the model reasons before its answer, or the two markers to do it between.
        show_schema: Whether the model is shown a sketch of the answer's schema. By default it is,
            if it has a chat template.
        raw: Whether a string is a whole prompt, for no template. The names of special tokens in it
            then become those tokens.
        stream: Whether events come while the output is written, or all at its end. A loop that has
            been streamed can't be taken back, so it is overruled.
        steer: Whether to close the output in time when tokens run short, or to cut it off.
        accept_overruled: Whether an overruled result gives its value and its calls.
        heal: Whether the first token may start with a space, or reach back into the prompt.
        fast_forward: Whether text that the grammar forces is added without asking for logits.
        context_size: The most tokens that the prompt and the output may take together.
        decoder_start: For an encoder-decoder model, the tokens that its output follows. The prompt
            is then in `encoder_tokens`.
        defaults: The model's own settings, which `tokenmask.transformers.generate` passes.
        fields: Further fields of the request, such as `max_tokens`, `temperature`, `seed`, `stop`,
            `repair` and `confidence`. They mean what they do to the server. An unknown one is
            refused.
    """

    __slots__ = ("_accepts_overruled", "_encoder_tokens", "_native", "_read", "_tokens")

    def __init__(
        self,
        tokenizer: Tokenizer,
        prompt: Prompt,
        output: Any = None,
        *,
        tools: Tools | Sequence[Any] | None = None,
        tool_format: ToolFormat | None = None,
        reasoning: bool | tuple[str, str] | Mapping[str, Any] = False,
        show_schema: bool | None = None,
        raw: bool = False,
        stream: bool = True,
        steer: bool = True,
        accept_overruled: bool = False,
        heal: bool = True,
        fast_forward: bool = True,
        context_size: int | None = None,
        decoder_start: Sequence[int] = (),
        defaults: Defaults | None = None,
        **fields: Any,
    ) -> None:
        native_tokenizer = native_of(tokenizer, _native.Tokenizer)
        if isinstance(reasoning, Mapping):  # It is OpenAI's field of this name.
            fields["reasoning"], reasoning = reasoning, False
        body = body_of(prompt, fields)
        asked = _with_tools(Output.of(output), tools, body)
        if raw and "messages" in body:
            raise InvalidArgumentError("only a string can be a raw prompt")
        if show_schema is None and not tokenizer._has_template:
            show_schema = False
        settings = Settings(
            body=body_text(body),
            grammar=asked.grammar._native if asked.grammar else None,
            schema=None if raw else asked.schema,
            show_schema=show_schema,
            tools=asked.tools._native if asked.tools else None,
            tool_format=native_of(tool_format, _native.ToolFormat) if tool_format else None,
            reasons=bool(reasoning),
            markers=None if isinstance(reasoning, bool) else reasoning,
            raw=raw,
            stream=stream,
            steer=steer,
            heal=heal,
            fast_forward=fast_forward,
            context_size=context_size,
            decoder_start=decoder_start,
            defaults=defaults or Defaults(),
        )
        self._native, for_encoder, is_json, notes = _native.Turn.read(native_tokenizer, settings)
        self._encoder_tokens = for_encoder and for_encoder + tokenizer._encoder_end
        self._read, self._accepts_overruled = asked.reader(is_json), accept_overruled
        self._tokens = len(tokenizer.vocabulary())
        for note in notes:
            warnings.warn(GrammarWarning(note), stacklevel=2)

    def tokens(self) -> list[int]:
        """What the model must have read: the prompt, the output so far, and any draft.

        It may differ from the last call's anywhere, so compare it with what your cache holds.
        """
        return self._native.tokens()

    def encoder_tokens(self) -> list[int]:
        """With `decoder_start`, the input of the encoder. Otherwise it is empty."""
        return list(self._encoder_tokens)

    def wanted(self) -> int:
        """For how many of the last `tokens` it wants logits: 1, and 1 for each token of a draft.

        A turn also drafts by itself, to see the model's opinion of tokens that it must write.
        """
        return self._native.wanted()

    def feed(self, logits: Any) -> None:
        """Takes the `wanted` rows of logits, as an array or a tensor. One row may also be a list.

        It picks a token, and goes on for as long as the output follows the draft.

        Raises:
            SamplingError: The allowed logits are all -inf, or one of them is NaN.
        """
        self._native.feed(as_float32(logits), self._tokens)

    def mask(self) -> TokenMask | None:
        """The tokens that may come next, for an engine that samples itself. `None` allows all."""
        mask = self._native.mask()
        return None if mask is None else TokenMask(mask)

    def mask_before_budget(self) -> TokenMask | None:
        """What the grammar alone allows next, if the token limit could overrule the model here.

        An engine that samples by itself passes the likeliest of these to `overrules`.
        """
        mask = self._native.mask_before_budget()
        return None if mask is None else TokenMask(mask)

    def overrules(self, wanted: int) -> bool:
        """Whether the token limit refuses the model's choice. If so, the output is marked."""
        return self._native.overrules(wanted)

    def accept(self, token: int) -> None:
        """Takes a token that was sampled under `mask`, and then any that the grammar forces.

        Raises:
            TokenRefusedError: The mask doesn't allow it. The turn is as it was.
        """
        self._native.accept(token)

    def draft(self, guess: Iterable[int]) -> int:
        """Adds a guess to `tokens`, as far as the grammar allows it. Gives how many were added."""
        return self._native.draft(guess)

    def rewind(self, kept: int) -> None:
        """Takes back each choice of the model after the first `kept` tokens of the output."""
        self._native.rewind(kept)

    def events(self) -> list[Event]:
        """Takes the events since the last call."""
        return [Event(*fields) for fields in self._native.events()]

    def is_finished(self) -> bool:
        """Whether the output has ended, or the turn has failed."""
        return self._native.is_finished()

    def generation(self) -> Generation:
        """The result. Until the turn is finished, it has the output so far, and is `cancelled`."""
        return Generation._parse(self._native.generation(), self._read, self._accepts_overruled)

    def clone(self) -> Self:
        """A fork, which goes on independently with the same random draws."""
        other = object.__new__(type(self))
        for name in Turn.__slots__:
            setattr(other, name, getattr(self, name))
        other._native = self._native.copy()
        return other

    def __copy__(self) -> Self:
        return self.clone()

    def __deepcopy__(self, memo: object) -> Self:
        return self.clone()


def _with_tools(
    output: Output, tools: Tools | Sequence[Any] | None, body: Mapping[str, Any]
) -> Output:
    """The reader would let one list of tools take another's place in silence."""
    lists = [
        tools,
        output.tools,
        *(body.get(name) for name in ("tools", "functions", "toolConfig")),
    ]
    if sum(map(bool, lists)) > 1:
        raise InvalidArgumentError("there are two lists of tools", hint="pass only one")
    if tools:
        output = dataclasses.replace(
            output, tools=tools if isinstance(tools, Tools) else Tools(tools)
        )
    if output.grammar and output.tools and output.tools._answer:
        raise InvalidArgumentError("the tools have an `answer`, and `output` is another")
    return output
