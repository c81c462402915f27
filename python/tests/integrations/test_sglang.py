"""The backend, driven by SGLang's own functions. Serving takes CUDA, so there is no server."""

import argparse
import json
from collections.abc import Iterator
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any

import pytest
import torch
from sglang.srt.constrained.base_grammar_backend import InvalidGrammarObject, create_grammar_backend
from sglang.srt.function_call.glm4_moe_detector import GlmSpecialTokenConfig, generate_glm_grammar
from sglang.srt.plugins import load_plugins
from sglang.srt.runtime_context import get_context
from sglang.srt.sampling.grammar_mask import build_grammar_mask, traverse_tree
from sglang.srt.server_args import ServerArgs
from support import DEAD_END, allowed_in, check_valid

from tokenmask import Grammar, Matcher, UnsupportedError, Vocabulary

SIZE = 49_200
DISTINCT = {"type": "array", "items": {"enum": [1, 2, 3]}, "minItems": 3, "uniqueItems": True}


@pytest.fixture
def create(tokenizer) -> Iterator[Any]:
    load_plugins()
    with ExitStack() as stack:

        def create(tokenizer: Any = tokenizer, **settings: Any) -> Any:
            override = get_context().override_server_args(grammar_backend="tokenmask", **settings)
            arguments = stack.enter_context(override)
            return create_grammar_backend(arguments, tokenizer, SIZE, {tokenizer.eos_token_id})

        yield create


def grammar_for(backend: Any, kind: str, source: str, reasoning: bool = False) -> Any:
    """As SGLang's scheduler gets one."""
    grammar, is_cached = backend.get_cached_or_future_value((kind, source), reasoning)
    if not is_cached:
        grammar = grammar.result()
        backend.set_cache((kind, source), grammar.copy())
    return grammar


def allowed(grammar: Any) -> list[int]:
    return allowed_in(build_grammar_mask([grammar], vocab_size=SIZE, device="cpu").vocab_mask[0])


def generate(grammars: list[Any], tokenizer: Any) -> list[str]:
    """Decodes a batch with random logits."""
    random, outputs = torch.Generator().manual_seed(0), [[] for _ in grammars]
    while not all(grammar.is_terminated() for grammar in grammars):
        logits = torch.rand(len(grammars), SIZE, generator=random).bfloat16()
        build_grammar_mask(grammars, vocab_size=SIZE, device="cpu").apply(logits)
        for grammar, output, token in zip(
            grammars, outputs, logits.argmax(1).tolist(), strict=True
        ):
            if not grammar.is_terminated():
                grammar.accept_token(token)
                output.append(token)
    return tokenizer.batch_decode(outputs, skip_special_tokens=True)


def test_the_flag_parses():
    load_plugins()
    parser = argparse.ArgumentParser()
    ServerArgs.add_cli_args(parser)
    flags = ["--model-path", "m", "--grammar-backend", "tokenmask"]
    assert parser.parse_args(flags).grammar_backend == "tokenmask"


def test_a_batch_of_each_kind_with_copies_from_the_cache(create, tokenizer):
    backend = create()
    content = {"type": "json_schema", "json_schema": {"const": None}}
    tag = {"type": "tag", "begin": "<n>", "content": content, "end": "</n>"}
    keys = [
        *[("json", json.dumps(DISTINCT))] * 3,
        ("regex", "ab{3}"),
        ("ebnf", 'root ::= "x" "y"{2}'),
        ("ebnf", 'start: "x" "z"'),
        ("structural_tag", json.dumps({"type": "structural_tag", "format": tag})),
    ]
    texts = generate([grammar_for(backend, *key) for key in keys], tokenizer)
    for text in texts[:3]:
        check_valid(text, DISTINCT)
    assert texts[3:] == ["abbb", "xyy", "xz", "<n>null</n>"]


def test_a_tool_with_no_schema_takes_any_arguments(create, tokenizer):
    tag = {"structures": [{"begin": "<f>", "schema": None, "end": "</f>"}], "triggers": ["<f>"]}
    grammar = grammar_for(create(), "structural_tag", json.dumps({"type": "structural_tag"} | tag))
    assert not grammar.try_accept_tokens(tokenizer.encode("<f>oops"))
    assert grammar.try_accept_tokens(tokenizer.encode('<f>{"a": 1}</f>'))


def test_a_bad_grammar_is_an_invalid_object_with_its_place(create):
    grammar = grammar_for(create(), "json", '{"items": {"type": "word"}}')
    assert isinstance(grammar, InvalidGrammarObject) and "/items/type" in grammar.error_message


def test_a_failing_mask_fails_only_its_own_request(create, tokenizer):
    backend = create()
    failing, other = (grammar_for(backend, "regex", pattern) for pattern in (DEAD_END, "7"))
    failing.accept_token(*tokenizer.encode("x"))
    rows = build_grammar_mask([failing, other], vocab_size=SIZE, device="cpu").vocab_mask
    assert list(map(allowed_in, rows)) == [[tokenizer.eos_token_id], tokenizer.encode("7")]
    with pytest.raises(ValueError):  # SGLang aborts the request for this.
        failing.accept_token(tokenizer.eos_token_id)


def test_a_tree_of_drafts_leaves_the_grammar_where_it_was(create, tokenizer):
    grammar = grammar_for(create(), "regex", "12|34")
    one, two, three, four = tokenizer.encode("1234")
    # The root has the children 1, 2 and 3, and the 1 has the child 2.
    drafts = torch.tensor([0, one, two, three, two])
    children, siblings = torch.tensor([1, 4, -1, -1, -1]), torch.tensor([-1, 2, 3, -1, -1])
    bitmask = grammar.allocate_vocab_mask(SIZE, 5, "cpu")
    traverse_tree(children, siblings, drafts, grammar, bitmask, SIZE)
    rows = [allowed_in(bitmask[row]) for row in (0, 1, 3, 4)]
    assert rows == [[one, three], [two], [four], [tokenizer.eos_token_id]]
    assert allowed(grammar) == [one, three]


def test_reasoning_is_free_until_its_end(create, tokenizer):
    grammar = grammar_for(create(reasoning_parser="deepseek-r1"), "regex", "7", reasoning=True)
    for token in tokenizer.encode("Hm.") + tokenizer.encode("</think>"):
        assert token in allowed(grammar)
        grammar.accept_token(token)
    assert allowed(grammar) == tokenizer.encode("7")


def test_the_settings_for_whitespace(create, tokenizer):
    backend = create(constrained_json_disable_any_whitespace=True)
    assert generate([grammar_for(backend, "json", '{"const": [[], []]}')], tokenizer) == [
        "[[], []]"
    ]
    with pytest.raises(UnsupportedError, match="--constrained-json-whitespace-pattern"):
        create(constrained_json_whitespace_pattern=" ?")


def test_the_default_grammar_for_glm_takes_the_model_s_own_markers():
    markers = GlmSpecialTokenConfig()
    names = list(markers.all_special_tokens())
    tokens = [bytes([byte]) for byte in range(256)] + [*names, "<eos>"]
    vocabulary = Vocabulary(tokens, [len(tokens) - 1], range(256, len(tokens)))
    parameters = {"type": "object", "properties": {"a": {"type": "string"}}}
    function = SimpleNamespace(name="f", parameters=parameters, strict=False)
    source = generate_glm_grammar(True, [function], markers, "glm47", True, False)
    matcher = Matcher(vocabulary, Grammar.gbnf(source))
    output = "Hm. </think> <tool_call> f <arg_key> a </arg_key> <arg_value> b </arg_value>"
    for word in [*output.split(), "</tool_call>"]:
        for token in [vocabulary.token_named(word)] if word in names else word.encode():
            matcher.consume(token)
    assert matcher.is_accepting()
