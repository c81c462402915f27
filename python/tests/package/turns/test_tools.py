"""Tool lists, their grammar, and reading calls back."""

from datetime import date
from typing import Annotated, Any

import jsonschema
import pytest
from pydantic import BaseModel, Field
from support import WEATHER

from tokenmask import (
    Grammar,
    GrammarError,
    InvalidArgumentError,
    TemplateError,
    Tokenizer,
    ToolFormat,
    Tools,
    Turn,
    UnsupportedError,
    Vocabulary,
    partial_json,
)
from tokenmask.testing import matches, sample

BYTES, HERMES = Vocabulary.bytes(), ToolFormat("hermes")
CALL = (
    '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Paris", "days": 7}}\n</tool_call>'
)


@pytest.mark.parametrize("name", ["hermes", "llama3", "mistral"])
def test_sampled_calls_are_read_back_and_valid(name):
    tools, format = Tools([WEATHER], choice="required"), ToolFormat(name)
    grammar = Grammar.tools(tools, format, BYTES)
    for seed in range(10):
        _, calls = tools.parse(format, sample(grammar, seed))
        assert {call.name for call in calls} == {"get_weather"}
        for call in calls:
            jsonschema.validate(call.arguments, WEATHER["function"]["parameters"])


@pytest.mark.parametrize(
    "options, expected",
    [
        ({}, [True, True, True, True]),
        ({"choice": "none"}, [True, True, False, False]),
        ({"choice": "required"}, [False, False, True, True]),
        ({"choice": "get_weather"}, [False, False, True, False]),
        ({"parallel": False}, [True, True, True, False]),
        ({"answer": Grammar.regex("yes")}, [False, True, True, True]),
    ],
)
def test_the_rules_for_a_turn(options, expected):
    grammar = Grammar.tools(Tools([WEATHER], **options), HERMES, BYTES)
    assert [matches(grammar, text) for text in ("Hi", "yes", CALL, f"{CALL}\n{CALL}")] == expected


def test_text_and_calls_are_split():
    text, [call] = Tools([WEATHER]).parse(HERMES, f"Let me look.{CALL}")
    assert (text, call.arguments) == ("Let me look.", {"city": "Paris", "days": 7})
    with pytest.raises(InvalidArgumentError):
        Tools([WEATHER]).parse(HERMES, CALL[:40])


def test_a_format_from_a_template():
    template = (
        "{% if tools %}{{ tools | tojson }}{% endif %}"
        "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% for c in m.tool_calls or [] %}"
        '<call>{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}'
        "</call>{% endfor %}<|end|>{% endfor %}{% if add_generation_prompt %}[assistant]{% endif %}"
    )
    vocabulary = Vocabulary([*(bytes([byte]) for byte in range(256)), "<|end|>"], [256])
    format = ToolFormat.from_template(template, vocabulary)
    grammar = Grammar.tools(Tools([WEATHER], choice="required"), format, vocabulary)
    assert sample(grammar).startswith("<call>")
    with pytest.raises(TemplateError):
        ToolFormat.from_template("{% for", vocabulary)


def test_bad_tools_and_formats_are_refused():
    with pytest.raises(InvalidArgumentError, match="hermes"):
        ToolFormat("xml")
    with pytest.raises(InvalidArgumentError):
        ToolFormat({"unknown": 1})
    with pytest.raises(InvalidArgumentError, match="at /0/function"):
        Tools([{"type": "function", "function": {}}])
    with pytest.raises((GrammarError, InvalidArgumentError), match="get_time"):
        Grammar.tools(Tools([WEATHER], choice="get_time"), HERMES, BYTES)


@pytest.mark.parametrize("size", [1, 7, 999])
def test_calls_are_streamed(size):
    parser, output = Tools([WEATHER]).parser(HERMES), f"Let me look.{CALL}\n{CALL}"
    pieces = [output[start : start + size] for start in range(0, len(output), size)]
    events = [event for piece in pieces for event in parser.push(piece)] + parser.end()
    assert "".join(one.text for one in events if one.kind == "text") == parser.text()
    assert parser.text() == "Let me look."
    begun = [(one.index, one.id) for one in events if one.kind == "tool_call"]
    assert begun == [(0, parser.calls()[0].id), (1, parser.calls()[1].id)]
    arguments = "".join(one.text for one in events if one.index == 1)
    assert partial_json(arguments) == {"city": "Paris", "days": 7}


@pytest.mark.parametrize(
    "text, value",
    [
        ('{"tags": ["a", "b', {"tags": ["a", "b"]}),
        ('{"age": 4, "na', {"age": 4}),
        (f"[{10**30 + 1}, tr", [10**30 + 1, True]),
        ("", None),
        ("Hello", None),
    ],
)
def test_the_value_so_far(text, value):
    assert partial_json(text) == value


class Note(BaseModel):
    """Saves a note."""

    text: str


def book(day: date, /, seats: Annotated[int, Field(ge=1, le=9)] = 2, *, _note: Note) -> Any:
    """Books a table.

    Args:
        day: The day of
            the visit.
        seats (int): How many.

    It is free.
    """
    return day, seats, _note


def test_functions_and_models_are_tools():
    tools = Tools([book, Note, WEATHER], choice="required")
    grammar = Grammar.tools(tools, HERMES, BYTES)
    calls = [call for seed in range(30) for call in tools.parse(HERMES, sample(grammar, seed))[1]]
    assert {call.name for call in calls} == {"book", "Note", "get_weather"}
    for call in calls:
        if call.name == "book":
            day, seats, note = tools.run(call)
            assert isinstance(day, date) and 1 <= seats <= 9 and isinstance(note, Note)
        elif call.name == "Note":
            assert tools.run(call) == Note(**call.arguments)
        else:
            with pytest.raises(InvalidArgumentError):
                tools.run(call)


@pytest.mark.filterwarnings("ignore::tokenmask.GrammarWarning")
def test_the_model_sees_a_tool_s_docstring():
    prompt = bytes(Turn(Tokenizer(BYTES, str.encode), "Hi", tools=[book, Note]).tokens()).decode()
    for text in ("Books a table.", "It is free.", '"The day of the visit."', '"How many."'):
        assert prompt.count(text) == 1
    assert "Saves a note." in prompt


def test_a_function_that_no_schema_describes_is_refused():
    def log(*words: str) -> None: ...

    with pytest.raises(UnsupportedError, match="words"):
        Tools([log])
    with pytest.raises(InvalidArgumentError, match="no name"):
        Tools([lambda: None])
    with pytest.raises(InvalidArgumentError):
        Tools([book, book])
