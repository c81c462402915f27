"""Each kind of grammar, its options, and export."""

import json
import warnings

import pytest
from support import PERSON, ROOT

from tokenmask import (
    Grammar,
    GrammarError,
    GrammarWarning,
    InvalidArgumentError,
    Matcher,
    UnsupportedError,
    Vocabulary,
)
from tokenmask.testing import matches, sample

TAG = {"type": "tag", "begin": "<a>", "content": {"type": "regex", "pattern": "x+"}, "end": "</a>"}
CASES = [
    json.loads(line)
    for name in ("field-reports", "gbnf", "schema-inputs")
    for line in (ROOT / f"tests/cases/{name}.jsonl").read_text().split("\n")
    if line
]


@pytest.mark.parametrize(
    "make, good, bad",
    [
        (lambda: Grammar.json_schema(PERSON), '{"name": "A", "age": 3}', '{"name": "A"}'),
        (lambda: Grammar.json_schema('{"type": "null"}'), "null", "0"),
        (lambda: Grammar.json_schema('{"const": "é"}'.encode("utf-8-sig")), '"é"', '"e"'),
        (lambda: Grammar.json_schema(True), "[{}]", "[{]"),
        (lambda: Grammar.json_schema({"const": 10**20 + 1}), str(10**20 + 1), str(10**20)),
        (lambda: Grammar.gbnf('root ::= "a"+'), "aa", ""),
        (lambda: Grammar.gbnf('root ::= "a" b\nb ::= "b"', start_rule="b"), "b", "ab"),
        (lambda: Grammar.lark('start: "a" B\nB: /b+/'), "abb", "a"),
        (lambda: Grammar.lark('one: "1"', dialect="python", start_rule="one"), "1", "2"),
        (lambda: Grammar.regex("[0-9]{2}"), "12", "123"),
        (lambda: Grammar.regex("(?!0)[0-9]", dialect="python"), "1", "0"),
        (lambda: Grammar.choice(["a.", "b"]), "a.", "ab"),
        (lambda: Grammar.structural_tag(TAG), "<a>xx</a>", "<a></a>"),
        (lambda: Grammar.builtin("json"), '{"a": [1]}', "{'a': 1}"),
        (lambda: Grammar.compile("regex", "a|b"), "b", "c"),
        (lambda: Grammar.regex("1").lazy("n=", Vocabulary.bytes()), "so n=1", "so n=2"),
        (
            lambda: Grammar.regex("1").after_reasoning(Vocabulary.bytes(), open="(", close=")"),
            "(hm)1",
            "(hm)2",
        ),
    ],
)
def test_each_kind(make, good, bad):
    assert matches(make(), good) and not matches(make(), bad)


@pytest.mark.filterwarnings("ignore::tokenmask.GrammarWarning")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_crate_s_case_files(case):
    def make() -> Grammar:
        if case["kind"] == "json_schema":
            return Grammar.json_schema(case["grammar"])
        return Grammar.compile(case["kind"], case["grammar"])

    if case.get("error"):
        with pytest.raises(GrammarError):
            make()
        return
    grammar = make()
    assert [text for text in case.get("accept", []) if not matches(grammar, text)] == []
    assert [text for text in case.get("reject", []) if matches(grammar, text)] == []


@pytest.mark.parametrize(
    "options, text, by_default",
    [
        ({"key_order": "any"}, '{"b": 1, "a": 1}', False),
        ({"whitespace": "compact"}, '{"a": 1}', True),
        ({"whitespace": "spaced"}, '{"a":1}', True),
        ({"whitespace": "pretty"}, '{"a": 1}', True),
        ({"numbers": "plain"}, '{"a": 3.14e-1}', True),
        ({"strict": True}, '{"c": 1}', True),
        ({"for_generating": True}, '{"c": 1}', True),
        ({"for_generating": True, "strict": False}, '{"a": 3.14e-1}', True),
    ],
)
def test_each_option_of_a_schema_has_its_effect(options, text, by_default):
    schema = {"properties": {"a": {"minimum": 0, "maximum": 1}, "b": {}}}
    assert matches(Grammar.json_schema(schema), text) == by_default
    assert matches(Grammar.json_schema(schema, **options), text) != by_default


def test_an_option_wins_over_the_defaults_for_generating():
    schema = {"properties": {"a": {"maximum": 1}}}
    grammar = Grammar.json_schema(schema, for_generating=True, numbers="any", strict=False)
    assert matches(grammar, '{"a": 3.14e-1, "c": 1}')


def test_other_documents_and_imports(tmp_path):
    grammar = Grammar.json_schema({"$ref": "urn:two"}, documents={"urn:two": {"const": 2}})
    assert sample(grammar) == "2"
    (tmp_path / "words.lark").write_text('WORD: "hi"\n')
    source = "%import .words.WORD\nstart: WORD"
    assert sample(Grammar.lark(source, dialect="python", import_folder=tmp_path)) == "hi"


@pytest.mark.parametrize(
    "call, known",
    [
        (lambda: Grammar.json_schema({}, whitespace="none"), "compact"),
        (lambda: Grammar.json_schema({}, limits={"work": 1}), "compile-work"),
        (lambda: Grammar.regex("a", dialect="perl"), "python"),
        (lambda: Grammar.compile("yacc", ""), "gbnf"),
        (lambda: Grammar.builtin("cobol"), "sql"),
        (lambda: Matcher(Vocabulary.bytes(), Grammar.regex("a"), engine="fast"), "llguidance"),
    ],
)
def test_an_unknown_name_s_error_lists_the_known_ones(call, known):
    with pytest.raises(InvalidArgumentError, match=known):
        call()


def test_one_string_is_not_read_as_a_list_of_choices():
    with pytest.raises(InvalidArgumentError):
        Grammar.choice("yes")


def test_a_warning_has_its_place_and_the_caller_s_line():
    with warnings.catch_warnings(record=True, action="always") as caught:
        grammar = Grammar.json_schema({"properties": {"a": {"format": "colour"}}})
    [warning] = caught
    assert (warning.category, warning.filename) == (GrammarWarning, __file__)
    assert [one.place.pointer for one in grammar.warnings()] == ["/properties/a/format"]


def test_exports_match_the_same_texts():
    grammar = Grammar.json_schema(PERSON)
    for exported in (Grammar.gbnf(grammar.to_gbnf()), Grammar.lark(grammar.to_lark())):
        assert all(matches(exported, sample(grammar, seed)) for seed in range(20))
        assert not matches(exported, '{"name": "A", "age": 121}')


def test_an_export_that_loosens_is_refused_or_says_so():
    grammar = Grammar.json_schema({"type": "array", "uniqueItems": True})
    for exact, lossy, read in (
        (grammar.to_gbnf, grammar.to_gbnf_lossy, Grammar.gbnf),
        (grammar.to_lark, grammar.to_lark_lossy, Grammar.lark),
    ):
        with pytest.raises(UnsupportedError, match="uniqueItems"):
            exact()
        text, [loss] = lossy()
        assert "uniqueItems" in str(loss) and matches(read(text), "[1,1]")
