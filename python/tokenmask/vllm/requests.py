"""Reads a request. The API server and the engine both do, and must come to the same result."""

import json
import threading
from collections.abc import Iterable
from typing import Any

from vllm.v1.structured_output.request import get_structured_output_key

from .._internal.serving import compile_request, model_vocabulary
from ..errors import InvalidArgumentError, UnsupportedError
from ..grammar import Grammar
from ..matcher import Matcher
from ..vocabulary import Vocabulary
from .switches import parse_switch, read_switch

_KINDS = {
    "GRAMMAR": None,
    "JSON": "json_schema",
    "REGEX": "regex",
    "STRUCTURAL_TAG": "structural_tag",
}

_lock = threading.Lock()
_vocabularies: dict[tuple[str, int, int], Vocabulary] = {}


def vocabulary_of(model_config: Any, tokenizer: Any) -> Vocabulary:
    """It is read once for each model, though vLLM may pass different copies of the tokenizer."""
    size = model_config.get_vocab_size()
    key = (model_config.tokenizer, size, tokenizer.eos_token_id)
    with _lock:
        if key not in _vocabularies:
            _vocabularies[key] = model_vocabulary(tokenizer, size, None)
        return _vocabularies[key]


def compile_key(kind: str, source: str, is_spaced: bool) -> Grammar:
    """`kind` is the name of one of vLLM's `StructuredOutputOptions`."""
    if kind == "CHOICE":
        options = json.loads(source)
        if not isinstance(options, list) or not all(isinstance(one, str) for one in options):
            raise InvalidArgumentError("`choice` must be a list of strings")
        return Grammar.choice(options)
    if kind == "JSON_OBJECT":
        return compile_request("json_schema", '{"type": "object"}', is_spaced)
    if kind not in _KINDS:
        raise UnsupportedError(f"the constraint {kind} is new to tokenmask")
    return compile_request(_KINDS[kind], source, is_spaced)


def key_of(outputs: Any) -> Any:
    """The kind and the source of the constraint in `StructuredOutputsParams`."""
    if outputs.whitespace_pattern is not None:
        raise UnsupportedError(
            "`whitespace_pattern` can't be enforced", hint="use `disable_any_whitespace`"
        )
    return get_structured_output_key(outputs)


def grammar_of(params: Any, config: Any) -> Grammar:
    """The grammar for `SamplingParams`, under a `StructuredOutputsConfig`."""
    outputs = params.structured_outputs
    kind, source = key_of(outputs)
    is_spaced = outputs.disable_any_whitespace or config.disable_any_whitespace
    return compile_key(kind.name, source, is_spaced)


def matcher_of(vocabulary: Vocabulary, grammar: Grammar, stop_tokens: Iterable[int]) -> Matcher:
    """vLLM stops at each of `stop_tokens`, so they may come only where the text is complete."""
    # A model may have more logits than tokens. Those are never allowed.
    ends = {token for token in stop_tokens if 0 <= token < len(vocabulary)}
    return Matcher(vocabulary, grammar, end_tokens=ends.union(vocabulary.end_tokens()))


def wants_steering(params: Any) -> bool:
    asked = (params.extra_args or {}).get("tokenmask_steer")
    if asked is None:
        return read_switch("TOKENMASK_VLLM_STEER")
    return parse_switch("tokenmask_steer", asked)
