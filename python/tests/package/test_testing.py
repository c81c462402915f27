"""`tokenmask.testing`."""

import re

from hypothesis import find, given
from support import PERSON, check_valid

from tokenmask import Grammar, Place, Vocabulary
from tokenmask.testing import find_mismatch, lint, matches, sample, strategy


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
