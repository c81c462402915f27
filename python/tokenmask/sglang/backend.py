"""SGLang's interfaces for a backend, and for one request's grammar."""

import dataclasses
import json
import logging
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from sglang.srt.constrained.base_grammar_backend import (
    BaseGrammarBackend,
    BaseGrammarObject,
    GrammarStats,
    InvalidGrammarObject,
)
from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarBackend
from sglang.srt.constrained.torch_ops.token_filter_torch_ops import set_token_filter_torch
from sglang.srt.parser.reasoning_parser import ReasoningParser
from sglang.srt.runtime_context import get_serving

from .._internal.serving import Constraint, compile_request, model_vocabulary
from ..bitmask import allocate_token_bitmask, apply_token_bitmask_inplace
from ..errors import Error, TokenRefusedError, UnsupportedError
from ..matcher import Matcher
from ..vocabulary import Vocabulary

logger = logging.getLogger(__name__)


def create(tokenizer: Any, vocab_size: int, eos_token_ids: Iterable[int] | None) -> Any:
    """The backend for the server's settings."""
    settings = get_serving()
    for name in ("constrained_json_whitespace_pattern", "constrained_json_max_whitespace_cnt"):
        if getattr(settings, name) is not None:
            raise UnsupportedError(
                f"tokenmask can't enforce --{name.replace('_', '-')}",
                hint="use --constrained-json-disable-any-whitespace",
            )
    vocabulary = model_vocabulary(tokenizer, vocab_size, eos_token_ids or None)
    backend = Backend(vocabulary, settings.constrained_json_disable_any_whitespace)
    if not settings.reasoning_parser:
        return backend
    # SGLang adds this wrapper to its own backends, but not to a registered one.
    parser = ReasoningParser(
        model_type=settings.reasoning_parser, stream_reasoning=False, tokenizer=tokenizer
    )
    if not parser.detector.get_think_end_token_ids(tokenizer):
        return backend
    return ReasonerGrammarBackend(
        backend, parser, tokenizer, enable_strict_thinking=settings.enable_strict_thinking
    )


class _Masks:
    """The methods for a batch's masks. SGLang calls them on a backend or on any of its grammars."""

    @staticmethod
    def allocate_vocab_mask(vocab_size: int, batch_size: int, device: Any) -> torch.Tensor:
        return torch.from_numpy(allocate_token_bitmask(batch_size, vocab_size))

    @staticmethod
    def reset_vocab_mask(vocab_mask: torch.Tensor) -> None:
        vocab_mask.fill_(-1)

    @staticmethod
    def move_vocab_mask(vocab_mask: torch.Tensor, device: Any) -> torch.Tensor:
        return vocab_mask.to(device, non_blocking=True)

    @staticmethod
    def apply_vocab_mask(logits: torch.Tensor, vocab_mask: torch.Tensor) -> None:
        apply_token_bitmask_inplace(logits, vocab_mask)


class RequestGrammar(_Masks, BaseGrammarObject):
    """Follows one request. SGLang fails a request whose `accept_token` raises a `ValueError`."""

    def __init__(self, start: Matcher, stats: Any) -> None:
        super().__init__()
        self._start = start
        self._constraint = Constraint(start.clone(), logger)
        self.grammar_stats = stats
        self.current_token: int | None = None

    def accept_token(self, token: int) -> None:
        if not self.is_terminated() and not self.try_accept_tokens([token]):
            count = len(self._constraint.tokens)
            raise TokenRefusedError(f"token {token} is not allowed after {count} tokens")

    def try_accept_tokens(self, tokens: list[int]) -> bool:
        before = len(self._constraint.tokens)
        self._constraint.accept(tokens)
        taken = len(self._constraint.tokens) - before
        if taken < len(tokens):  # The caller will take back as many as it gave.
            self._constraint.rollback(taken)
            return False
        self.current_token = tokens[-1] if tokens else self.current_token
        return True

    def rollback(self, k: int) -> None:
        self._constraint.rollback(k)

    def is_terminated(self) -> bool:
        return self._constraint.is_finished()

    def fill_vocab_mask(self, vocab_mask: torch.Tensor, idx: int) -> None:
        self._constraint.fill(vocab_mask, idx)

    def copy(self) -> "RequestGrammar":
        """A grammar at the start of a text, which is what SGLang's cache hands out."""
        stats = dataclasses.replace(self.grammar_stats, is_cache_hit=True, tree_traversal_time=[])
        return RequestGrammar(self._start, stats)


class Backend(_Masks, BaseGrammarBackend):
    """Compiles the grammars of one scheduler."""

    def __init__(self, vocabulary: Vocabulary, is_spaced: bool) -> None:
        super().__init__()
        self._vocabulary = vocabulary
        self._is_spaced = is_spaced

    @property
    def is_support_token_filter(self) -> bool:
        return True

    def set_token_filter(
        self,
        vocab_mask: torch.Tensor,
        token_ids: list[int],
        batch_idx: int,
        is_allowed: bool = True,
        reset_vocab_mask: bool = True,
    ) -> None:
        set_token_filter_torch(vocab_mask, token_ids, batch_idx, is_allowed, reset_vocab_mask)

    def dispatch_json(self, key_string: str) -> Any:
        return self._compile("json", "json_schema", "{}" if key_string == "$$ANY$$" else key_string)

    def dispatch_regex(self, key_string: str) -> Any:
        return self._compile("regex", "regex", key_string)

    def dispatch_ebnf(self, key_string: str) -> Any:
        return self._compile("ebnf", None, key_string)

    def dispatch_structural_tag(self, key_string: str) -> Any:
        return self._compile("structural_tag", "structural_tag", _with_schemas(key_string))

    def _compile(self, dispatch_type: str, kind: str | None, source: str) -> Any:
        try:
            grammar = compile_request(kind, source, self._is_spaced)
            matcher = Matcher(self._vocabulary, grammar)
        except Error as error:
            return InvalidGrammarObject(f"tokenmask: {error}")
        for warning in grammar.warnings():
            logger.warning("a request's grammar has a warning: %s", warning)
        return RequestGrammar(matcher, GrammarStats(dispatch_type=dispatch_type))


def _with_schemas(source: str) -> str:
    """SGLang sends no schema for a tool that has no parameters, and means any value by that."""
    try:
        tag = json.loads(source)
        gaps = [(node, "schema") for node in tag.get("structures", [])]
        gaps += [(node, "json_schema") for node in _schema_formats(tag.get("format"))]
        gaps = [(node, field) for node, field in gaps if node.get(field) is None]
    except (ValueError, TypeError, AttributeError, RecursionError):
        return source  # Compiling it gives the error, with its place.
    for node, field in gaps:
        node[field] = {}
    return json.dumps(tag) if gaps else source


def _schema_formats(node: Any) -> Iterator[dict[str, Any]]:
    if not isinstance(node, dict):
        return
    if node.get("type") in ("json_schema", "qwen_xml_parameter"):
        yield node
    for child in (node.get("content"), *node.get("elements", []), *node.get("tags", [])):
        yield from _schema_formats(child)
