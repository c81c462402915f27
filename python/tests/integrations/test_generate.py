"""`tokenmask.transformers.generate`, on a chat model, a base model and an encoder-decoder model."""

import copy
from typing import Any, Literal

import pytest
import torch
import transformers
from pydantic import BaseModel
from support import PERSON, STORY, check_valid, path_from, python_blocks

from tokenmask import (
    BudgetWarning,
    ContextFullError,
    Grammar,
    InvalidArgumentError,
    Tokenizer,
    Tools,
    Turn,
    UnfinishedError,
)
from tokenmask.transformers import generate

ignoring_budgets = pytest.mark.filterwarnings("ignore::tokenmask.BudgetWarning")


class Person(BaseModel):
    name: str
    age: int


def test_one_prompt_or_many(model, tokenizer):
    chat = [{"role": "system", "content": "Extract."}, {"role": "user", "content": "Bob is 40."}]
    prompts = ["Maria is 31.", chat, {"messages": chat}]
    results = generate(model, tokenizer, prompts, Person, batch_size=2)
    maria, bob = Person(name="Maria", age=31), Person(name="Bob", age=40)
    assert [result.value for result in results] == [maria, bob, bob]
    assert generate(model, tokenizer, chat, Person) == results[1]
    assert generate(model, tokenizer, [], Person) == []


def test_a_free_answer_is_that_of_model_generate(model, tokenizer):
    chat = [{"role": "user", "content": "What is the capital of France?"}]
    inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    [row] = model.generate(**inputs, max_new_tokens=30)
    expected = tokenizer.decode(row[inputs["input_ids"].shape[1] : -1])
    assert generate(model, tokenizer, chat).value == expected
    assert generate(model, tokenizer, chat, stop=" is").value == expected.partition(" is")[0]


def test_a_base_model_s_prompt_is_healed(model, tokenizer):
    base = copy.deepcopy(tokenizer)
    base.chat_template = None
    prompts = ["The capital of Portugal is", "Country: Italy. Capital: "]
    results = generate(model, base, prompts, Grammar.choice(["London", "Lisbon", "Rome", "Paris"]))
    assert [result.value for result in results] == ["Lisbon", "Rome"]


def test_an_encoder_decoder_model_keeps_its_answers(t5, t5_tokenizer, t5_answers):
    results = generate(t5, t5_tokenizer, list(t5_answers), Grammar.choice(["yes", "no"]))
    assert [result.value for result in results] == list(t5_answers.values())
    question, answer = next(iter(t5_answers.items()))
    assert generate(t5, t5_tokenizer, question).value.lower() == answer


def test_prompts_are_tokenised_as_transformers_does(tokenizer, t5_tokenizer):
    def for_encoder(prompt: str) -> list[int]:
        return Turn(ours, prompt, decoder_start=[0]).encoder_tokens()

    ours = Tokenizer.from_transformers(t5_tokenizer)
    assert for_encoder("Is ice cold?") == t5_tokenizer.encode("Is ice cold?")
    assert for_encoder("a </s> b").count(t5_tokenizer.eos_token_id) == 1
    ours, end = Tokenizer.from_transformers(tokenizer), tokenizer.eos_token_id
    assert Turn(ours, "a<|im_end|>").tokens().count(end) == Turn(ours, "a").tokens().count(end)


def test_an_overruled_output_is_no_success(model, tokenizer):
    with pytest.warns(BudgetWarning):
        result = generate(model, tokenizer, "Tell a very long story.", STORY, max_new_tokens=20)
    check_valid(result.text, STORY)
    assert result.finish == "overruled" and len(result.tokens) <= 20
    with pytest.raises(UnfinishedError):
        _ = result.value


def test_a_turn_that_goes_back_gets_the_logits_of_its_tokens(model, tokenizer):
    prompts = [f'Repeat this JSON: {{"name": "Bob", "age": {age}}}' for age in (400, 40)]
    turn, steps_back = (
        Turn(Tokenizer.from_transformers(tokenizer), prompts[0], PERSON, temperature=0),
        0,
    )
    while not turn.is_finished():
        tokens = turn.tokens()
        with torch.no_grad():
            turn.feed(model(torch.tensor([tokens])).logits[0, -turn.wanted() :])
        steps_back += turn.tokens()[: len(tokens)] != tokens
    assert steps_back > 0
    assert generate(model, tokenizer, prompts[0], PERSON) == turn.generation()
    assert generate(model, tokenizer, prompts, PERSON)[0] == turn.generation()


@ignoring_budgets
def test_sampling_is_repeatable(tiny, tokenizer):
    def texts(torch_seed: int, **options: Any) -> list[str]:
        torch.manual_seed(torch_seed)
        results = generate(tiny, tokenizer, ["Hi"] * 2, PERSON, max_new_tokens=24, **options)
        return [check_valid(result.text, PERSON) for result in results]

    greedy, sampled = texts(1), texts(1, top_p=0.9)
    assert greedy[0] == greedy[1] and sampled[0] != sampled[1]
    assert sampled == texts(1, top_p=0.9) != texts(2, top_p=0.9)
    assert texts(1, do_sample=True, seed=5) == texts(2, do_sample=True, seed=5) != greedy


@ignoring_budgets
def test_the_model_s_settings_for_search_don_t_interfere(tiny, tokenizer):
    other = copy.deepcopy(tiny)
    other.generation_config.update(num_beams=3, no_repeat_ngram_size=1, min_new_tokens=50)
    grammar = Grammar.regex("(ab){4,6}")
    assert generate(other, tokenizer, "Hi", grammar) == generate(tiny, tokenizer, "Hi", grammar)


@ignoring_budgets
def test_rows_of_any_length_stay_within_the_context(tokenizer):
    config = transformers.GPT2Config(
        vocab_size=len(tokenizer), n_positions=32, n_embd=8, n_layer=1, n_head=1
    )
    small = transformers.GPT2LMHeadModel(config).eval()
    results = generate(small, tokenizer, ["a", "a" + " a" * 25], Grammar.regex(".*!"), raw=True)
    assert [result.prompt_tokens + len(result.tokens) for result in results] == [32, 32]
    with pytest.raises(ContextFullError):
        generate(small, tokenizer, "a " * 40, raw=True)


@pytest.mark.filterwarnings("ignore::tokenmask.GrammarWarning")
def test_reasoning_and_tools(model, tokenizer):
    def get_weather(city: Literal["Paris", "Oslo"]) -> str:
        """Gives the weather in a city."""
        return f"Sun in {city}"

    tools = Tools([get_weather], choice="get_weather")
    options = {"reasoning": True, "thinking_token_budget": 8}
    result = generate(model, tokenizer, "How is the weather in Oslo?", tools, **options)
    assert result.reasoning and list(map(tools.run, result.tool_calls)) == ["Sun in Oslo"]


@pytest.mark.parametrize(
    "options",
    [
        {"num_beams": 2},
        {"do_sample": False, "temperature": 0.7},
        {"max_new_tokens": 5, "max_tokens": 6},
        {"batch_size": 0},
        {"stream": True},
    ],
    ids=str,
)
def test_options_that_would_be_dropped_are_refused(tiny, tokenizer, options):
    with pytest.raises(InvalidArgumentError, match=next(iter(options))):
        generate(tiny, tokenizer, "Hi", bool, **options)


@pytest.mark.parametrize("page", ["README.md", "docs/transformers.md"])
@pytest.mark.filterwarnings("ignore::tokenmask.GrammarWarning")
def test_the_manual_s_code_runs(page, capsys):
    code = "\n".join(python_blocks(page))
    exec(code.replace("HuggingFaceTB/SmolLM2-135M-Instruct", path_from("TOKENMASK_HF_MODEL")), {})
    assert capsys.readouterr().out.startswith("name='Maria' age=31\n")
