"""The three packages behind one interface, each called as its own documentation shows."""

from collections.abc import Callable
from typing import Any

import llguidance
import llguidance.numpy
import xgrammar
from corpus import END

import tokenmask

Step = Callable[[int], object]
"""Fills the mask, and consumes a token. It raises `Refused` if the token isn't allowed."""


class Refused(Exception):
    """An engine doesn't take a schema, or its valid text."""


class Tokenmask:
    def __init__(self, tokenizer: Any) -> None:
        self.vocabulary = tokenmask.Vocabulary.from_tokenizer_json(tokenizer.to_str(), END)
        self.bitmask = tokenmask.allocate_token_bitmask(1, len(self.vocabulary))
        # The first matcher indexes the vocabulary, which the others do while they load it.
        tokenmask.Matcher(self.vocabulary, tokenmask.Grammar.regex("a"))

    def start(self, schema: str) -> Step:
        try:
            matcher = tokenmask.Matcher(self.vocabulary, tokenmask.Grammar.json_schema(schema))
        except tokenmask.Error as error:
            raise Refused from error

        def step(token: int) -> None:
            try:
                tokenmask.fill_next_token_bitmask(matcher, self.bitmask, 0)
                matcher.consume(token)
            except tokenmask.Error as error:
                raise Refused from error

        return step


class Llguidance:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = llguidance.LLTokenizer(
            tokenizer.to_str(),
            eos_token=tokenizer.token_to_id(END),
            slices=llguidance.LLTokenizer.json_slices(),
        )
        self.bitmask = llguidance.numpy.allocate_token_bitmask(1, self.tokenizer.vocab_size)

    def start(self, schema: str) -> Step:
        try:
            grammar = llguidance.LLMatcher.grammar_from_json_schema(schema)
        except ValueError as error:
            raise Refused from error
        matcher = llguidance.LLMatcher(self.tokenizer, grammar, log_level=0)
        if matcher.is_error():
            raise Refused

        def step(token: int) -> None:
            llguidance.numpy.fill_next_token_bitmask(matcher, self.bitmask, 0)
            if not matcher.consume_token(token):
                raise Refused

        return step


class XGrammar:
    def __init__(self, tokenizer: Any) -> None:
        size = tokenizer.get_vocab_size()
        info = xgrammar.TokenizerInfo(
            [tokenizer.id_to_token(token) for token in range(size)],
            xgrammar.VocabType.BYTE_LEVEL,
            stop_token_ids=[tokenizer.token_to_id(END)],
        )
        self.compiler = xgrammar.GrammarCompiler(info, enable_dynamic_compilation=True)
        self.bitmask = xgrammar.allocate_token_bitmask(1, size)

    def start(self, schema: str) -> Step:
        try:
            # Strict mode would refuse the valid texts that have keys beyond `properties`.
            compiled = self.compiler.compile_json_schema(schema, strict_mode=False)
        except RuntimeError as error:
            raise Refused from error
        matcher = xgrammar.GrammarMatcher(compiled)

        def step(token: int) -> None:
            matcher.fill_next_token_bitmask(self.bitmask, 0)
            if not matcher.accept_token(token):
                raise Refused

        return step
