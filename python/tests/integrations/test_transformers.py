"""The logits processor in `generate`, with its outputs judged by `jsonschema`."""

import copy
from typing import Any

import pytest
import torch
import transformers
from support import PERSON, STORY, check_valid, path_from, python_blocks

from tokenmask import BudgetError, BudgetWarning, DeadEndError, Grammar
from tokenmask.transformers import LogitsProcessor

pytestmark = pytest.mark.filterwarnings("ignore::tokenmask.BudgetWarning")

PROMPTS = ['Maria is 31. Write JSON like {"name": "Bob", "age": 400, "city": 1}.', "Hi"]
LIMIT = 24


@pytest.fixture(scope="module")
def model() -> Any:
    folder = path_from("TOKENMASK_HF_MODEL")
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


@pytest.fixture(scope="module")
def tiny(model) -> Any:
    """It has random weights, so only the mask keeps it to a grammar. Its logits are padded."""
    config = copy.deepcopy(model.config)
    config.update(
        {"num_hidden_layers": 1, "hidden_size": 18, "intermediate_size": 8, "vocab_size": 49_200}
    )
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)


@pytest.fixture
def generate(tokenizer) -> Any:
    def generate(model: Any, processor: Any, prompts: list[str], **options: Any) -> Any:
        """Each row of the result, and its text, which must have come to an end."""
        chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
        inputs = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        torch.manual_seed(1)
        options = {"max_new_tokens": LIMIT, **options}
        rows = model.generate(**inputs, logits_processor=[processor], **options)
        outputs = rows[:, inputs["input_ids"].shape[1] :].tolist()
        end = tokenizer.eos_token_id
        return rows, [tokenizer.decode(output[: output.index(end)]) for output in outputs]

    return generate


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_sample": True, "top_k": 5, "top_p": 0.9, "num_return_sequences": 3},
        {"do_sample": True, "top_k": 0, "repetition_penalty": 1.3},
        {"num_beams": 4, "num_return_sequences": 4},
        {"num_beams": 3, "num_return_sequences": 2, "do_sample": True},
    ],
    ids=str,
)
def test_padded_batches_sampling_and_beams(tiny, tokenizer, generate, options):
    processor = LogitsProcessor(tokenizer, PERSON, max_new_tokens=LIMIT)
    _, texts = generate(tiny, processor, PROMPTS, **options)
    assert len(texts) == 2 * options.get("num_return_sequences", 1)
    for text in texts:
        check_valid(text, PERSON)


def test_more_beams_than_the_grammar_has_choices(tiny, tokenizer, generate):
    processor = LogitsProcessor(tokenizer, Grammar.choice(["1", "2"]))
    _, texts = generate(tiny, processor, PROMPTS, num_beams=5, num_return_sequences=2)
    assert sorted(texts) == ["1", "1", "2", "2"]


def test_padding_and_drafts_don_t_change_a_greedy_output(model, tiny, tokenizer, generate):
    processor = LogitsProcessor(tokenizer, PERSON, max_new_tokens=LIMIT)
    _, [expected] = generate(model, processor, PROMPTS[:1])
    check_valid(expected, PERSON)
    assert generate(model, processor, [PROMPTS[0], PROMPTS[0] * 2])[1][0] == expected

    assistant = copy.deepcopy(tiny)
    assistant.resize_token_embeddings(model.config.vocab_size)
    assistant.generation_config.assistant_confidence_threshold = 0
    for options in (
        {"prompt_lookup_num_tokens": 6},
        {"assistant_model": assistant},
        {"assistant_model": copy.deepcopy(model)},
    ):
        assert generate(model, processor, PROMPTS[:1], **options)[1] == [expected]


def test_an_output_that_is_closed_early_is_marked(model, tokenizer, generate):
    processor = LogitsProcessor(tokenizer, STORY, max_new_tokens=LIMIT)
    with pytest.warns(BudgetWarning):
        [row], [text] = generate(model, processor, ["Tell a very long story, as JSON."])
    check_valid(text, STORY)
    assert 0 < processor.overruled_at(row) < LIMIT

    processor = LogitsProcessor(tokenizer, Grammar.choice(["yes", "no"]), max_new_tokens=LIMIT)
    [row], _ = generate(model, processor, ["Is ice cold?"])
    assert processor.overruled_at(row) is None


def test_the_least_budget_works_and_a_smaller_one_is_refused(tiny, tokenizer, generate):
    with pytest.raises(BudgetError) as caught:
        LogitsProcessor(tokenizer, STORY, max_new_tokens=3)
    [least] = [int(word) for word in caught.value.hint.split() if word.isdigit()]
    processor = LogitsProcessor(tokenizer, STORY, max_new_tokens=least)
    for text in generate(tiny, processor, PROMPTS, max_new_tokens=least, do_sample=True)[1]:
        check_valid(text, STORY)


def test_settings_that_rule_out_every_allowed_token_are_an_error(tiny, tokenizer, generate):
    processor = LogitsProcessor(tokenizer, Grammar.choice(["1"]))
    with pytest.raises(DeadEndError):
        generate(tiny, processor, PROMPTS, min_new_tokens=5)


def test_an_encoder_and_a_decoder(tokenizer):
    end, size = tokenizer.eos_token_id, len(tokenizer)
    config = transformers.T5Config(
        vocab_size=size, d_model=8, d_ff=8, num_layers=1, eos_token_id=end, decoder_start_token_id=0
    )
    model = transformers.T5ForConditionalGeneration(config).eval()
    processor = LogitsProcessor(tokenizer, PERSON, max_new_tokens=LIMIT)
    inputs = tokenizer(PROMPTS, padding=True, return_tensors="pt")
    rows = model.generate(**inputs, logits_processor=[processor], max_new_tokens=LIMIT)
    for text in tokenizer.batch_decode(rows, skip_special_tokens=True):
        check_valid(text, PERSON)


def test_a_pipeline_with_several_turns(model, tokenizer):
    pipeline = transformers.pipeline("text-generation", model=model, tokenizer=tokenizer)
    processor = LogitsProcessor(tokenizer, PERSON, max_new_tokens=LIMIT)
    chat = []
    for prompt in PROMPTS:
        chat.append({"role": "user", "content": prompt})
        [result] = pipeline(chat, logits_processor=[processor], max_new_tokens=LIMIT)
        chat = result["generated_text"]
        check_valid(chat[-1]["content"], PERSON)


@pytest.mark.parametrize("page", ["README.md", "docs/logits-processors.md"])
def test_the_manual_s_code_runs(page, capsys):
    code = python_blocks(page)[0]
    exec(code.replace("HuggingFaceTB/SmolLM2-135M-Instruct", path_from("TOKENMASK_HF_MODEL")), {})
    assert capsys.readouterr().out == "name='Maria' age=31\n"
