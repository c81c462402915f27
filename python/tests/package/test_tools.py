"""Tool lists, their grammar, and reading calls back."""

import jsonschema
import pytest
from support import WEATHER

from tokenmask import (
    Grammar,
    GrammarError,
    InvalidArgumentError,
    TemplateError,
    ToolFormat,
    Tools,
    Vocabulary,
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
