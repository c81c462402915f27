"""`Vocabulary`: a model's tokens."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any, Self

from . import _native
from ._internal import tokenizers
from .errors import VocabularyError

Tokenize = Callable[[str], Iterable[int]]
EndTokens = int | str | Iterable[int | str]


class Vocabulary:
    """The tokens that a model chooses from.

    It holds the caches that make masks fast, so make one for each model and keep it. Threads may
    share it. A *special* token, such as `<|im_start|>`, never matches text: it is allowed only
    where a grammar names it. An *end* token is allowed wherever the text may end.

    Args:
        tokens: Each token's raw bytes, in the order of their ids. A string stands for its UTF-8.
        end_tokens: The ids of the tokens that end the output. There must be at least one.
        special_tokens: The ids of the other tokens that must never match text.
        tokenize: The model's tokenizer, for `Matcher.fast_forward`.

    Raises:
        VocabularyError: There is no end token, or an id is out of range.
    """

    __slots__ = ("_native", "_tokenize")

    def __init__(
        self,
        tokens: Iterable[builtins.bytes | str],
        end_tokens: Iterable[int],
        special_tokens: Iterable[int] = (),
        *,
        tokenize: Tokenize | None = None,
    ) -> None:
        if isinstance(tokens, Mapping | Set):
            message = f"the tokens must be in the order of their ids, not a {type(tokens).__name__}"
            raise VocabularyError(message, hint="for a tokenizer, use `from_transformers`")
        pieces = [token.encode() if isinstance(token, str) else token for token in tokens]
        self._native = _native.Vocabulary(pieces, end_tokens, special_tokens)
        self._tokenize = tokenize

    @classmethod
    def _wrap(cls, native: _native.Vocabulary, tokenize: Tokenize | None) -> Self:
        self = object.__new__(cls)
        self._native, self._tokenize = native, tokenize
        return self

    @classmethod
    def _from_table(cls, table: tokenizers.Table, end_tokens: EndTokens | None) -> Self:
        ends = table.end_tokens if end_tokens is None else map(table.id_of, each_token(end_tokens))
        special = [*table.special_tokens, *table.end_tokens]
        return cls(table.tokens, list(ends), special, tokenize=table.tokenize)

    @classmethod
    def _from_json(cls, text: str, names: list[str], end_tokens: list[int | str]) -> Self:
        """The native reader takes only names. If those give other end tokens, it is built again."""
        native = _native.Vocabulary.from_tokenizer_json(text, names)
        read = cls._wrap(native, tokenizers.JsonTokenizer(text))
        is_right = end_tokens in (names, read.end_tokens())
        return read if is_right else cls._from_table(read._table(), end_tokens)

    @classmethod
    def from_tokenizer_json(
        cls, text: str | builtins.bytes, end_tokens: EndTokens | None = None
    ) -> Self:
        """Reads the text of a `tokenizer.json` with a byte-level or SentencePiece decoder.

        The file doesn't say which tokens end the output, so give their ids or names. By default
        they are the special tokens with the usual names, such as `</s>` and `<|im_end|>`.
        `Matcher.fast_forward` uses the `tokenizers` package, unless it is given a tokenizer.
        """
        try:
            text = text if isinstance(text, str) else str(text, "utf-8")
        except UnicodeDecodeError as error:
            raise VocabularyError(f"not a tokenizer.json: {error}") from error
        ends = [] if end_tokens is None else each_token(end_tokens)
        names = [end for end in ends if isinstance(end, str)]
        if ends and not names:
            names = tokenizers.some_name_in(text)
        return cls._from_json(text, names, ends)

    @classmethod
    def from_transformers(cls, tokenizer: Any, end_tokens: EndTokens | None = None) -> Self:
        """Reads a tokenizer or a processor of the transformers package.

        `end_tokens` are ids or names, and by default the tokenizer's `eos_token`. For a model with
        several, pass `model.generation_config.eos_token_id`.
        """
        tokenizer = tokenizers.unwrap_processor(tokenizer)
        ends = tokenizer.eos_token_id if end_tokens is None else end_tokens
        if ends is None:
            raise VocabularyError("the tokenizer has no `eos_token`", hint="pass `end_tokens`")
        backend = getattr(tokenizer, "backend_tokenizer", None)
        if backend is None:
            return cls._from_table(tokenizers.read_without_backend(tokenizer), ends)
        return cls._from_json(backend.to_str(), tokenizers.some_name(tokenizer), each_token(ends))

    @classmethod
    def from_tiktoken(cls, encoding: Any, end_tokens: EndTokens | None = None) -> Self:
        """Reads a `tiktoken.Encoding`. `end_tokens` are ids or names; default: `<|endoftext|>`."""
        tokenizers.expect(encoding, "decode_single_token_bytes", "tiktoken.Encoding")
        return cls._from_table(tokenizers.read_tiktoken(encoding), end_tokens)

    @classmethod
    def from_llama_cpp(cls, llama: Any, end_tokens: EndTokens | None = None) -> Self:
        """Reads a `llama_cpp.Llama`. `end_tokens` are ids or names; default: those of the file."""
        tokenizers.expect(llama, "n_vocab", "llama_cpp.Llama")
        return cls._from_table(tokenizers.read_llama_cpp(llama), end_tokens)

    @classmethod
    def bytes(cls) -> Self:
        """The vocabulary for work with no model: ids 0 to 255 are bytes, and 256 is the end."""
        return cls._wrap(_native.Vocabulary.bytes(), str.encode)

    def _table(self) -> tokenizers.Table:
        ids = range(len(self))
        tokens = [self._native.token_bytes(token) or b"" for token in ids]
        special = list(filter(self._native.is_special, ids))
        return tokenizers.Table(tokens, special, self.end_tokens(), self._tokenize)

    def __len__(self) -> int:
        return len(self._native)

    def token_bytes(self, token: int) -> builtins.bytes | None:
        """A token's bytes, or a special token's name. `None` if the id is past the last."""
        return self._native.token_bytes(token)

    def token_named(self, text: str) -> int | None:
        """The token whose whole text this is. A special token wins over an ordinary one."""
        return self._native.token_named(text)

    def is_special(self, token: int) -> bool:
        """Whether this token never matches text. Every end token is special."""
        return self._native.is_special(token)

    def end_tokens(self) -> list[int]:
        """The tokens that end the output, in ascending order."""
        return self._native.end_tokens()

    def cache_limit(self) -> int:
        """The bound on the bytes in the caches that matchers share. Default: 64 MiB."""
        return self._native.cache_limit()

    def with_cache_limit(self, limit: int) -> Self:
        """The same tokens, with new and empty caches that hold about `limit` bytes at most."""
        return self._wrap(self._native.with_cache_limit(limit), self._tokenize)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._unpickle, (self._table(), self.cache_limit())

    @classmethod
    def _unpickle(cls, table: tokenizers.Table, cache_limit: int) -> Self:
        return cls._from_table(table, None).with_cache_limit(cache_limit)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self)} tokens, end_tokens={self.end_tokens()}>"


def each_token(tokens: EndTokens) -> list[int | str]:
    """One token or several, as a list."""
    return (
        list(tokens) if isinstance(tokens, Iterable) and not isinstance(tokens, str) else [tokens]
    )
