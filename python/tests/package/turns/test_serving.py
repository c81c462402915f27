"""What the backends for vLLM and SGLang share. No call may raise, or the server would stop."""

import logging

import pytest
from support import allowed_in

from tokenmask import Grammar, InternalError, Matcher, Vocabulary, allocate_token_bitmask
from tokenmask._internal.serving import Constraint, compile_request
from tokenmask.testing import matches

# The end token is a word's sign bit.
A, B, END = 0, 1, 31
VOCABULARY = Vocabulary(["a", "b", *(f"#{n}" for n in range(29)), "</s>"], end_tokens=[END])


def constraint_for(pattern: str) -> Constraint:
    return Constraint(Matcher(VOCABULARY, Grammar.regex(pattern)), logging.getLogger(__name__))


def mask_of(constraint: Constraint) -> list[int]:
    bitmask = allocate_token_bitmask(1, 64)
    constraint.fill(bitmask, 0)
    return allowed_in(bitmask[0])


def test_tokens_are_taken_all_or_not_at_all():
    constraint = constraint_for("ab")
    assert not constraint.accept([A, A]) and not constraint.accept([A, 99])
    assert (constraint.validate([A, B, END, END]), constraint.validate([A, -1])) == (3, 1)
    assert mask_of(constraint) == [A]
    assert constraint.accept([A, B, END, A]) and constraint.is_finished()
    assert constraint.accept([B])
    constraint.rollback(2)
    assert mask_of(constraint) == [B]


def test_a_failed_mask_is_not_empty_and_what_is_sampled_from_it_is_refused(caplog):
    constraint = constraint_for("az|b")
    assert constraint.accept([A])
    assert mask_of(constraint) == [END] and "DeadEndError" in caplog.text
    assert not constraint.accept([END])
    # The failure was in a draft, which the model then rejects.
    constraint.rollback(1)
    assert constraint.accept([B, END])


@pytest.mark.parametrize("method", ["fill_mask", "rollback"])
def test_after_an_internal_fault_even_a_complete_text_is_refused(method, monkeypatch):
    def fail(*_: object) -> None:
        raise InternalError("a fault")

    constraint = constraint_for("a*")
    with monkeypatch.context() as patch:
        patch.setattr(Matcher, method, fail)
        constraint.validate([END])
        mask_of(constraint)
    assert not constraint.accept([END])


def test_a_request_s_objects_are_closed_unless_they_need_further_keys():
    schema = '{"type": "object", "properties": {"a": {}}%s}'
    closed = compile_request("json_schema", schema % "", False)
    assert matches(closed, '{"a":1}') and not matches(closed, '{"a":1,"b":1}')
    for addition in (', "minProperties": 2', ', "additionalProperties": true'):
        assert matches(compile_request("json_schema", schema % addition, False), '{"a":1,"b":1}')


def test_a_request_s_layout_and_language():
    spaced = compile_request("json_schema", '{"const": [1, 2]}', disable_any_whitespace=True)
    assert [matches(spaced, text) for text in ("[1, 2]", "[1,2]")] == [True, False]
    for source in ('# start: x\nroot ::= "::="', 'start: "::="'):
        assert matches(compile_request(None, source, False), "::=")
