"""A vLLM server with the plug-in, through the `openai` client."""

import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import openai
import pydantic
import pytest
from support import DEAD_END, PERSON, STORY, WEATHER, check_valid, python_blocks
from vllm_server import MODEL, page, serve

STEER = {"vllm_xargs": {"tokenmask_steer": 1}}
DIGITS = {"type": "array", "items": {"enum": [1, 2, 3]}, "minItems": 3}
# The prompt asks for what each of these forbids.
PROMPT = 'Repeat this: [1, 1, 1] {"a": 10} 10'
HARD_SCHEMAS = [
    {**DIGITS, "uniqueItems": True},
    {**DIGITS, "maxItems": 3, "contains": {"const": 3}, "minContains": 2},
    {"type": "integer", "minimum": 1, "maximum": 99, "multipleOf": 7},
    {"type": "integer", "minimum": 9, "maximum": 11, "not": {"const": 10}},
    {"oneOf": [{"enum": [10, 11]}, {"enum": [10, 12]}]},
    {"type": "string", "format": "date", "pattern": "-02-29$"},
    {
        "type": "object",
        "properties": {"a": {"const": 10}, "b": {"type": "boolean"}},
        "required": ["a"],
        "if": {"properties": {"a": {"const": 10}}},
        "then": {"required": ["b"]},
    },
]
TAG = {"begin": "<n>", "content": {"type": "regex", "pattern": "[2-9]"}, "end": "</n>"}


@pytest.fixture(scope="module")
def client() -> Iterator[openai.OpenAI]:
    with serve() as client:
        yield client


def chat(client: openai.OpenAI, prompt: str = PROMPT, **options: Any) -> Any:
    options = {"max_tokens": 48, "temperature": 0, **options}
    messages = [{"role": "user", "content": prompt}]
    return client.chat.completions.create(model=MODEL, messages=messages, **options)


def text_of(completion: Any) -> str:
    [choice] = completion.choices
    assert choice.finish_reason == "stop"
    return choice.message.content


def constrained(client: openai.OpenAI, outputs: dict[str, Any], **extra: Any) -> str:
    return text_of(chat(client, extra_body={"structured_outputs": outputs, **extra}))


def response_format(schema: Any) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


def test_hard_schemas_in_one_batch(client):
    def answer(schema: Any) -> None:
        completion = chat(client, response_format=response_format(schema), extra_body=STEER)
        check_valid(text_of(completion), schema)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(answer, HARD_SCHEMAS))


@pytest.mark.parametrize(
    "outputs, pattern",
    [
        ({"regex": "[2-9]{3}"}, "[2-9]{3}"),
        ({"regex": "(?!1)[0-9]"}, "[02-9]"),
        ({"choice": ["a.b", 'c"']}, r'a\.b|c"'),
        ({"grammar": 'root ::= "x" [2-9]'}, "x[2-9]"),
        ({"grammar": 'start: "x" DIGIT\nDIGIT: /[2-9]/'}, "x[2-9]"),
        ({"grammar": '%llguidance {}\nstart: "x" %json {"const": null}'}, "xnull"),
        ({"json": json.dumps({"const": [[], []]}), "disable_any_whitespace": True}, r"\[\[], \[]]"),
        (
            {
                "structural_tag": json.dumps(
                    {"type": "structural_tag", "format": {"type": "tag"} | TAG}
                )
            },
            "<n>[2-9]</n>",
        ),
    ],
)
def test_each_type_of_constraint(client, outputs, pattern):
    assert re.fullmatch(pattern, constrained(client, outputs))


def test_any_object(client):
    completion = chat(client, response_format={"type": "json_object"}, extra_body=STEER)
    check_valid(text_of(completion), {"type": "object"})


@pytest.mark.parametrize(
    "choice", ["required", {"type": "function", "function": {"name": "get_weather"}}]
)
def test_tool_calls(client, choice):
    """XGrammar doesn't enforce the `multipleOf`, so a valid call shows that the tag reached us."""
    completion = chat(
        client,
        "Call get_weather for Paris and 10 days.",
        tools=[WEATHER],
        tool_choice=choice,
        max_tokens=64,
        extra_body=STEER,
    )
    calls = completion.choices[0].message.tool_calls
    assert {call.function.name for call in calls} == {"get_weather"}
    for call in calls:
        check_valid(call.function.arguments, WEATHER["function"]["parameters"])


@pytest.mark.parametrize("choice", ["auto", "required"])
def test_a_bad_tool_is_refused_by_us(client, choice):
    parameters = {"type": "object", "properties": {"a": {"type": "string", "pattern": r"(a)\1"}}}
    function = {"name": "bad", "parameters": parameters}
    with pytest.raises(openai.BadRequestError, match="tokenmask: at .*/properties/a/pattern"):
        chat(client, tools=[{"type": "function", "function": function}], tool_choice=choice)


def test_beam_search_is_refused_only_with_a_constraint(client):
    beams = {"use_beam_search": True}
    regex = {"structured_outputs": {"regex": "a"}, **beams}
    for request in [
        lambda: chat(client, extra_body=regex),
        lambda: chat(client, response_format=response_format(PERSON), extra_body=beams),
        lambda: chat(client, tools=[WEATHER], tool_choice="auto", extra_body=beams),
        lambda: client.completions.create(model=MODEL, prompt="a", extra_body=regex),
    ]:
        with pytest.raises(openai.BadRequestError, match="tokenmask: .*beam search"):
            request()
    # Without one, the request gets as far as the worker, which can't do a beam search.
    with pytest.raises(openai.BadRequestError, match="the test worker has no logprobs"):
        chat(client, extra_body=beams)


def test_a_special_token_that_matches_a_literal_stays_in_the_text(client, tokenizer):
    token = tokenizer.convert_tokens_to_ids("<|im_start|>")
    body = {"structured_outputs": {"regex": r"a<\|im_start\|>b"}, "return_token_ids": True}
    completion = chat(client, logit_bias={token: 100}, extra_body=body)
    assert token in completion.choices[0].token_ids and text_of(completion) == "a<|im_start|>b"


class Person(pydantic.BaseModel):
    name: str = pydantic.Field(max_length=12)
    age: int = pydantic.Field(ge=40, le=50)


def test_parse_and_responses(client):
    prompt = "Maria is 31. Describe her as JSON."
    completion = client.chat.completions.parse(
        model=MODEL,
        messages=[{"role": "user", "content": prompt}],
        response_format=Person,
        temperature=0,
    )
    response = client.responses.parse(model=MODEL, input=prompt, text_format=Person, temperature=0)
    assert completion.choices[0].message.parsed.name == response.output_parsed.name == "Maria"


def test_a_stream_of_two_samples(client):
    options = {"n": 2, "temperature": 1, "seed": 1, "max_tokens": 24, "extra_body": STEER}
    texts = ["", ""]
    for chunk in chat(client, response_format=response_format(PERSON), stream=True, **options):
        for choice in chunk.choices:
            texts[choice.index] += choice.delta.content or ""
    for text in texts:
        check_valid(text, PERSON)


@pytest.mark.parametrize(
    "body, cause",
    [
        ({"json": {"properties": {"a": {"type": "word"}}}}, "at /properties/a/type"),
        ({"json": {"type": "integer", "minimum": 2, "maximum": 1}}, "tokenmask"),
        ({"regex": "a("}, "line 1, column 2"),
        ({"grammar": "root ::= missing"}, "missing"),
        ({"grammar": "root ::= <[99999]>"}, "99999"),
        ({"structural_tag": '{"type": "structural_tag", "format": {"type": "odd"}}'}, "odd"),
        ({"json": PERSON, "whitespace_pattern": " ?"}, "whitespace_pattern"),
    ],
)
def test_a_bad_grammar_is_a_400_with_its_cause(client, body, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        constrained(client, body)


def test_a_failing_mask_fails_only_its_own_request(client):
    with ThreadPoolExecutor(2) as pool:
        neighbour = pool.submit(constrained, client, {"regex": "[2-9]{30}"})
        with pytest.raises(openai.InternalServerError):
            constrained(client, {"regex": DEAD_END})
        assert re.fullmatch("[2-9]{30}", neighbour.result())
    assert page(client, "/health") == "" and constrained(client, {"choice": ["ok"]}) == "ok"


def test_steering_is_opt_in(client):
    options = {"response_format": response_format(STORY), "max_tokens": 20}
    prompt = "Tell a very long story, as JSON."
    assert chat(client, prompt, **options).choices[0].finish_reason == "length"
    check_valid(text_of(chat(client, prompt, extra_body=STEER, **options)), STORY)
    with pytest.raises(openai.BadRequestError, match="allow at least"):
        chat(client, prompt, extra_body=STEER, **options | {"max_tokens": 3})
    with pytest.raises(openai.BadRequestError, match="tokenmask_steer"):
        chat(client, prompt, extra_body={"vllm_xargs": {"tokenmask_steer": "ys"}}, **options)


def test_a_stop_token_comes_only_where_the_text_is_complete(client, tokenizer):
    [comma], [dot] = tokenizer.encode(","), tokenizer.encode(".")
    body = {"structured_outputs": {"json": PERSON}, "stop_token_ids": [comma, dot]}
    completion = chat(client, extra_body=body, logit_bias={comma: 100})
    # vLLM leaves a stop token's text in the output.
    check_valid(text_of(completion).removesuffix(","), PERSON)
    assert completion.choices[0].stop_reason == comma
    with pytest.raises(openai.BadRequestError, match="stop_token_ids"):
        constrained(client, {"regex": ","}, stop_token_ids=[comma], **STEER)


def test_ignore_eos_goes_on_past_the_end(client):
    body = {"structured_outputs": {"choice": ["ok"]}, "ignore_eos": True}
    completion = chat(client, extra_body=body, max_tokens=6)
    assert completion.choices[0].message.content.startswith("ok")


def test_the_manual_s_code_runs(client, monkeypatch):
    monkeypatch.setattr(openai, "OpenAI", lambda **_: client)
    names = {}
    for block in python_blocks("docs/vllm.md"):
        exec(block, names)
