"""Quotes of a source, and the probabilities of choices."""

import pickle
from typing import Annotated

import numpy
import pytest
from pydantic import BaseModel

import tokenmask
from tokenmask import Grammar, Matcher, Quote, Quoted, Tokenizer, Turn, Vocabulary

TEXT = "Café Ola owes\n$1,240.50."
VOCABULARY = Vocabulary([bytes([byte]) for byte in range(256)] + [b"</s>"], end_tokens=[256])


class Debt(BaseModel):
    name: Quote
    amount: Annotated[float, Quoted()] | None


def accepts(grammar, text):
    matcher = Matcher(VOCABULARY, grammar)
    try:
        for byte in text.encode():
            matcher.consume(byte)
    except tokenmask.TokenRefusedError:
        return False
    return matcher.is_accepting()


def run(wanted, output=None, **fields: object):
    """The result on a model that goes on with `wanted` from any start of it, in any case."""
    tokenizer = Tokenizer(VOCABULARY, encode=lambda text: list(text.encode()))
    turn = Turn(tokenizer, TEXT + "\n", output, raw=True, heal=False, context_size=512, **fields)
    script = [*f"{TEXT}\n{wanted}".encode().lower(), 256]
    while not turn.is_finished():
        tokens = list(bytes(turn.tokens()).lower())
        ends = range(len(tokens) + 1 - turn.wanted(), len(tokens) + 1)
        favourites = [script[end] if tokens[:end] == script[:end] else None for end in ends]
        turn.feed(numpy.array([30.0 * (numpy.arange(257) == best) for best in favourites]))
    return turn.generation()


def test_a_field_takes_only_what_its_sources_have():
    grammar = pickle.loads(pickle.dumps(Grammar.json_schema(Debt, sources={"mail": TEXT})))
    assert accepts(grammar, '{"name": "Ola owes $", "amount": 1240.50}')
    assert not accepts(grammar, '{"name": "Kari", "amount": null}')
    assert not accepts(grammar, '{"name": "Ola", "amount": 240.5}')
    named = Grammar.json_schema(Annotated[str, Quoted("b")], sources={"a": "one", "b": "two"})
    assert [accepts(named, text) for text in ('"one"', '"two"')] == [False, True]
    with pytest.raises(tokenmask.InvalidArgumentError, match="no source"):
        Matcher(VOCABULARY, Grammar.json_schema(Debt))


def test_a_turn_quotes_its_prompt_and_says_where():
    generation = run('{"name": "ola", "amount": 1240.50}', Debt)
    assert generation.value == Debt(name="Ola", amount=1240.5)
    found = {at: TEXT[span.start : span.end] for at, span in generation.quotes.items()}
    assert found == {"/name": "Ola", "/amount": "1,240.50"}


def test_a_turn_scores_choices():
    generation = run("no", Grammar.choice(["yes", "no"]), probabilities=True)
    assert [choice.text for choice in generation.choices] == ["no", "yes"]
    assert generation.text == "no" and generation.choices[0].unscaled > 0.99
