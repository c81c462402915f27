"""Bad input gives a typed exception with its place."""

import functools
import pickle

import pytest
from hypothesis import given, strategies

from tokenmask import (
    Error,
    Grammar,
    GrammarError,
    InvalidGrammarError,
    LimitError,
    Place,
    UnsatisfiableError,
    UnsupportedError,
)
from tokenmask.testing import matches, sample


@pytest.mark.parametrize(
    "schema, kind, pointer",
    [
        ({"properties": {"a": {"type": "word"}}}, InvalidGrammarError, "/properties/a/type"),
        ({"items": {"pattern": r"(a)\1"}}, UnsupportedError, "/items/pattern"),
        ({"$ref": "urn:absent"}, GrammarError, "/$ref"),
    ],
)
def test_a_schema_s_error_has_a_pointer(schema, kind, pointer):
    with pytest.raises(kind) as caught:
        Grammar.json_schema(schema)
    assert caught.value.place == Place(pointer)
    assert pointer in str(caught.value) and caught.value.message in str(caught.value)


def test_a_text_s_error_has_a_line_and_a_column():
    with pytest.raises(InvalidGrammarError) as caught:
        Grammar.gbnf('root ::= a\na ::= "é" missing')
    assert caught.value.place == Place(offset=22, line=2, column=11)


def test_a_schema_that_nothing_satisfies():
    with pytest.raises(UnsatisfiableError):
        Grammar.json_schema({"type": "integer", "minimum": 2, "maximum": 1})


def test_a_limit_is_named_and_survives_pickling():
    with pytest.raises(LimitError) as caught:
        Grammar.regex("a" * 100, limits={"source-bytes": 10})
    error = pickle.loads(pickle.dumps(caught.value))
    assert (type(error), error.limit, str(error)) == (LimitError, "source-bytes", str(caught.value))


def test_a_value_that_is_not_json():
    cycle = {}
    cycle["not"] = cycle
    for schema in ({"const": float("nan")}, {"enum": {1, 2}}, cycle, "{", b"\xff", None, object()):
        with pytest.raises(InvalidGrammarError):
            Grammar.json_schema(schema)


def test_a_lone_surrogate():
    for make in (Grammar.regex, Grammar.json_schema, lambda text: Grammar.choice([text])):
        with pytest.raises(InvalidGrammarError, match="surrogate"):
            make('"\ud800"')


def test_deep_nesting_is_a_limit_and_no_crash():
    deep = functools.reduce(lambda schema, _: {"items": schema}, range(200_000), {})
    for schema in (deep, '{"items":' * 200_000 + "{}" + "}" * 200_000):
        with pytest.raises(LimitError):
            Grammar.json_schema(schema)
    with pytest.raises(LimitError):
        Grammar.gbnf("root ::= " + "(" * 200_000 + '"a"' + ")" * 200_000)


@pytest.mark.filterwarnings("ignore::tokenmask.GrammarWarning")
@pytest.mark.parametrize("kind, start", [("regex", ""), ("gbnf", "root ::= "), ("lark", "start: ")])
@given(source=strategies.text('ab"()[]|*+?\\{}1, é\0', max_size=8))
def test_any_source_compiles_or_is_refused(kind, start, source):
    try:
        grammar = Grammar.compile(kind, start + source)
    except Error as error:
        assert isinstance(error, GrammarError)
    else:
        assert matches(grammar, sample(grammar, max_len=20))
