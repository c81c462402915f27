"""A type's grammar takes only texts that Pydantic accepts, and the ones that Pydantic writes.

`TOKENMASK_ROUNDS=10` tries ten times as many.
"""

import json
import os
import random
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, Literal
from uuid import UUID

import pydantic
import pytest
from hypothesis import given, strategies
from pydantic import AfterValidator, BaseModel, Field, TypeAdapter
from pydantic_types import TYPES, Cat, Dog, Level, field

from tokenmask import Grammar, GrammarWarning, UnsupportedError
from tokenmask.testing import find_mismatch, matches, sample, strategy

SEEDS = range(60 * int(os.environ.get("TOKENMASK_ROUNDS", 1)))


def edits(text: str, seed: int) -> Iterator[str]:
    """Texts that are one character away, where a grammar that is too loose would show."""
    dice = random.Random(seed)
    for _ in range(4):
        at = dice.randrange(len(text))
        yield text[:at] + dice.choice(["", *'0129-.:e/ ,"aZé']) + text[at + dice.randrange(2) :]


def check_sound(adapter: TypeAdapter, grammar: Grammar) -> None:
    for seed in SEEDS:
        text = sample(grammar, seed, max_len=20 + seed % 200)
        adapter.validate_json(text)
        for edited in edits(text, seed):
            if matches(grammar, edited):
                adapter.validate_json(edited)


@pytest.mark.parametrize("name", TYPES)
def test_pydantic_accepts_what_the_grammar_does(name):
    adapter = TypeAdapter(TYPES[name][0])
    check_sound(adapter, Grammar.json_schema(adapter))


@pytest.mark.parametrize("name", [name for name, (_, values) in TYPES.items() if values])
def test_the_grammar_accepts_what_pydantic_writes(name):
    adapter = TypeAdapter(TYPES[name][0])
    grammar = Grammar.json_schema(adapter)
    for value in TYPES[name][1]:
        assert find_mismatch(grammar, adapter.dump_json(value, by_alias=True)) is None


class Order(BaseModel):
    id: UUID
    placed: datetime
    due: date | None
    opens: time
    level: Level
    count: int = Field(ge=1, le=99)
    notes: dict[int, list[str]]
    pet: Cat | Dog = Field(discriminator="kind")


ORDER = Grammar.json_schema(Order)


@given(strategy(ORDER, max_len=400))
def test_a_model_validates_each_text_of_its_grammar(text):
    Order.model_validate_json(text)


@given(
    strategies.builds(
        Order,
        notes=strategies.dictionaries(
            strategies.integers(-(2**64), 2**64), strategies.lists(strategies.text())
        ),
        pet=strategies.just(Cat()),
    )
)
def test_each_instance_of_a_model_matches_its_grammar(order):
    assert find_mismatch(ORDER, order.model_dump_json()) is None
    assert find_mismatch(ORDER, order.model_dump_json(indent=2)) is None


def test_objects_are_closed_though_pydantic_s_own_schema_is_open():
    text = json.dumps({"name": "Rex", "colour": "brown"})
    assert matches(Grammar.json_schema(Dog.model_json_schema()), text)
    assert not matches(Grammar.json_schema(Dog), text)


def test_a_plain_type_needs_no_adapter():
    assert matches(Grammar.json_schema(list[Dog] | None), "[{}]")
    assert not matches(Grammar.json_schema(int), "1.5")


def holder(annotation: Any, **options: Any) -> type[BaseModel]:
    return pydantic.create_model("Holder", x=(annotation, Field(**options)))


@pytest.mark.parametrize(
    "model",
    [
        holder(pydantic.FilePath),
        holder(pydantic.json_schema.SkipJsonSchema[int]),
        holder(pydantic.Json[int]),
        holder(Callable[[], int]),
        holder(Fraction, gt=0),
        holder(type[int]),
        holder(Literal[b"a"]),
        holder(set[Cat]),
        holder(set[tuple[int, list[int]]]),
        holder(set[Decimal], min_length=2),
        holder(dict[float, int], min_length=2),
        holder(time, gt=time(9, tzinfo=UTC)),
        holder(Decimal, gt=Decimal("0.1234567890123456789012")),
        holder(str, pattern="[a-z&&[^k]]"),
        holder(int, validation_alias=pydantic.AliasPath("a", 0)),
    ],
)
def test_what_can_t_be_enforced_is_refused_at_its_field(model):
    with pytest.raises(UnsupportedError) as caught:
        Grammar.json_schema(model)
    assert caught.value.place.pointer == "/properties/x"


@pytest.mark.parametrize(
    "annotation",
    [
        field(float, multiple_of=0.001),
        pydantic.PastDate,
        pydantic.FutureDatetime,
        field(datetime, ge=datetime(2020, 1, 1, tzinfo=UTC), lt=datetime(2020, 1, 9, tzinfo=UTC)),
        field(datetime, gt=datetime(2020, 1, 1) + timedelta(hours=23)),
    ],
)
def test_what_is_narrowed_has_a_warning_and_is_sound(annotation):
    with pytest.warns(GrammarWarning, match="at /properties/x: "):
        grammar = Grammar.json_schema(holder(annotation))
    check_sound(TypeAdapter(holder(annotation)), grammar)


class Checked(BaseModel):
    x: int

    @pydantic.model_validator(mode="after")
    def check(self) -> "Checked":
        return self


class Initialised(BaseModel):
    x: int

    def model_post_init(self, context: Any) -> None:
        assert self.x


@pytest.mark.parametrize(
    "model",
    [
        holder(Annotated[int, AfterValidator(abs)]),
        holder(Annotated[int, pydantic.PlainValidator(int)]),
        holder(Annotated[int, pydantic.WithJsonSchema({"type": "string"})]),
        holder(int, gt=0, json_schema_extra={"exclusiveMinimum": -1}),
        Checked,
        Initialised,
    ],
)
def test_python_code_that_may_refuse_an_output_has_a_warning(model):
    with pytest.warns(GrammarWarning, match="may refuse"):
        Grammar.json_schema(model)
