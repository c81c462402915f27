"""LiteLLM and OpenAI Agents."""

from typing import Any, Literal

import agents
import litellm
import openai
import pytest

from shapes import ABOUT_MARIA, KEY, MARIA, MODEL, TOO_LONG, Person

agents.set_tracing_disabled(True)


def through_litellm(url: str, provider: str, text: str, **settings: Any) -> Any:
    return litellm.completion(
        model=f"{provider}/{MODEL}",
        api_base=url.removesuffix("/v1") if provider == "anthropic" else url,
        api_key=KEY,
        messages=[{"role": "user", "content": text}],
        temperature=0,
        max_tokens=60,
        num_retries=0,
        **settings,
    )


@pytest.mark.filterwarnings("ignore:.*`ReadOnly` qualifier")
@pytest.mark.parametrize("provider", ["openai", "hosted_vllm", "anthropic"])
def test_litellm(url: str, provider: str) -> None:
    whole = through_litellm(url, provider, ABOUT_MARIA, response_format=Person)
    person = Person.model_validate_json(whole.choices[0].message.content)
    chunks = through_litellm(url, provider, ABOUT_MARIA, response_format=Person, stream=True)
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert Person.model_validate_json(text) == person and person.age == MARIA.age
    with pytest.raises(litellm.ContextWindowExceededError):
        through_litellm(url, provider, TOO_LONG)


def agent(url: str, **settings: Any) -> agents.Agent[None]:
    client = openai.AsyncOpenAI(base_url=url, api_key=KEY, max_retries=0)
    return agents.Agent("test", model=agents.OpenAIResponsesModel(MODEL, client), **settings)


@pytest.mark.parametrize("by_id", [False, True], ids=["items", "previous_response_id"])
def test_an_agent_calls_a_tool_and_answers(url: str, by_id: bool) -> None:
    cities = []

    @agents.function_tool
    def weather(city: Literal["Oslo", "Paris"]) -> str:
        """Looks up the weather."""
        cities.append(city)
        return "Rain."

    # The tool is gone once it has been called, so that the small model has to answer.
    weather.is_enabled = lambda *_: not cities
    settings = agents.ModelSettings(temperature=0, max_tokens=40, tool_choice="weather")
    result = agents.Runner.run_sync(
        agent(url, tools=[weather], model_settings=settings),
        "How is the weather in Oslo?",
        auto_previous_response_id=by_id,
    )
    assert cities == ["Oslo"] and result.final_output


def test_an_agent_remembers_by_the_id_of_a_response(url: str) -> None:
    settings = agents.ModelSettings(temperature=0, max_tokens=60)
    asked = agent(url, output_type=Person, model_settings=settings)
    first = agents.Runner.run_sync(asked, ABOUT_MARIA)
    again = agents.Runner.run_sync(asked, "Again.", previous_response_id=first.last_response_id)
    assert first.final_output == again.final_output == MARIA
