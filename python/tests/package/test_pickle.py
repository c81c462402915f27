"""Grammars, and what they are made from, go to other processes."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import pytest
from pydantic import BaseModel
from support import PERSON, WEATHER

from tokenmask import Grammar, GrammarWarning, Matcher, ToolCall, ToolFormat, Tools, Vocabulary
from tokenmask.testing import matches, sample

# A lambda can't be pickled, and a grammar must not need it.
BYTES = Vocabulary([*(bytes([n]) for n in range(256)), "</s>"], [256], tokenize=lambda _: [])


class Point(BaseModel):
    x: int


def double(number: int) -> int:
    return 2 * number


def copied(value: Any) -> Any:
    return pickle.loads(pickle.dumps(value))


def of_a_local_function() -> Grammar:
    def ping(count: int) -> None: ...

    return Grammar.tools(Tools([ping], choice="required"), ToolFormat("llama3"), BYTES)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Grammar.json_schema(PERSON, whitespace="pretty", key_order="any"),
        lambda: Grammar.json_schema({"$ref": "urn:a"}, documents={"urn:a": {"const": 10**30}}),
        lambda: Grammar.json_schema({"properties": {"a": {}}}, for_generating=True),
        lambda: Grammar.json_schema(Point),
        lambda: Grammar.gbnf('root ::= "a"\nother ::= [0-9]+', start_rule="other"),
        lambda: Grammar.lark("start: /[a-c]+/"),
        lambda: Grammar.parse('root ::= "a"+'),
        lambda: Grammar.regex(r"\d{3}", dialect="python"),
        lambda: Grammar.choice(iter(["yes", "no"])),
        lambda: Grammar.builtin("csv"),
        lambda: Grammar.regex("[0-9]").lazy("id:", BYTES),
        lambda: Grammar.regex("[0-9]").after_reasoning(BYTES, open="<", close=">"),
        lambda: Grammar.tools(
            Tools([WEATHER], answer=Grammar.regex("no")), ToolFormat("hermes"), BYTES
        ),
        of_a_local_function,
    ],
)
def test_a_grammar_keeps_its_texts(make):
    grammar = make()
    other = copied(grammar)
    assert [sample(other, n) for n in range(10)] == [sample(grammar, n) for n in range(10)]


def test_another_process_compiles_the_schema_as_it_was():
    schema = {"enum": [1]}
    grammar = Grammar.json_schema(schema)
    schema["enum"].append(2)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert list(pool.map(matches, [grammar] * 2, ["1", "2"])) == [True, False]


def test_warnings_are_kept_and_not_issued_again():
    with pytest.warns(GrammarWarning):
        grammar = Grammar.json_schema({"format": "colour"})
    assert list(map(str, copied(grammar).warnings())) == list(map(str, grammar.warnings()))


def test_tools_keep_their_functions():
    assert copied(Tools([double])).run(ToolCall("1", "double", {"number": 4})) == 8


def test_a_vocabulary_keeps_its_tokens_and_its_tokenizer():
    vocabulary = copied(Vocabulary(["a", "<b>", "</s>"], [2], [1]).with_cache_limit(1 << 20))
    assert [vocabulary.is_special(token) for token in range(3)] == [False, True, True]
    assert (vocabulary.end_tokens(), vocabulary.cache_limit()) == ([2], 1 << 20)
    assert Matcher(copied(Vocabulary.bytes()), Grammar.regex("ab")).fast_forward() == [97, 98]
