"""Anthropic's own client."""

from collections.abc import Iterator
from typing import Any

import anthropic
import pytest

from shapes import ABOUT_MARIA, KEY, MARIA, MODEL, TOO_LONG, Person, Weather

# The client has no parameter for this.
GREEDY: dict[str, Any] = {"model": MODEL, "extra_body": {"temperature": 0}}


@pytest.fixture
def claude(url: str) -> Iterator[anthropic.Anthropic]:
    base_url = url.removesuffix("/v1")
    with anthropic.Anthropic(
        base_url=base_url, api_key=KEY, max_retries=0, _strict_response_validation=True
    ) as client:
        yield client


def user(content: Any) -> Any:
    return {"role": "user", "content": content}


def test_structured_output(claude: anthropic.Anthropic) -> None:
    request = {**GREEDY, "max_tokens": 60, "messages": [user(ABOUT_MARIA)], "output_format": Person}
    assert claude.messages.parse(**request).parsed_output == MARIA
    with claude.messages.stream(**request) as stream:
        assert stream.get_final_message().parsed_output == MARIA


def test_a_streamed_call_and_its_result(claude: anthropic.Anthropic) -> None:
    tools: Any = [{"name": "weather", "input_schema": Weather.model_json_schema()}]
    messages = [user("How is the weather in Oslo?")]
    with claude.messages.stream(
        **GREEDY,
        max_tokens=100,
        messages=messages,
        tools=tools,
        tool_choice={"type": "tool", "name": "weather"},
        thinking={"type": "enabled", "budget_tokens": 8},
    ) as stream:
        turn = stream.get_final_message()
    thought, call = turn.content
    assert thought.type == "thinking" and thought.thinking
    assert call.type == "tool_use" and turn.stop_reason == "tool_use"
    Weather.model_validate(call.input)

    result = {"type": "tool_result", "tool_use_id": call.id, "content": "Rain."}
    messages += [turn.to_param(), user([result])]
    request = {**GREEDY, "messages": messages, "tools": tools, "tool_choice": {"type": "none"}}
    answer = claude.messages.create(**request, max_tokens=8)
    assert answer.content[0].type == "text" and answer.content[0].text
    read = answer.usage.input_tokens + (answer.usage.cache_read_input_tokens or 0)
    assert claude.messages.count_tokens(**request).input_tokens == read


def test_prefill_and_stop_sequence(claude: anthropic.Anthropic) -> None:
    begun: Any = {"role": "assistant", "content": "The capital of France is"}
    messages = [user("What is the capital of France?"), begun]
    message = claude.beta.messages.create(
        **GREEDY, max_tokens=20, messages=messages, stop_sequences=["."]
    )
    assert message.content[0].type == "text" and message.content[0].text == " Paris"
    assert (message.stop_reason, message.stop_sequence) == ("stop_sequence", ".")


def test_models_and_errors(claude: anthropic.Anthropic) -> None:
    assert [model.max_input_tokens for model in claude.models.list()] == [1024]
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long") as refusal:
        claude.messages.create(model=MODEL, max_tokens=1, messages=[user(TOO_LONG)])
    assert refusal.value.request_id
    with pytest.raises(anthropic.AuthenticationError):
        claude.with_options(api_key="wrong").models.list()
