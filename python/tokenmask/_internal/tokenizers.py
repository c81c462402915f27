"""Reads the tokens of other packages' tokenizers."""

import ctypes
import functools
import json
import re
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from ..errors import InvalidArgumentError, VocabularyError

# An added token of this shape, such as `<tool_call>`, is special even if it is not flagged so.
_MARKER = re.compile(rb"<.+>|\[.+\]|\|.+\|", re.DOTALL)
# Gemma's spare markers, which its files list as ordinary text.
_SPARE = re.compile(rb"<unused.+>")


@dataclass
class Table:
    """What a `Vocabulary` is made from."""

    tokens: list[bytes]
    special_tokens: list[int]
    end_tokens: list[int]
    tokenize: Callable[[str], Iterable[int]] | None

    def id_of(self, token: int | str) -> int:
        if not isinstance(token, str):
            return token
        name = token.encode()
        for candidate in [*self.special_tokens, *range(len(self.tokens))]:
            if self.tokens[candidate] == name:
                return candidate
        raise VocabularyError(f"the end token {token!r} is not in the vocabulary")


class JsonTokenizer:
    """The tokenizer that a `tokenizer.json` describes. It is loaded when first used."""

    def __init__(self, source: str) -> None:
        self._source = source

    @functools.cached_property
    def _loaded(self) -> Any:
        try:
            import tokenizers
        except ImportError as error:
            hint = "install `tokenizers`, or pass a function that tokenises"
            raise InvalidArgumentError("there is no tokenizer", hint=hint) from error
        tokenizer = tokenizers.Tokenizer.from_str(self._source.removeprefix("\ufeff"))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True
        return tokenizer

    def __call__(self, text: str) -> list[int]:
        return list(self._loaded.encode(text, add_special_tokens=False).ids)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._source,)


def expect(value: object, attribute: str, class_name: str) -> None:
    if not hasattr(value, attribute):
        raise VocabularyError(f"a {type(value).__name__} is not a {class_name}")


def unwrap_processor(tokenizer: Any) -> Any:
    """The tokenizer itself, or that of a multimodal model's processor."""
    for candidate in (tokenizer, getattr(tokenizer, "tokenizer", None)):
        if hasattr(candidate, "eos_token_id"):
            return candidate
    raise VocabularyError(f"a {type(tokenizer).__name__} is not a tokenizer of transformers")


def some_name(tokenizer: Any) -> list[str]:
    """The name of a special token, as a list. It is the `eos_token` if there is one."""
    names = [tokenizer.eos_token, *tokenizer.all_special_tokens]
    return [str(name) for name in names if name is not None][:1]


def some_name_in(text: str) -> list[str]:
    """`some_name` for a `tokenizer.json`. If that is malformed, its reader will say how."""
    try:
        added = json.loads(text.removeprefix("\ufeff"))["added_tokens"]
        return [str(token["content"]) for token in added if token["special"]][:1]
    except (ValueError, LookupError, TypeError, RecursionError):
        return []


def read_without_backend(tokenizer: Any) -> Table:
    """Reads a tokenizer that is not built on the `tokenizers` package."""
    # transformers holds Mistral's own tokenizer in an attribute `tokenizer`, and vLLM in `mistral`.
    for holder in (getattr(tokenizer, name, None) for name in ("mistral", "tokenizer")):
        inner = getattr(getattr(holder, "instruct_tokenizer", None), "tokenizer", None)
        if hasattr(inner, "id_to_byte_piece"):
            return _read_tekken(inner)
        if hasattr(model := getattr(inner, "_model", None), "IsByte"):
            return _read_sentencepiece(model)
    # Kimi's and other models' own code keeps a tiktoken encoding in one of these.
    for inner in (getattr(tokenizer, name, None) for name in ("model", "tokenizer")):
        if hasattr(inner, "decode_single_token_bytes"):
            return read_tiktoken(inner)
    raise VocabularyError(
        f"the bytes of a {type(tokenizer).__name__}'s tokens are unknown",
        hint="use the model's tokenizer.json, or pass the bytes to `Vocabulary`",
    )


def _read_tekken(tekken: Any) -> Table:
    count = tekken.num_special_tokens
    tokens = [tekken.id_to_piece(token).encode() for token in range(count)]
    tokens += [tekken.id_to_byte_piece(token) for token in range(count, tekken.n_words)]
    tokenize = functools.partial(tekken.encode, bos=False, eos=False)
    return Table(tokens, list(range(count)), [tekken.eos_id], tokenize)


def _read_sentencepiece(model: Any) -> Table:
    """Reads a `SentencePieceProcessor`, as Mistral's older tokenizers hold one."""
    table = Table([], [], [model.eos_id()], model.encode)
    for token in range(model.get_piece_size()):
        piece = model.id_to_piece(token)
        if model.IsByte(token):  # Such as `<0x0A>`.
            table.tokens.append(bytes.fromhex(piece[3:-1]))
            continue
        text = piece.replace("\u2581", " ").encode()
        # A piece that was added by hand, such as `[REF]`, has no score.
        is_marker = model.get_score(token) == 0 and _MARKER.fullmatch(text)
        if model.IsControl(token) or model.IsUnknown(token) or model.IsUnused(token) or is_marker:
            table.special_tokens.append(token)
        table.tokens.append(text)
    return table


def read_tiktoken(encoding: Any) -> Table:
    def token_bytes(token: int) -> bytes:
        try:
            return bytes(encoding.decode_single_token_bytes(token))
        except KeyError:  # The ids have gaps.
            return b""

    special = {name: encoding.encode_single_token(name) for name in encoding.special_tokens_set}
    ends = [special["<|endoftext|>"]] if "<|endoftext|>" in special else []
    tokens = [token_bytes(token) for token in range(encoding.n_vocab)]
    return Table(tokens, list(special.values()), ends, encoding.encode_ordinary)


def read_llama_cpp(llama: Any) -> Table:
    import llama_cpp as api

    vocab = api.llama_model_get_vocab(llama.model)
    never_text = (
        api.LLAMA_TOKEN_ATTR_CONTROL | api.LLAMA_TOKEN_ATTR_UNKNOWN | api.LLAMA_TOKEN_ATTR_UNUSED
    )
    # A token that doesn't fit is too long to be used. `Llama.detokenize` drops those over 32 bytes.
    buffer = ctypes.create_string_buffer(1024)
    table = Table([], [], [], _llama_tokenizer(llama))
    for token in range(llama.n_vocab()):
        length = api.llama_token_to_piece(vocab, token, buffer, len(buffer), 0, True)
        piece = ctypes.string_at(buffer, max(length, 0))
        attributes = api.llama_vocab_get_attr(vocab, token)
        is_marker = attributes & api.LLAMA_TOKEN_ATTR_USER_DEFINED and _MARKER.fullmatch(piece)
        if attributes & never_text or is_marker or _SPARE.fullmatch(piece):
            table.special_tokens.append(token)
            piece = api.llama_vocab_get_text(vocab, token)
        if api.llama_vocab_is_eog(vocab, token):
            table.end_tokens.append(token)
        table.tokens.append(piece)
    return table


def _llama_tokenizer(llama: Any) -> Callable[[str], list[int]]:
    """It holds the model weakly, so that a vocabulary doesn't keep gigabytes of weights alive."""
    reference = weakref.ref(llama)

    def tokenize(text: str) -> list[int]:
        llama = reference()
        if llama is None or llama.model is None:
            raise InvalidArgumentError("the model that has the tokenizer is closed")
        return list(llama.tokenize(text.encode(), add_bos=False, special=False))

    return tokenize
