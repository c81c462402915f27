"""Lists of tools, the formats in which models write calls, and the reading of calls."""

import json
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

from . import _native
from ._internal import recipes
from ._internal.convert import json_text, native_of, unicode_text
from ._internal.pydantic.functions import PythonTool
from .errors import InvalidArgumentError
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


@dataclass(frozen=True)
class Event:
    """A piece of a model's turn, with none of its markers.

    A `tool_call` begins a call. The text of its `tool_arguments` together is one JSON object, whose
    start `partial_json` reads. Run a call only once the whole turn has ended well.
    """

    kind: Literal["text", "reasoning", "tool_call", "tool_arguments"]
    text: str = ""
    index: int | None = None
    """For the last two kinds, the call's position among the turn's calls."""
    id: str | None = None
    name: str | None = None
    namespace: str | None = None


def partial_json(text: str) -> Any:
    """The value so far of JSON that is still being written.

    Open strings, lists and objects are closed, and a key is left out until its value begins. It is
    `None` if no value has begun, or if the text can't become JSON.
    """
    closed = _native.partial_json(unicode_text(text))
    return None if closed is None else json.loads(closed)


class ToolFormat:
    """How a model writes tool calls.

    Args:
        format: The name of a built-in format, such as `hermes`, or the fields of your own.
    """

    __slots__ = ("_native", "_recipe")

    def __init__(self, format: str | Mapping[str, Any]) -> None:
        if isinstance(format, str):
            self.__setstate__(partial(recipes.named_format, format))
        else:
            self.__setstate__(partial(recipes.own_format, json_text(dict(format))))

    @classmethod
    def from_template(cls, source: str, vocabulary: Vocabulary) -> Self:
        """The format in which a Jinja chat template, such as `tokenizer.chat_template`, has calls.

        A template that writes no calls gets `hermes`, and the grammar then has a warning.

        Raises:
            TemplateError: The template is faulty, or no format describes its calls.
        """
        self = object.__new__(cls)
        self.__setstate__(partial(recipes.template_format, source, recipes.tokens_only(vocabulary)))
        return self

    def __getstate__(self) -> recipes.Recipe[Any]:
        return self._recipe

    def __setstate__(self, recipe: recipes.Recipe[Any]) -> None:
        self._native: _native.ToolFormat = recipe()
        self._recipe = recipe


class Tools:
    """A list of tools, and the rules for calling them. `Grammar.tools` compiles it.

    Args:
        tools: The list in the form of OpenAI, Anthropic, Gemini, Bedrock or MCP, or a request that
            holds one. It may be JSON text. A list may also hold functions and Pydantic models. Such
            a tool has their name and docstring, and its arguments are their parameters or fields.
        choice: `auto`, `required`, `none`, or the name of the one tool to call. By default it is
            the request's, or else `auto`.
        parallel: Whether a turn may hold several calls. By default as in the request, or else yes.
        answer: What a turn without calls must match. By default it is free text.
    """

    __slots__ = ("_answer", "_native", "_python_tools", "_rules")

    def __init__(
        self,
        tools: Sequence[Any] | Mapping[str, Any] | str,
        *,
        choice: str | None = None,
        parallel: bool | None = None,
        answer: Grammar | None = None,
    ) -> None:
        self._python_tools: dict[str, PythonTool] = {}
        if callable(tools):
            raise TypeError("expected a list of tools, not one tool")
        if isinstance(tools, list | tuple):
            tools = [self._define(tool) if callable(tool) else tool for tool in tools]
        self.__setstate__(((json_text(tools), choice, parallel), answer, self._python_tools))
        for tool in self._python_tools.values():
            for warning in tool.warnings:
                warnings.warn(warning, stacklevel=2)

    def _define(self, source: Any) -> dict[str, Any]:
        tool = PythonTool(source)
        self._python_tools[tool.name] = tool
        return tool.definition

    def parse(self, format: ToolFormat, output: str) -> tuple[str, list[ToolCall]]:
        """Splits a finished output of `Grammar.tools` into its text and its calls.

        Special tokens must appear in `output` by name, and the end token not at all.

        Raises:
            InvalidArgumentError: A call is cut off, or is in another format.
        """
        text, calls = self._native.parse(native_of(format, _native.ToolFormat), output)
        return text, _to_calls(calls)

    def parser(self, format: ToolFormat) -> "ToolParser":
        """`parse` for an output that is still being written."""
        return ToolParser(self._native.parser(native_of(format, _native.ToolFormat)))

    def run(self, call: ToolCall) -> Any:
        """Calls the tool's function, or makes an instance of its Pydantic model.

        Pydantic converts the arguments first, so a parameter of the type `date` gets a `date`.

        Raises:
            InvalidArgumentError: The tool is not one of this list's functions and models.
        """
        if call.namespace is not None or call.name not in self._python_tools:
            raise InvalidArgumentError(f"the list has no function or model named {call.name!r}")
        return self._python_tools[call.name].run(json.dumps(call.arguments))

    def _without_functions(self) -> Self:
        """A grammar has no use for them, and they may be impossible to pickle."""
        other = object.__new__(type(self))
        other._native, other._rules, other._answer = self._native, self._rules, self._answer
        other._python_tools = {}
        return other

    def __getstate__(self) -> tuple[Any, ...]:
        return self._rules, self._answer, self._python_tools

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._rules: tuple[str, str | None, bool | None] = state[0]
        self._answer: Grammar | None = state[1]
        self._python_tools = state[2]
        answer = None if self._answer is None else native_of(self._answer, _native.Grammar)
        source, choice, parallel = self._rules
        self._native = _native.Tools(source, choice, parallel, answer)


class ToolParser:
    """Reads an output of `Grammar.tools` piece by piece. `Tools.parser` makes one."""

    __slots__ = ("_native",)

    def __init__(self, native: _native.ToolParser) -> None:
        self._native = native

    def push(self, piece: str) -> list[Event]:
        """Reads more of the output. Text that may be the start of a marker is held back.

        Raises:
            InvalidArgumentError: A call is in another format, or the output has ended.
        """
        return [Event(*fields) for fields in self._native.read(unicode_text(piece))]

    def end(self) -> list[Event]:
        """Ends the output, and gives what was held back.

        Raises:
            InvalidArgumentError: A call is cut off.
        """
        return [Event(*fields) for fields in self._native.read(None)]

    def text(self) -> str:
        """The text so far."""
        return self._native.text()

    def calls(self) -> list[ToolCall]:
        """The calls that are complete."""
        return _to_calls(self._native.calls())


def _to_calls(calls: Iterable[tuple[str, str, str | None, str]]) -> list[ToolCall]:
    return [
        ToolCall(id, name, json.loads(arguments), namespace)
        for id, name, namespace, arguments in calls
    ]
