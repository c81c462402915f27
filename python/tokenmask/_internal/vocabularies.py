"""The vocabularies of other packages' tokenizers and models, each of which is read only once."""

import contextlib
import weakref
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from ..errors import VocabularyError
from ..grammar import Grammar
from ..matcher import Matcher
from ..vocabulary import EndTokens, Vocabulary, each_token

_KNOWN: weakref.WeakKeyDictionary[Any, tuple[Hashable, Vocabulary]] = weakref.WeakKeyDictionary()


def remembered(owner: Any, version: Hashable, read: Callable[[], Vocabulary]) -> Vocabulary:
    """The vocabulary of a tokenizer or a model, which is read once for each `version` of it."""
    known = _KNOWN.get(owner)
    if known is None or known[0] != version:
        known = _KNOWN[owner] = (version, read())
    return known[1]


def of_transformers(tokenizer: Any, end_tokens: EndTokens | None) -> Vocabulary:
    """By default, the end tokens are the `eos_token` and those that have the usual names."""
    ends = None if end_tokens is None else tuple(each_token(end_tokens))

    def read() -> Vocabulary:
        if ends is None and hasattr(tokenizer, "backend_tokenizer"):
            # If no token has such a name, or the file is faulty, the other reader decides.
            with contextlib.suppress(VocabularyError):
                usual = Vocabulary.from_tokenizer_json(tokenizer.backend_tokenizer.to_str())
                return also_ending_at(usual, token_ids(tokenizer.eos_token_id))
        return Vocabulary.from_transformers(tokenizer, ends)

    return remembered(tokenizer, (len(tokenizer), tokenizer.eos_token_id, ends), read)


def also_ending_at(vocabulary: Vocabulary, tokens: Iterable[int]) -> Vocabulary:
    """The vocabulary with more end tokens. It keeps the result, so a second call is cheap."""
    own = set(vocabulary.end_tokens())
    ends = own.union(token for token in tokens if 0 <= token < len(vocabulary))
    if ends == own:
        return vocabulary
    return Matcher(vocabulary, Grammar.choice([""]), end_tokens=sorted(ends)).vocabulary()


def token_ids(setting: Any) -> list[int]:
    """A setting of transformers, such as `eos_token_id`, which holds no id, one or several."""
    setting = setting.tolist() if hasattr(setting, "tolist") else setting
    return [] if setting is None else [int(token) for token in each_token(setting)]
