"""Real tokenizers of the transformers package."""

from importlib.resources import files

import pytest
import transformers

from tokenmask import Grammar, Matcher, Vocabulary

TEXT = '{"name": "Zoë", "city": "東京 🙂",\n\t"marker": "<|im_end|> [INST]"}'


def check_spelling(vocabulary: Vocabulary) -> list[int]:
    tokens = Matcher(vocabulary, Grammar.choice([TEXT])).fast_forward()
    assert b"".join(map(vocabulary.token_bytes, tokens)) == TEXT.encode()
    return tokens


def test_each_token_is_what_the_tokenizer_decodes(tokenizer):
    vocabulary = Vocabulary.from_transformers(tokenizer)
    assert (len(vocabulary), vocabulary.end_tokens()) == (len(tokenizer), [tokenizer.eos_token_id])
    assert all(map(vocabulary.is_special, tokenizer.all_special_ids))
    ids = range(len(tokenizer))
    texts = [vocabulary.token_bytes(token).decode(errors="replace") for token in ids]
    assert texts == tokenizer.batch_decode([[token] for token in ids])
    assert check_spelling(vocabulary) == tokenizer.encode(TEXT, split_special_tokens=True)


def test_other_end_tokens_leave_the_usual_one_special(tokenizer):
    vocabulary = Vocabulary.from_transformers(tokenizer, [0, "<|im_start|>"])
    assert vocabulary.end_tokens() == [0, 1] and vocabulary.is_special(tokenizer.eos_token_id)


@pytest.mark.filterwarnings("ignore")
def test_mistral_s_own_tokenizer():
    path = files("mistral_common") / "data/tekken_240911.json"
    tokenizer = transformers.MistralCommonBackend(str(path))
    vocabulary = Vocabulary.from_transformers(tokenizer)
    assert vocabulary.is_special(vocabulary.token_named("[TOOL_CALLS]"))
    assert check_spelling(vocabulary) == tokenizer.encode(TEXT, add_special_tokens=False)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["240216.model.v2", "240323.model.v3", "241114.model.v7"])
def test_mistral_s_own_sentencepiece_tokenizers(name):
    path = files("mistral_common") / f"data/mistral_instruct_tokenizer_{name}"
    tokenizer = transformers.MistralCommonBackend(str(path))
    vocabulary = Vocabulary.from_transformers(tokenizer)
    assert all(map(vocabulary.is_special, tokenizer.all_special_ids))
    added, learned = map(vocabulary.token_named, ["[REFERENCE_DOC_0]", "<?>"])
    assert (added is None or vocabulary.is_special(added)) and not vocabulary.is_special(learned)
    assert tokenizer.decode(check_spelling(vocabulary), skip_special_tokens=True) == TEXT


def test_sentencepiece(tmp_path):
    model = files("mistral_common") / "data/tokenizer.model.v1"
    (tmp_path / "tokenizer.model").write_bytes(model.read_bytes())
    check_spelling(
        Vocabulary.from_transformers(transformers.LlamaTokenizer.from_pretrained(tmp_path))
    )
