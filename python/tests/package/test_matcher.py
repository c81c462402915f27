"""A matcher's lifecycle."""

import copy
import random
import re

import numpy
import pytest
from support import PERSON, check_valid

from tokenmask import (
    BudgetError,
    DeadEndError,
    Grammar,
    InvalidArgumentError,
    Matcher,
    TokenRefusedError,
    Vocabulary,
    VocabularyError,
)

TOKENS = ["a", "b", "ab", "bb", ",", "a,", " a", " ", "<stop>", "</s>"]
A, B, AB, BB, COMMA, A_COMMA, SPACE_A, SPACE, STOP, END = range(10)
VOCABULARY = Vocabulary(TOKENS, end_tokens=[END], special_tokens=[STOP])


def matcher_for(pattern: str, **options: object) -> Matcher:
    return Matcher(VOCABULARY, Grammar.regex(pattern), **options)


@pytest.mark.parametrize("engine", ["auto", "llguidance"])
def test_masks_are_those_that_listing_the_language_gives(engine):
    language = ["abb", "ab,a", "a, a", "b", "bbb,"]
    choose = random.Random(1).choice
    matcher = Matcher(VOCABULARY, Grammar.choice(language), engine=engine)
    for _ in range(30):
        matcher.reset()
        while not matcher.is_finished():
            text = "".join(TOKENS[token] for token in matcher.tokens())
            expected = [
                token
                for token in range(STOP)
                if any(word.startswith(text + TOKENS[token]) for word in language)
            ]
            assert list(matcher.compute_mask()) == expected + [END] * (text in language)
            assert matcher.is_accepting() == (text in language)
            matcher.consume(choose(list(matcher.compute_mask())))


def test_a_mask_s_views_agree():
    mask = matcher_for("ab?").compute_mask()
    assert (list(mask), mask.count(), len(mask)) == ([A, AB], 2, len(TOKENS))
    assert A in mask and mask.is_allowed(AB) and B not in mask and 99 not in mask
    assert mask.words().tolist() == [1 << A | 1 << AB]
    assert mask == matcher_for("a|ab").compute_mask() != matcher_for("b").compute_mask()
    logits = numpy.zeros(12, numpy.float32)
    mask.apply(logits)
    assert numpy.isfinite(logits).nonzero()[0].tolist() == [A, AB]
    with pytest.raises(InvalidArgumentError):
        mask.apply(logits[:5])


def test_a_call_that_fails_changes_nothing():
    matcher = matcher_for("ab+")
    matcher.consume(A)
    for error, call in (
        (TokenRefusedError, lambda: matcher.consume(A)),
        (TokenRefusedError, lambda: matcher.consume(END)),
        (InvalidArgumentError, lambda: matcher.consume(len(TOKENS))),
        (InvalidArgumentError, lambda: matcher.consume(-1)),
        (InvalidArgumentError, lambda: matcher.consume(2**70)),
        (TypeError, lambda: matcher.consume(1.0)),
        (InvalidArgumentError, lambda: matcher.rollback(2)),
        (BudgetError, lambda: matcher.set_budget(0)),
    ):
        with pytest.raises(error):
            call()
        assert (matcher.tokens(), list(matcher.compute_mask())) == ([A], [B, BB])


def test_drafts_rollback_and_copies():
    matcher = matcher_for("ab+")
    assert matcher.validate(numpy.array([A, BB, A])) == 2 and matcher.tokens() == []
    for token in numpy.array([AB, B, END]):
        matcher.consume(token)
    copies = [matcher.clone(), copy.copy(matcher), copy.deepcopy(matcher)]
    matcher.rollback(2)
    assert (matcher.tokens(), matcher.is_finished()) == ([AB], False)
    assert all(one.is_finished() and list(one.compute_mask()) == [END] for one in copies)


def test_end_tokens_of_its_own():
    matcher = matcher_for("b,?", end_tokens={STOP, COMMA})
    matcher.consume(B)
    assert list(matcher.compute_mask()) == matcher.vocabulary().end_tokens() == [COMMA, STOP]
    assert VOCABULARY.end_tokens() == [END]
    with pytest.raises(VocabularyError):
        matcher_for("b", end_tokens=[99])


def test_text_that_no_token_spells_is_a_dead_end():
    with pytest.raises(DeadEndError):
        matcher_for("z").compute_mask()


def test_any_choices_end_within_a_budget():
    choose = random.Random(2).choice
    matcher = Matcher(Vocabulary.bytes(), Grammar.json_schema(PERSON))
    shortest = len(matcher.ending())
    with pytest.raises(BudgetError) as caught:
        matcher.set_budget(shortest - 1)
    assert str(shortest) in caught.value.hint
    for budget in range(shortest, shortest + 15):
        matcher.reset()
        matcher.set_budget(budget)
        while not matcher.is_finished():
            matcher.consume(choose(list(matcher.compute_mask())))
        assert len(matcher.tokens()) <= budget + 1 and matcher.has_steered()
        check_valid(bytes(matcher.tokens()[:-1]).decode(), PERSON)


def test_fast_forward_stops_before_a_token_that_could_run_past():
    def tokenize(text: str) -> list[int]:
        return [TOKENS.index(piece) for piece in re.findall("ab|bb|.", text)]

    matcher = matcher_for("ab,a[,b]")
    assert matcher.forced_bytes() == b"ab,a"
    assert matcher.fast_forward(tokenize) == matcher.tokens() == [AB, COMMA]


def test_a_tokenizer_s_failure_reaches_the_caller_and_consumes_nothing():
    matcher = matcher_for("ab")
    for error, tokenize in (
        (ZeroDivisionError, lambda text: 1 / 0),
        (TypeError, lambda text: ["a"]),
        (InvalidArgumentError, lambda text: matcher.consume(A)),
        (InvalidArgumentError, None),
    ):
        with pytest.raises(error):
            matcher.fast_forward(tokenize)
        assert matcher.tokens() == []


def test_healing_lets_a_token_reach_into_the_prompt():
    matcher = matcher_for("ab")
    assert matcher.heal([B, SPACE]) == 1
    assert matcher.validate([SPACE_A, B, END]) == 3
    matcher.consume(SPACE_A)
    assert matcher.text_start() == 1


def test_prepare_changes_no_mask():
    matcher = matcher_for("a+,b")
    matcher.prepare()
    matcher.prepare(10)
    assert list(matcher.compute_mask()) == [A, A_COMMA]


def test_swapped_arguments_are_named():
    with pytest.raises(TypeError, match="expected a tokenmask.Vocabulary, not Grammar"):
        Matcher(Grammar.regex("a"), VOCABULARY)
