"""Lists of tools, and the formats in which models write calls to them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from . import _native
from ._internal.convert import json_text, native_of
from .grammar import Grammar
from .vocabulary import Vocabulary


@dataclass(frozen=True)
class ToolCall:
    """A call that a model made. Its arguments satisfy the tool's schema."""

    id: str
    """Ties the tool's result to this call. It is random where the format has none."""
    name: str
    arguments: dict[str, Any]
    namespace: str | None = None


class ToolFormat:
    """How a model writes tool calls.

    Args:
        format: The name of a built-in format, such as `hermes`, or the fields of your own.
    """

    __slots__ = ("_native",)

    def __init__(self, format: str | Mapping[str, Any]) -> None:
        if isinstance(format, str):
            self._native = _native.ToolFormat.named(format)
        else:
            self._native = _native.ToolFormat.from_json(json_text(dict(format)))

    @classmethod
    def from_template(cls, source: str, vocabulary: Vocabulary) -> Self:
        """The format in which a Jinja chat template, such as `tokenizer.chat_template`, has calls.

        A template that writes no calls gets `hermes`, and the grammar then has a warning.

        Raises:
            TemplateError: The template is faulty, or no format describes its calls.
        """
        self = object.__new__(cls)
        self._native = _native.ToolFormat.from_template(
            source, native_of(vocabulary, _native.Vocabulary)
        )
        return self


class Tools:
    """A list of tools, and the rules for calling them. `Grammar.tools` compiles it.

    Args:
        tools: The list in the form of OpenAI, Anthropic, Gemini, Bedrock or MCP, or a request that
            holds one. It may be JSON text.
        choice: `auto`, `required`, `none`, or the name of the one tool to call. By default it is
            the request's, or else `auto`.
        parallel: Whether a turn may hold several calls. By default as in the request, or else yes.
        answer: What a turn without calls must match. By default it is free text.
    """

    __slots__ = ("_native",)

    def __init__(
        self,
        tools: Sequence[Any] | Mapping[str, Any] | str,
        *,
        choice: str | None = None,
        parallel: bool | None = None,
        answer: Grammar | None = None,
    ) -> None:
        grammar = None if answer is None else native_of(answer, _native.Grammar)
        self._native = _native.Tools(json_text(tools), choice, parallel, grammar)

    def parse(self, format: ToolFormat, output: str) -> tuple[str, list[ToolCall]]:
        """Splits a finished output of `Grammar.tools` into its text and its calls.

        Special tokens must appear in `output` by name, and the end token not at all.

        Raises:
            InvalidArgumentError: A call is cut off, or is in another format.
        """
        text, calls = self._native.parse(native_of(format, _native.ToolFormat), output)
        return text, [
            ToolCall(id, name, json.loads(arguments), namespace)
            for id, name, namespace, arguments in calls
        ]
