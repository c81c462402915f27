"""The plug-in that gives SGLang `--grammar-backend tokenmask`."""

from typing import Any

__all__ = ["TESTED_VERSIONS", "register"]

TESTED_VERSIONS = ("1.0.1",)


def register() -> None:
    """The entry point. It only adds a choice of backend."""
    from sglang.srt.constrained.base_grammar_backend import register_grammar_backend
    from sglang.srt.server_args import add_grammar_backend_choices

    register_grammar_backend("tokenmask", _create)
    add_grammar_backend_choices(["tokenmask"])


def _create(server_args: Any, tokenizer: Any, vocab_size: int, eos_token_ids: Any) -> Any:
    from .backend import create

    return create(tokenizer, vocab_size, eos_token_ids)
