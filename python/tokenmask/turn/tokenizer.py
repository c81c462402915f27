"""`Tokenizer`: from texts and chats to a model's tokens."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

from .. import _native
from .._internal.convert import native_of
from .._internal.tokenizers import unwrap_processor
from .._internal.vocabularies import also_ending_at, of_transformers, token_ids
from ..vocabulary import EndTokens, Tokenize, Vocabulary

# What stands in for a missing template. Unlike a raw prompt, it keeps the names of special tokens
# in the message from becoming those tokens.
_MESSAGE_ALONE = """\
{%- if messages | length != 1 or messages[0].role != "user" -%}
{{ raise_exception("the model has no chat template, so it takes only one message from the user") }}
{%- endif -%}
{{ messages[0].content }}"""


class Tokenizer:
    """All that a `Turn` needs to know of a model: its tokens, and how a prompt becomes tokens.

    Args:
        vocabulary: The model's tokens.
        encode: Gives the ids for a text. It must turn the names of special tokens into those
            tokens, and add no start or end token.
        chat_template: The Jinja source, or a dict with the templates `default` and `tool_use`.
            Without one, a prompt is one message, which the model continues.
        bos_token: The id of the template's `bos_token`.
        eos_token: The id of its `eos_token`. By default it is the first end token.
        add_bos: Whether every prompt must begin with `bos_token`.
    """

    __slots__ = ("_encoder_end", "_has_template", "_native", "_vocabulary")

    def __init__(
        self,
        vocabulary: Vocabulary,
        encode: Tokenize,
        *,
        chat_template: str | Mapping[str, str] | None = None,
        bos_token: int | None = None,
        eos_token: int | None = None,
        add_bos: bool = False,
    ) -> None:
        if not isinstance(chat_template, Mapping):
            chat_template = {"default": chat_template} if chat_template else {}
        self._native = _native.Tokenizer(
            native_of(vocabulary, _native.Vocabulary),
            encode,
            chat_template.get("default", _MESSAGE_ALONE),
            chat_template.get("tool_use"),
            bos_token,
            eos_token,
            add_bos,
        )
        self._vocabulary, self._has_template = vocabulary, "default" in chat_template
        # The tokens that follow a text for an encoder.
        self._encoder_end: list[int] = []

    @classmethod
    def from_transformers(
        cls, tokenizer: Any, end_tokens: EndTokens | None = None, *, model: Any = None
    ) -> Self:
        """Reads a tokenizer or a processor of the transformers package.

        `end_tokens` are ids or names. By default they are the tokenizer's `eos_token`, and the
        special tokens that have the usual names. Those at which `model` stops are added.
        """
        template = getattr(tokenizer, "chat_template", None)
        tokenizer = unwrap_processor(tokenizer)
        stops = [] if model is None else token_ids(model.generation_config.eos_token_id)
        if end_tokens is None and tokenizer.eos_token_id is None and stops:
            end_tokens = stops
        encode = partial(tokenizer.encode, add_special_tokens=False, verbose=False)
        if getattr(tokenizer, "split_special_tokens", False):
            encode = partial(encode, split_special_tokens=False)
        # What the tokenizer puts around a text shows which tokens the model expects there.
        bare, whole = encode("a"), tokenizer.encode("a")
        before = whole.index(bare[0]) if bare else 0
        self = cls(
            also_ending_at(of_transformers(tokenizer, end_tokens), stops),
            encode,
            chat_template=template or getattr(tokenizer, "chat_template", None),
            bos_token=whole[0] if before else tokenizer.bos_token_id,
            eos_token=tokenizer.eos_token_id,
            add_bos=before > 0,
        )
        self._encoder_end = whole[before + len(bare) :]
        return self

    def vocabulary(self) -> Vocabulary:
        """The model's tokens."""
        return self._vocabulary
