"""OpenAI's own client."""

import openai
import pytest
from openai.types.chat import ChatCompletionUserMessageParam

from shapes import ABOUT_MARIA, MODEL, Person, Story, Weather


def user(text: str) -> list[ChatCompletionUserMessageParam]:
    return [{"role": "user", "content": text}]


def test_models(client: openai.OpenAI) -> None:
    (model,) = client.models.list()
    assert model.id.startswith("SmolLM2") and client.models.retrieve(model.id) == model


def test_parse(client: openai.OpenAI) -> None:
    completion = client.chat.completions.parse(
        model=MODEL, messages=user(ABOUT_MARIA), response_format=Person, temperature=0, n=2
    )
    assert [one.message.parsed for one in completion.choices] == [Person(name="Maria", age=34)] * 2


def test_parse_notices_an_overruled_answer(client: openai.OpenAI) -> None:
    with pytest.raises(openai.LengthFinishReasonError) as caught:
        client.chat.completions.parse(
            model=MODEL, messages=user("Tell a long story."), response_format=Story, max_tokens=16
        )
    (choice,) = caught.value.completion.choices
    Story.model_validate_json(choice.message.content or "")
    assert choice.to_dict()["overruled_at"] is not None


def test_stream(client: openai.OpenAI) -> None:
    with client.chat.completions.stream(
        model=MODEL,
        messages=user(ABOUT_MARIA),
        response_format=Person,
        temperature=0,
        logprobs=True,
        top_logprobs=2,
        stream_options={"include_usage": True},
    ) as stream:
        pieces = [event.delta for event in stream if event.type == "content.delta"]
        completion = stream.get_final_completion()
    (choice,) = completion.choices
    assert len(pieces) > 3 and choice.message.parsed == Person(name="Maria", age=34)
    assert choice.logprobs and choice.logprobs.content and completion.usage
    assert "".join(entry.token for entry in choice.logprobs.content) == "".join(pieces)
    assert completion.usage.completion_tokens == len(choice.logprobs.content)


def test_streamed_call_and_its_result(client: openai.OpenAI) -> None:
    question, tools = user("How is the weather in Oslo?"), [openai.pydantic_function_tool(Weather)]
    with client.chat.completions.stream(
        model=MODEL,
        messages=question,
        tools=tools,
        tool_choice="required",
        parallel_tool_calls=False,
    ) as stream:
        (choice,) = stream.get_final_completion().choices
    (call,) = choice.message.tool_calls or []
    assert choice.finish_reason == "tool_calls"
    assert isinstance(call.function.parsed_arguments, Weather)

    result = {"role": "tool", "tool_call_id": call.id, "content": "Rain."}
    answer = client.chat.completions.create(
        model=MODEL,
        messages=[*question, choice.message, result],  # type: ignore[list-item]
        tools=tools,
        tool_choice="none",
        temperature=0,
        max_tokens=4,
    )
    assert answer.choices[0].message.content and not answer.choices[0].message.tool_calls


def test_completions(client: openai.OpenAI) -> None:
    completion = client.completions.create(
        model=MODEL, prompt="The capital of France is", temperature=0, stop=".", logprobs=1
    )
    assert completion.choices[0].text == " Paris"
    # The client's model of a chunk wrongly demands a `finish_reason` in each.
    lenient = openai.OpenAI(base_url=client.base_url, api_key=client.api_key)
    chunks = lenient.completions.create(
        model=MODEL,
        prompt="The capital of Italy is",
        temperature=0,
        stream=True,
        extra_body={"structured_outputs": {"choice": ["Paris", "Rome"]}},
    )
    assert "".join(chunk.choices[0].text for chunk in chunks) == "Rome"


def test_responses_parse(client: openai.OpenAI) -> None:
    response = client.responses.parse(
        model=MODEL, input=ABOUT_MARIA, text_format=Person, temperature=0, max_output_tokens=50
    )
    assert response.output_parsed == Person(name="Maria", age=34)


def test_responses_stream(client: openai.OpenAI) -> None:
    with client.responses.stream(
        model=MODEL,
        input=ABOUT_MARIA,
        text_format=Person,
        reasoning={"effort": "low"},
        temperature=0,
        max_output_tokens=60,
        include=["message.output_text.logprobs"],
    ) as stream:
        pieces = [event.delta for event in stream if event.type == "response.output_text.delta"]
        response = stream.get_final_response()
    assert [item.type for item in response.output] == ["reasoning", "message"]
    assert response.output_parsed == Person.model_validate_json("".join(pieces))


def test_responses_call_and_its_result(client: openai.OpenAI) -> None:
    question, tools = user("How is the weather in Oslo?"), [openai.pydantic_function_tool(Weather)]
    with client.responses.stream(
        model=MODEL,
        input=question,  # type: ignore[arg-type]
        tools=tools,
        tool_choice={"type": "function", "name": "Weather"},
    ) as stream:
        (call,) = stream.get_final_response().output
    assert call.type == "function_call" and isinstance(call.parsed_arguments, Weather)

    result = {"type": "function_call_output", "call_id": call.call_id, "output": "Rain."}
    answer = client.responses.create(
        model=MODEL,
        input=[*question, call, result],  # type: ignore[list-item]
        temperature=0,
        max_output_tokens=4,
    )
    assert answer.output_text


def test_errors_have_their_types(client: openai.OpenAI) -> None:
    with pytest.raises(openai.BadRequestError) as caught:
        client.chat.completions.create(
            model=MODEL, messages=user("Hi"), stream=True, extra_body={"grammar": "root ::= x"}
        )
    assert (caught.value.param, caught.value.code) == ("grammar", "invalid_grammar")
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()
    with pytest.raises(openai.APIStatusError) as too_large:
        client.chat.completions.create(model=MODEL, messages=user("x" * 10_000_000))
    assert too_large.value.status_code == 413
    with pytest.raises(openai.APIError, match="stop string"):
        extra = {"guided_regex": "[ab]{3};c", "stop": ";"}
        list(client.responses.create(model=MODEL, input="Hi", stream=True, extra_body=extra))


def test_decisions_have_their_types(client: openai.OpenAI) -> None:
    decision = client.decisions.create(
        model=MODEL,
        input="Paris is a large city.",
        questions=[
            {"type": "predicate", "name": "big", "instructions": "Is it large?"},
            {
                "type": "choice",
                "instructions": "Which country is it in?",
                "choices": [{"value": "France", "description": "In Europe"}, {"value": False}],
            },
            {
                "type": "score",
                "instructions": [{"type": "input_text", "text": "How large is it?"}],
                "levels": [{"label": "small"}, {"label": "large"}],
            },
        ],
    )
    # The client doesn't validate a response by itself.
    big, country, size = type(decision).model_validate(decision.to_dict()).answers
    assert big.type == "predicate" and big.name == "big" and 0 < big.probability < 1
    assert country.type == "choice" and country.choice == "France"
    assert country.probabilities[1].value is False
    assert size.type == "score" and size.score == size.probabilities[1].probability
