"""A vLLM server with two engines, speculative drafts, a reasoning parser, and steering for all."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import openai
import pytest
from support import ROOT, STORY, check_valid
from vllm_server import MODEL, metric, serve

DRAFTS = {"method": "ngram", "num_speculative_tokens": 3, "prompt_lookup_max": 2}
DISTINCT = {
    "type": "array",
    "items": {"type": "integer", "minimum": 1, "maximum": 6},
    "minItems": 5,
    "uniqueItems": True,
}


@pytest.fixture(scope="module")
def client() -> Iterator[openai.OpenAI]:
    with serve(
        *("--data-parallel-size", "2", "--api-server-count", "1"),
        *("--speculative-config", json.dumps(DRAFTS)),
        *("--reasoning-parser", "first_sentence"),
        *("--reasoning-parser-plugin", str(ROOT / "python/tests/rig/cpu_rig/reasoning.py")),
        TOKENMASK_VLLM_STEER="1",
    ) as client:
        yield client


def complete(client: openai.OpenAI, prompt: str, schema: Any, limit: int, engine: int) -> Any:
    completion = client.completions.create(
        model=MODEL,
        prompt=prompt,
        max_tokens=limit,
        temperature=0,
        extra_body={"structured_outputs": {"json": schema}},
        extra_headers={"X-data-parallel-rank": str(engine)},
    )
    return completion.choices[0]


def test_each_engine_takes_back_the_drafts_that_are_rejected(client):
    def answer(engine: int) -> None:
        # The prompt's full stop has ended the reasoning, and its list gives good and bad drafts.
        choice = complete(client, "Copy it. [1, 2, 3, 1, 2, 3] is ", DISTINCT, 24, engine)
        check_valid(choice.text, DISTINCT)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(answer, [0, 1, 0, 1]))
    drafted = metric(client, "spec_decode_num_draft_tokens_total")
    accepted = metric(client, "spec_decode_num_accepted_tokens_total")
    assert len(drafted) == 2 and all(0 < a < d for a, d in zip(accepted, drafted, strict=True))


@pytest.mark.parametrize("limit", [22, 23, 24, 25])
def test_the_budget_counts_the_reasoning(client, limit):
    choice = complete(
        client, "The sky is blue. " * 3 + "<|im_start|>The sky", STORY, limit, limit % 2
    )
    reasoning, _, answer = choice.text.partition(".")
    assert (reasoning, choice.finish_reason) == (" is blue", "stop")
    check_valid(answer, STORY)


def test_reasoning_that_leaves_no_room_is_reported_as_cut_off(client):
    prompt = "The sky is very clear and blue today. " * 3 + "<|im_start|>The sky"
    choice = complete(client, prompt, STORY, 10, 0)
    assert choice.finish_reason == "length" and "." in choice.text


def test_a_chat_s_reasoning_is_free_and_its_answer_is_not(client):
    completion = client.chat.completions.create(
        model=MODEL,
        messages=[{"role": "user", "content": "What is the capital of France?"}],
        max_tokens=48,
        temperature=0,
        extra_body={"structured_outputs": {"json": DISTINCT}},
    )
    assert "Paris" in completion.choices[0].message.reasoning
    check_valid(completion.choices[0].message.content, DISTINCT)
