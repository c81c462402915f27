"""instructor, pydantic-ai and LangChain, each with its defaults and in its other modes."""

from typing import Any, Literal

import instructor
import openai
import pytest
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI, OpenAI
from pydantic import SecretStr
from pydantic_ai import Agent, NativeOutput
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from shapes import ABOUT_MARIA, KEY, MARIA, MODEL, Person, Weather


@pytest.mark.parametrize("mode", ["TOOLS", "JSON_SCHEMA", "RESPONSES_TOOLS"])
def test_instructor(client: openai.OpenAI, mode: str) -> None:
    # With no retries, the first answer has to be valid.
    person = instructor.from_openai(client, mode=instructor.Mode[mode]).create(
        model=MODEL,
        messages=[{"role": "user", "content": ABOUT_MARIA}],
        response_model=Person,
        max_retries=0,
        temperature=0,
    )
    assert person.model_dump() == MARIA.model_dump()


def test_instructor_partial(client: openai.OpenAI) -> None:
    *earlier, last = instructor.from_openai(client).create_partial(
        model=MODEL,
        messages=[{"role": "user", "content": ABOUT_MARIA}],
        response_model=Person,
        temperature=0,
    )
    assert earlier and last.model_dump() == MARIA.model_dump()


@pytest.mark.parametrize("api", [OpenAIChatModel, OpenAIResponsesModel])
@pytest.mark.parametrize("output", [Person, NativeOutput(Person)], ids=["tool", "native"])
def test_pydantic_ai(url: str, api: Any, output: Any) -> None:
    model = api(MODEL, provider=OpenAIProvider(base_url=url, api_key=KEY))
    agent = Agent(model, output_type=output, retries=0, model_settings={"temperature": 0})
    assert agent.run_sync(ABOUT_MARIA).output == MARIA
    assert agent.run_stream_sync(ABOUT_MARIA).get_output() == MARIA


def chat_model(url: str, **settings: Any) -> ChatOpenAI:
    key = SecretStr(KEY)
    return ChatOpenAI(base_url=url, api_key=key, model=MODEL, temperature=0, **settings)


@pytest.mark.parametrize("responses", [False, True], ids=["chat", "responses"])
@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
def test_langchain_structured_output(
    url: str, method: Literal["json_schema", "function_calling"], responses: bool
) -> None:
    model = chat_model(url, use_responses_api=responses)
    chain = model.with_structured_output(Person, method=method)
    assert chain.invoke(ABOUT_MARIA) == MARIA
    assert list(chain.stream(ABOUT_MARIA))[-1] == MARIA


@pytest.mark.parametrize("responses", [False, True], ids=["chat", "responses"])
def test_langchain_call_and_its_result(url: str, responses: bool) -> None:
    model = chat_model(url, use_responses_api=responses, max_tokens=40)
    question = HumanMessage("How is the weather in Oslo?")
    turn = model.bind_tools([Weather], tool_choice="Weather").invoke([question])
    (call,) = turn.tool_calls
    Weather.model_validate(call["args"])
    result = ToolMessage("Rain.", tool_call_id=call["id"])
    assert model.bind_tools([Weather], tool_choice="none").invoke([question, turn, result]).text


def test_langchain_completions(url: str) -> None:
    model = OpenAI(base_url=url, api_key=SecretStr(KEY), model=MODEL, temperature=0)
    assert model.invoke("The capital of France is", stop=["."]) == " Paris"
