"""`tokenmask.testing`."""

import gzip
import json
import pickle
import re

import pytest
from hypothesis import find, given
from support import PERSON, check_valid

from tokenmask import Grammar, GrammarWarning, InvalidArgumentError, Place, Vocabulary
from tokenmask.testing import (
    cover,
    diff,
    find_mismatch,
    lint,
    load_cases,
    matches,
    near_misses,
    next_words,
    sample,
    strategy,
    unreached,
)

AGE = {"type": "object", "properties": {"age": {"type": "integer", "maximum": 130}}}


def test_a_mismatch_has_its_place():
    grammar = Grammar.regex("é\n[0-9]{2}")
    assert find_mismatch(grammar, "é\n12") is None
    assert find_mismatch(grammar, "é\n1x").place == Place(offset=4, line=2, column=2)
    assert not any(matches(grammar, text) for text in ("é\n1", b"\xc3", "\ud800"))


def test_samples_repeat_for_a_seed_and_keep_to_their_length():
    grammar = Grammar.regex("[a-z]+@[a-z]+")
    texts = [sample(grammar, seed, max_len=12) for seed in range(50)]
    assert texts == [sample(grammar, seed, max_len=12) for seed in range(50)]
    assert len(set(texts)) > 40
    assert all(len(text) <= 12 and re.fullmatch("[a-z]+@[a-z]+", text) for text in texts)


def test_lints():
    [unused] = lint(Grammar.gbnf('root ::= "a"\nspare ::= "b"'))
    assert "spare" in unused.message and unused.place.line == 2
    assert lint(Grammar.regex("ab")) == []
    assert lint(Grammar.regex("ab"), Vocabulary(["a", "</s>"], end_tokens=[1])) != []


@given(strategy(Grammar.json_schema(PERSON)))
def test_the_strategy_s_texts_are_valid(text):
    check_valid(text, PERSON)


def test_a_failing_text_shrinks_within_the_grammar():
    assert find(strategy(Grammar.regex("<a*>")), lambda text: len(text) > 4) == "<aaa>"


def test_characters_and_numbers_shrink_to_the_least_that_fails():
    assert find(strategy(Grammar.regex("[a-z]{1,20}")), lambda text: "z" in text) == "z"
    numbers = Grammar.json_schema({"type": "integer", "minimum": 0, "maximum": 1000})
    assert find(strategy(numbers), lambda text: int(text) > 500) == "501"


def test_a_reason_names_the_keyword_or_the_rule():
    reason = find_mismatch(Grammar.json_schema(AGE), '{"age": 131}').reason
    assert (str(reason), reason.keyword) == ("/age: over the maximum of 130", "maximum")
    sql = Grammar.builtin("sql")
    reason = find_mismatch(sql, "SELECT * FORM").reason
    assert (reason.rule, reason.place.line, reason.expected) == ("select", 6, ("'FROM'",))
    assert next_words(sql, "SELECT *") == ["'FROM'"]


def test_a_covering_set_leaves_nothing_unreached():
    sql = Grammar.builtin("sql")
    assert unreached(sql, cover(sql)) == []
    assert any("DISTINCT" in gap.message for gap in unreached(sql, ["SELECT * FROM t;"]))


def test_near_misses_name_their_keyword():
    misses = near_misses(Grammar.json_schema(AGE))
    assert {miss.reason.keyword: miss.text for miss in misses}["maximum"] == '{"age":131}'


def test_diff():
    wider = {"type": "object", "properties": {"age": {"type": "integer"}}}
    found = diff(Grammar.json_schema(AGE), Grammar.json_schema(wider))
    assert (found.verdict, found.only_old, found.loses_nothing) == ("wider", None, True)
    assert json.loads(found.only_new)["age"] > 130
    assert found.why_only_new.place.pointer == "/properties/age/maximum"


def test_case_files(tmp_path):
    (tmp_path / "digits.regex").write_text("[0-9]+\r\n", encoding="utf-16", newline="")
    lines = [
        '{"name": "wide", "kind": "json_schema", "grammar": {"const": 100000000000000000001},'
        ' "accept": ["100000000000000000001"], "reject": ["100000000000000000000"]}',
        '{"name": "digits", "grammar_file": "digits.regex", "accept": ["1", "x"], "reject": ["7"]}',
        "",
        '{"name": "bad", "kind": "regex", "grammar": "(", "error": true, "acept": []}',
    ]
    path = tmp_path / "cases.jsonl.gz"
    path.write_bytes(gzip.compress("\r\n".join(lines).encode("utf-8-sig")))
    with pytest.warns(GrammarWarning, match="line 4: the field 'acept' is ignored"):
        wide, digits, bad = load_cases(path)
    assert wide.run() and bad.run() and bad.run().error is not None
    report = digits.run()
    assert (bool(report), report.wrongly_rejected, report.wrongly_accepted) == (False, ["x"], ["7"])
    assert matches(pickle.loads(pickle.dumps(digits.grammar())), "42")

    (tmp_path / "cases.jsonl").write_text(lines[0] + '\n{"name": 5}')
    with pytest.raises(InvalidArgumentError, match="line 2.*`name` must be a string"):
        load_cases(tmp_path / "cases.jsonl")
