"""Vocabularies, compared with the tokenizers that they are read from."""

import json

import pytest
import tiktoken
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from tokenmask import Grammar, InvalidArgumentError, Matcher, Vocabulary, VocabularyError

TEXTS = ['{"name": "Zoë", "city": "東京"}', '{"name": "Maria", "age": 31}\n', "tabs\tand 🙂"]


def spell(vocabulary: Vocabulary, tokens: list[int]) -> bytes:
    return b"".join(vocabulary.token_bytes(token) for token in tokens)


@pytest.fixture(scope="module")
def byte_level() -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=330,
        special_tokens=["<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(TEXTS, trainer)
    return tokenizer


@pytest.fixture(scope="module")
def encoding() -> tiktoken.Encoding:
    pieces = [bytes([byte]) for byte in range(256)] + [b"na", b"me", b"name", b'{"']
    return tiktoken.Encoding(
        "tiny",
        pat_str=r"\p{L}+|[^\p{L}]+",
        mergeable_ranks={piece: rank for rank, piece in enumerate(pieces)},
        special_tokens={"<|endoftext|>": 262, "<|call|>": 264},
    )


def test_raw_tokens():
    vocabulary = Vocabulary([b"\xff", "é", "<s>", "</s>"], end_tokens=[3], special_tokens={2})
    assert len(vocabulary) == 4
    assert [vocabulary.token_bytes(token) for token in (0, 1, 4)] == [b"\xff", b"\xc3\xa9", None]
    assert [vocabulary.is_special(token) for token in range(4)] == [False, False, True, True]
    assert (vocabulary.token_named("<s>"), vocabulary.token_named("<b>")) == (2, None)
    assert vocabulary.end_tokens() == [3]


@pytest.mark.parametrize("ends, special", [([], []), ([2], []), ([1], [2])])
def test_no_end_token_or_an_unknown_id_is_refused(ends, special):
    with pytest.raises(VocabularyError):
        Vocabulary(["a", "</s>"], ends, special)


def test_a_tokenizer_s_dict_is_not_read_as_a_list(byte_level):
    with pytest.raises(VocabularyError, match="from_transformers"):
        Vocabulary(byte_level.get_vocab(), end_tokens=[1])


def test_a_tokenizer_json_spells_what_its_tokenizer_encodes(byte_level):
    vocabulary = Vocabulary.from_tokenizer_json(byte_level.to_str(), ["<|im_end|>"])
    assert len(vocabulary) == byte_level.get_vocab_size()
    assert vocabulary.end_tokens() == [byte_level.token_to_id("<|im_end|>")]
    assert vocabulary.is_special(byte_level.token_to_id("<|im_start|>"))
    for text in TEXTS:
        assert spell(vocabulary, byte_level.encode(text).ids) == text.encode()


@pytest.mark.parametrize("ends", [1, [1], "<|im_end|>", ["<|im_end|>", 1], None])
def test_end_tokens_are_ids_or_names(byte_level, ends):
    assert Vocabulary.from_tokenizer_json(byte_level.to_str(), ends).end_tokens() == [1]


def test_a_tokenizer_json_may_be_bytes_with_a_byte_order_mark(byte_level):
    vocabulary = Vocabulary.from_tokenizer_json(byte_level.to_str().encode("utf-8-sig"))
    assert len(vocabulary) == byte_level.get_vocab_size()


def test_a_bad_tokenizer_json_is_refused(byte_level):
    for text in ("", "[]", "tokenizer.json", b"\xff", json.dumps({"model": {"vocab": 1}})):
        with pytest.raises(VocabularyError):
            Vocabulary.from_tokenizer_json(text, ["</s>"])
    for ends in (["</s>"], [1, "</s>"]):
        with pytest.raises(VocabularyError, match="</s>"):
            Vocabulary.from_tokenizer_json(byte_level.to_str(), ends)


def test_fast_forward_uses_the_file_s_own_tokenizer(byte_level):
    vocabulary = Vocabulary.from_tokenizer_json(byte_level.to_str())
    for text in (TEXTS[0], "a <|im_end|> in the text"):
        tokens = Matcher(vocabulary, Grammar.choice([text])).fast_forward()
        assert spell(vocabulary, tokens) == text.encode()
        assert not any(map(vocabulary.is_special, tokens))
    tokens = Matcher(vocabulary, Grammar.choice(TEXTS[:1])).fast_forward()
    assert tokens == byte_level.encode(TEXTS[0]).ids


def test_tiktoken(encoding):
    vocabulary = Vocabulary.from_tiktoken(encoding)
    assert (len(vocabulary), vocabulary.end_tokens()) == (encoding.n_vocab, [262])
    assert Matcher(vocabulary, Grammar.choice(TEXTS[:1])).fast_forward() == encoding.encode(
        TEXTS[0]
    )
    # Neither the gaps among its ids nor its special tokens are text.
    mask = Matcher(vocabulary, Grammar.regex("(?s).*")).compute_mask()
    assert [token for token in mask if token >= 260] == [262]
    assert Vocabulary.from_tiktoken(encoding, "<|call|>").end_tokens() == [264]


def test_something_else_in_place_of_a_tokenizer_is_refused():
    for read in (Vocabulary.from_transformers, Vocabulary.from_tiktoken, Vocabulary.from_llama_cpp):
        with pytest.raises(VocabularyError, match="str"):
            read("gpt2")


def test_the_cache_limit():
    assert Vocabulary.bytes().cache_limit() == 64 << 20
    assert Vocabulary.bytes().with_cache_limit(1 << 20).cache_limit() == 1 << 20
    with pytest.raises(InvalidArgumentError):
        Vocabulary.bytes().with_cache_limit(-1)
