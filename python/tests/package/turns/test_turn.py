"""`Turn`, with a model that writes a given text whenever it is allowed to."""

import math
from typing import Any

import numpy
import pytest
from pydantic import BaseModel
from support import PERSON, STORY, WEATHER, check_valid

from tokenmask import (
    BudgetError,
    ContextFullError,
    Generation,
    Grammar,
    GrammarWarning,
    InvalidArgumentError,
    InvalidGrammarError,
    SamplingError,
    TemplateError,
    Tokenizer,
    TokenRefusedError,
    Tools,
    Turn,
    UnfinishedError,
    Vocabulary,
)

END = 256
VOCABULARY = Vocabulary([*(bytes([byte]) for byte in range(256)), "<end>"], [END])
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }}<end>\n{% endfor %}"
    "{% if add_generation_prompt %}assistant:\n{% endif %}"
)
CALL = (
    '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Paris", "days": 7}}\n</tool_call>'
)

# The template has no calls, so tools get a default format, with a warning.
with_default_format = pytest.mark.filterwarnings("ignore::tokenmask.GrammarWarning")


class Count(BaseModel):
    count: int


def encode(text: str) -> list[int]:
    return [token for part in text.split("<end>") for token in (*part.encode(), END)][:-1]


CHAT, BASE = Tokenizer(VOCABULARY, encode, chat_template=TEMPLATE), Tokenizer(VOCABULARY, encode)


def text_of(tokens: list[int]) -> str:
    return "".join("¶" if token == END else chr(token) for token in tokens)


def logits_for(token: int) -> Any:
    logits = numpy.zeros(END + 4)  # A model may have spare logits, which are never picked.
    logits[token], logits[END + 1] = 50, 99
    return logits


def run(turn: Turn, wish: str) -> Generation:
    wanted, start = [*wish.encode(), END], turn.generation().prompt_tokens
    while not turn.is_finished():
        length = len(turn.tokens()) - start
        places = range(length + 1 - turn.wanted(), length + 1)
        turn.feed(numpy.array([logits_for(wanted[min(at, len(wanted) - 1)]) for at in places]))
    return turn.generation()


@pytest.mark.parametrize(
    "output, wish, value",
    [
        (Count, '{"count": 3}', Count(count=3)),
        (list[int], "[1, 2]", [1, 2]),
        ({"type": "integer"}, str(10**30 + 1), 10**30 + 1),
        (Grammar.json_schema({"type": "boolean"}), "true", True),
        (Grammar.regex("[0-9]+"), "12", "12"),
        ({"type": "structural_tag", "format": {"type": "const_string", "value": "a"}}, "a", "a"),
        (None, "Héllo", "Héllo"),
    ],
)
def test_the_value_has_the_form_of_the_output(output, wish, value):
    result = run(Turn(CHAT, "Well?", output), wish)
    assert (result.finish, result.text, result.value) == ("stop", wish, value)


def test_a_request_means_what_it_does_to_the_server():
    request = {
        "model": "any",
        "messages": [{"role": "user", "content": "Well?"}],
        "response_format": {"type": "json_schema", "json_schema": {"schema": {"type": "array"}}},
        "logprobs": True,
        "top_logprobs": 2,
    }
    turn = Turn(CHAT, request, system="Be brief.", show_schema=False)
    assert text_of(turn.tokens()) == "system: Be brief.¶\nuser: Well?¶\nassistant:\n"
    result = run(turn, "[1]")
    assert result.value == [1]
    assert [(one.token, one.likeliest[0][0]) for one in result.scores] == [(n, n) for n in b"[1]"]
    assert math.isclose(result.scores[1].log_probability, 0, abs_tol=1e-6)


def test_a_schema_is_shown_to_a_chat_model_only():
    def prompt(tokenizer: Tokenizer, **options: Any) -> str:
        return text_of(Turn(tokenizer, "Well?", Count, fast_forward=False, **options).tokens())

    assert '"count"' in prompt(CHAT) and "count" not in prompt(CHAT, show_schema=False)
    assert prompt(BASE) == "Well?"


def test_the_names_of_special_tokens_stay_text_unless_the_prompt_is_raw():
    assert text_of(Turn(CHAT, "a<end>b").tokens()) == "user: a<end>b¶\nassistant:\n"
    assert text_of(Turn(BASE, " a<end>b\n").tokens()) == " a<end>b\n"
    assert text_of(Turn(CHAT, "a<end>b", raw=True).tokens()) == "a¶b"


def test_a_healed_space_is_not_in_the_text():
    result = run(Turn(BASE, "Answer:", Grammar.choice(["yes", "no"])), " no")
    assert (result.value, result.tokens) == ("no", list(b" no"))


def test_an_encoder_gets_the_prompt():
    turn = Turn(BASE, "Well?", Grammar.choice(["yes", "no"]), decoder_start=[END])
    assert (text_of(turn.encoder_tokens()), turn.tokens()) == ("Well?", [END])
    assert run(turn, " no").value == "no"


def test_an_overruled_or_cut_output_has_no_value():
    wish = '{"story": "Ünce upon a time there was a long, long story", "moral": "None"}'
    overruled = run(Turn(CHAT, "Well?", STORY, max_tokens=36), wish)
    check_valid(overruled.text, STORY)
    at = overruled.overruled_at
    assert overruled.text[:at] == wish[:at] and overruled.text[at] != wish[at]
    cut = run(Turn(CHAT, "Well?", STORY, max_tokens=36, steer=False, accept_overruled=True), wish)
    stopped = run(Turn(CHAT, "Well?", STORY, stop="time"), wish)
    results = [overruled, cut, stopped, Turn(CHAT, "Well?", STORY).generation()]
    assert [one.finish for one in results] == ["overruled", "length", "stop_string", "cancelled"]
    for result in results:
        with pytest.raises(UnfinishedError):
            _ = result.value
    accepted = run(Turn(CHAT, "Well?", STORY, max_tokens=36, accept_overruled=True), wish)
    assert accepted.value["story"].startswith("Ünce")


def test_a_value_that_the_schema_overruled_is_no_success():
    result = run(Turn(CHAT, "Well?", PERSON), '{"name": "Bob", "age": 400}')
    assert (result.finish, result.overruled_by) == ("overruled", {"/age": "maximum"})
    with pytest.raises(UnfinishedError, match="/age .*over the maximum of"):
        _ = result.value
    result = run(Turn(CHAT, "Well?", PERSON, confidence=True), '{"name": "Bob", "age": 40}')
    assert result.confidence == pytest.approx({"/name": 1, "/age": 1})


def test_reasoning_and_text_come_as_events():
    turn = Turn(CHAT, "Well?", int, reasoning=("<r>", "</r>"))
    result, events = run(turn, "<r>Six sevens.</r>42"), turn.events()
    assert (result.reasoning, result.value) == ("Six sevens.", 42)
    for kind, whole in (("reasoning", result.reasoning), ("text", result.text)):
        assert "".join(event.text for event in events if event.kind == kind) == whole


@with_default_format
def test_calls_and_the_turn_after_them():
    chat = [{"role": "user", "content": "Weather?"}]
    turn = Turn(CHAT, chat, Count, tools=[WEATHER])
    result = run(turn, CALL)
    [call], begun = result.tool_calls, turn.events()[0]
    assert (result.value, call.arguments) == (None, {"city": "Paris", "days": 7})
    assert (begun.kind, begun.index, begun.id, begun.name) == ("tool_call", 0, call.id, call.name)

    chat += [result.to_message(), {"role": "tool", "tool_call_id": call.id, "content": "Sunny"}]
    turn = Turn(CHAT, chat, Count, tools=[WEATHER])
    assert '"Paris", "days": 7' in text_of(turn.tokens()) and "Sunny" in text_of(turn.tokens())
    assert run(turn, '{"count": 1}').value == Count(count=1)


@with_default_format
def test_overruled_calls_are_not_handed_out():
    def say(text: str) -> None: ...

    wish = f'<tool_call>\n{{"name": "say", "arguments": {{"text": "{"la" * 50}'
    result = run(Turn(CHAT, "Sing.", Tools([say], choice="required"), max_tokens=80), wish)
    with pytest.raises(UnfinishedError):
        _ = result.tool_calls


def test_an_engine_that_samples_drafts_and_goes_back():
    turn = Turn(CHAT, "Well?", Grammar.regex("[ab]{1,9}"), max_tokens=4, temperature=0)
    assert list(turn.mask()) == list(b"ab") and turn.mask_before_budget() is None
    with pytest.raises(TokenRefusedError):
        turn.accept(ord("c"))
    turn.accept(ord("a"))
    fork = turn.clone()
    assert (turn.draft(b"bbc"), turn.wanted()) == (2, 3)
    turn.feed(numpy.array([logits_for(token) for token in b"bba"]))
    assert ord("a") in turn.mask_before_budget() and turn.overrules(ord("a"))
    turn.accept(END)
    assert (turn.generation().text, turn.generation().finish) == ("abba", "overruled")
    turn.rewind(1)
    assert turn.tokens() == fork.tokens() and not turn.is_finished()


@pytest.mark.parametrize(
    "error, match, make",
    [
        (InvalidArgumentError, "at /num_beams: this", lambda: Turn(CHAT, "a", num_beams=2)),
        (InvalidArgumentError, "temperature", lambda: Turn(CHAT, "a", temperature=math.nan)),
        (InvalidArgumentError, "both", lambda: Turn(CHAT, {"prompt": "a", "seed": 1}, seed=2)),
        (InvalidArgumentError, "another", lambda: Turn(CHAT, "a", int, guided_regex="a")),
        (InvalidArgumentError, "two", lambda: Turn(CHAT, "a", Tools([WEATHER]), tools=[WEATHER])),
        (InvalidArgumentError, "raw", lambda: Turn(CHAT, [{"role": "user"}], raw=True)),
        (InvalidGrammarError, "/guided_regex", lambda: Turn(CHAT, "a", guided_regex="(")),
        (BudgetError, "tokens", lambda: Turn(CHAT, "a", STORY, max_tokens=3)),
        (ContextFullError, "holds 5", lambda: Turn(CHAT, "a", context_size=5)),
        (TypeError, "prompt", lambda: Turn(CHAT, 7)),
        (SamplingError, "NaN", lambda: Turn(CHAT, "a").feed([math.nan] * (END + 1))),
    ],
)
def test_refusals(error, match, make):
    with pytest.raises(error, match=match):
        make()


def test_a_model_with_no_template_takes_no_chat():
    chat = [{"role": role, "content": "a"} for role in ("user", "assistant", "user")]
    with pytest.raises(TemplateError, match="no chat template"):
        Turn(BASE, chat)


def test_a_field_with_no_effect_gets_a_warning():
    with pytest.warns(GrammarWarning, match="verbosity"):
        Turn(CHAT, "a", verbosity="low")


def test_a_tokenizer_s_exception_is_not_swallowed():
    def interrupted(text: str) -> list[int]:
        if "forced" in text:
            raise KeyboardInterrupt
        return encode(text)

    turn = Turn(Tokenizer(VOCABULARY, interrupted), "a\n", Grammar.regex("[ab]forced[ab]"))
    with pytest.raises(KeyboardInterrupt):
        turn.accept(ord("a"))
