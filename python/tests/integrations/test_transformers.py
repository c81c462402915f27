"""The logits processor in `generate`, with its outputs judged by `jsonschema`."""

import copy
from typing import Any

import pytest
import torch
import transformers
from support import PERSON, STORY, check_valid, path_from, python_blocks

from tokenmask import (
    BudgetError,
    BudgetWarning,
    DeadEndError,
    Grammar,
    InvalidArgumentError,
    Vocabulary,
)
from tokenmask.transformers import LogitsProcessor

pytestmark = pytest.mark.filterwarnings("ignore::tokenmask.BudgetWarning")

PROMPTS = ['Maria is 31. Write JSON like {"name": "Bob", "age": 400, "city": 1}.', "Hi"]
LIMIT = 24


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


def test_an_encoder_decoder_model_keeps_its_answers(t5, t5_tokenizer, t5_answers):
    def answers(**options: Any) -> list[str]:
        processor = LogitsProcessor(t5_tokenizer, Grammar.choice(["yes", "no"]), **options)
        rows = t5.generate(**inputs, logits_processor=[processor], max_new_tokens=5)
        return t5_tokenizer.batch_decode(rows, skip_special_tokens=True)

    inputs = t5_tokenizer(list(t5_answers), padding=True, return_tensors="pt")
    assert answers() == answers(max_new_tokens=5) == list(t5_answers.values())
    assert answers(heal=False) != list(t5_answers.values())


def continued(model: Any, processor: Any, prompt: list[int], **options: Any) -> list[int]:
    """The output for one prompt, with its end token."""
    ids = torch.tensor([prompt])
    options |= {"attention_mask": torch.ones_like(ids), "max_new_tokens": LIMIT}
    return model.generate(ids, logits_processor=[processor], **options)[0, len(prompt) :].tolist()


def test_a_space_is_written_only_where_the_text_stays_valid(model, tokenizer):
    def text(prompt: str, grammar: Any, **options: Any) -> str:
        processor = LogitsProcessor(tokenizer, grammar, **options)
        return tokenizer.decode(continued(model, processor, tokenizer.encode(prompt))[:-1])

    cities = Grammar.choice(["Vienna", "Oslo", "Cairo", "Paris"])
    assert text("The capital of Norway is", cities) == "Oslo"
    assert text("The capital of Norway is", cities, heal=True) == " Oslo"
    assert text("The capital of Norway is", cities, heal=False) != "Oslo"
    assert text("const isIceCold =", {"type": "boolean"}) in (" true", " false")


def test_a_new_prompt_may_be_the_last_one_and_any_part_of_its_output(tiny, tokenizer):
    def fresh() -> LogitsProcessor:
        return LogitsProcessor(tokenizer, Grammar.regex("[0-9]{3}"), max_new_tokens=LIMIT)

    processor, prompt = fresh(), tokenizer.encode("A number:\n")
    output, other = continued(tiny, processor, prompt), tokenizer.encode("!")
    for length in range(len(output) + 1):
        for longer in (prompt + output[:length], prompt + output[:length] + other):
            continued(tiny, processor, prompt)
            assert continued(tiny, processor, longer) == continued(tiny, fresh(), longer)
    assert continued(tiny, copy.deepcopy(processor), prompt) == output


def test_a_loop_of_one_s_own_is_followed_by_its_tokens():
    def allowed(tokens: bytes, end: tuple[int, ...] = ()) -> list[int]:
        scores = processor(torch.tensor([[*tokens, *end]]), torch.zeros(1, 257))
        return scores[0].isfinite().nonzero().flatten().tolist()

    def run_to_the_end() -> None:
        assert list(map(allowed, [b"?", b"?a", b"?ab"])) == [[97], [98], [256]]

    processor = LogitsProcessor(Vocabulary.bytes(), Grammar.regex("ab"))
    for new_prompt in [(b"?ab", (256,)), (b"?ab!",), (b"?ab!!",), (b"?b",)]:
        run_to_the_end()
        assert allowed(*new_prompt) == [97]
    for unclear in (b"?a", b"?ab"):
        run_to_the_end()
        with pytest.raises(InvalidArgumentError, match="reset"):
            allowed(unclear)
        processor.reset()
        assert allowed(unclear) == [97]


def test_an_output_ends_where_the_model_wants_and_generate_stops(tiny, tokenizer):
    end, usual = tokenizer.eos_token_id, tokenizer.convert_tokens_to_ids("<|endoftext|>")
    [comma], prompt = tokenizer.encode(","), tokenizer.encode("Hi\n")
    processor = LogitsProcessor(tokenizer, Grammar.regex("[0-9][0-9,]*!?"))
    for wish, stops, last in [(usual, end, end), (usual, usual, usual), (comma, comma, comma)]:
        bias = [[[wish], 99.0]]
        output = continued(tiny, processor, prompt, eos_token_id=stops, sequence_bias=bias)
        assert output[1:] == [last]

    # A token at which `generate` stops is not allowed in the middle of a text.
    processor = LogitsProcessor(tokenizer, Grammar.regex("1,2|34"))
    options = {"eos_token_id": comma, "sequence_bias": [[tokenizer.encode("1"), 99.0]]}
    with pytest.raises(DeadEndError):
        continued(tiny, processor, prompt, **options)


def test_the_manual_s_code_runs(capsys):
    code = python_blocks("docs/logits-processors.md")[0]
    exec(code.replace("HuggingFaceTB/SmolLM2-135M-Instruct", path_from("TOKENMASK_HF_MODEL")), {})
    assert capsys.readouterr().out == "name='Maria' age=31\n"
