"""The logits processor in llama-cpp-python. These tests have an environment of their own."""

from typing import Any

import llama_cpp
import pytest
from llama_cpp.llama_speculative import LlamaPromptLookupDecoding
from support import DEAD_END, PERSON, STORY, check_valid, path_from, python_blocks

from tokenmask import (
    BudgetWarning,
    DeadEndError,
    Grammar,
    InvalidArgumentError,
    Matcher,
    Vocabulary,
)
from tokenmask.llama_cpp import LogitsProcessor

pytestmark = pytest.mark.filterwarnings("ignore::tokenmask.BudgetWarning")

LIMIT = 24


@pytest.fixture(scope="module")
def llama() -> llama_cpp.Llama:
    path = path_from("TOKENMASK_GGUF_MODEL")
    return llama_cpp.Llama(path, n_threads=1, n_threads_batch=1, seed=1, verbose=False)


def user(content: str) -> dict[str, str]:
    return {"role": "user", "content": content}


def answer(llama: llama_cpp.Llama, processor: Any, chat: list[Any], **options: Any) -> str:
    result = llama.create_chat_completion(
        chat, logits_processor=[processor], max_tokens=LIMIT, **options
    )
    processor.check()
    assert result["choices"][0]["finish_reason"] == "stop"
    return result["choices"][0]["message"]["content"]


def test_the_vocabulary_is_that_of_the_model_s_tokenizer_json(llama):
    vocabulary = Vocabulary.from_llama_cpp(llama)
    with open(f"{path_from('TOKENMASK_HF_MODEL')}/tokenizer.json") as file:
        expected = Vocabulary.from_tokenizer_json(file.read())
    assert len(vocabulary) == len(expected) and llama.token_eos() in vocabulary.end_tokens()
    for read in (Vocabulary.token_bytes, Vocabulary.is_special):
        tokens = range(len(expected))
        assert [one for one in tokens if read(vocabulary, one) != read(expected, one)] == []
    text = '{"city": "東京"}'
    tokens = Matcher(vocabulary, Grammar.choice([text])).fast_forward()
    assert tokens == llama.tokenize(text.encode(), add_bos=False)


def test_one_processor_serves_repeats_and_further_turns(llama):
    processor = LogitsProcessor(llama, PERSON, max_tokens=LIMIT)
    chat = [user("Maria is 31. Describe her as JSON.")]
    first = answer(llama, processor, chat, temperature=0)
    assert check_valid(first, PERSON) == {"name": "Maria", "age": 31}
    check_valid(answer(llama, processor, chat, temperature=3, top_k=0, min_p=0), PERSON)
    chat += [{"role": "assistant", "content": first}, user("Now Bob, who is 500.")]
    check_valid(answer(llama, processor, chat), PERSON)


def test_a_new_prompt_may_be_the_last_one_and_any_part_of_its_output(llama):
    def complete(prompt: str) -> str:
        result = llama(prompt, logits_processor=[processor], max_tokens=LIMIT, temperature=0)
        processor.check()
        return result["choices"][0]["text"]

    processor = LogitsProcessor(llama, Grammar.regex("[0-9]{3}"))
    for length in range(4):
        text = complete("A number:" + complete("A number:")[:length])
        assert len(text) == 3 and text.isdigit()


def test_a_streamed_completion(llama):
    processor = LogitsProcessor(llama, PERSON, max_tokens=LIMIT)
    chunks = llama("A person:", logits_processor=[processor], max_tokens=LIMIT, stream=True)
    check_valid("".join(chunk["choices"][0]["text"] for chunk in chunks), PERSON)
    processor.check()


def test_an_output_that_is_closed_early_is_marked(llama):
    processor = LogitsProcessor(llama, STORY, max_tokens=LIMIT)
    with pytest.warns(BudgetWarning):
        text = answer(llama, processor, [user("Tell a very long story, as JSON.")], temperature=0)
    check_valid(text, STORY)
    assert 0 < processor.overruled_at() < LIMIT


def test_an_error_ends_the_output_and_check_raises_it(llama):
    processor = LogitsProcessor(llama, Grammar.regex(DEAD_END))
    with pytest.raises(DeadEndError):
        answer(llama, processor, [user("Hi")], temperature=0)
    processor.check()


def test_a_draft_model_is_refused(llama, monkeypatch):
    monkeypatch.setattr(llama, "draft_model", LlamaPromptLookupDecoding())
    with pytest.raises(InvalidArgumentError):
        LogitsProcessor(llama, PERSON)


def test_the_manual_s_code_runs(capsys):
    code = python_blocks("docs/logits-processors.md")[1]
    exec(code.replace("model.gguf", path_from("TOKENMASK_GGUF_MODEL")), {})
    assert capsys.readouterr().out in ("true\n", "false\n")
