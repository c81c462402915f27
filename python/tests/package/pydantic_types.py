"""Types for `test_pydantic.py`, each with values that its grammar must take."""

import dataclasses
import enum
import ipaddress
import re
import typing
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import annotated_types
import pydantic
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, StringConstraints
from typing_extensions import TypedDict


class Colour(enum.Enum):
    RED = "red"
    ONE = 1


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 5


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2
    SHARE = 8


Side = enum.Flag("Side", "LEFT RIGHT")
Letters = enum.Flag("Letters", list("ABCDEFGHIJKLMNOPQRST"))


class Row(BaseModel):
    model_config = ConfigDict(json_schema_mode_override="serialization")
    row_id: int = Field(serialization_alias="rowId")

    @pydantic.computed_field
    def next_id(self) -> int:
        return self.row_id + 1


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(9, ge=0, le=9)


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    name: str = ""


class Tree(BaseModel):
    value: float
    children: list["Tree"] = []


class Aliased(BaseModel):
    first_name: str = Field(alias="firstName")
    size: int = Field(validation_alias=AliasChoices("size", "n"))


class ByName(BaseModel):
    model_config = ConfigDict(validate_by_alias=False, validate_by_name=True)
    size: int = Field(alias="n")


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, int]
    name: str


class Configured(BaseModel):
    model_config = ConfigDict(
        strict=True,
        str_min_length=1,
        str_max_length=3,
        str_strip_whitespace=True,
        allow_inf_nan=False,
        val_json_bytes="hex",
        ser_json_bytes="hex",
    )
    text: str
    number: float
    data: bytes
    when: datetime
    counts: dict[str, int]
    dog: Dog


class Keywords(BaseModel):
    """Its fields are named like keywords."""

    format: str = "email"
    properties: int = 0
    gt: pydantic.EmailStr


class Point(NamedTuple):
    x: int
    y: int = 0


class Movie(TypedDict):
    title: str
    year: typing.NotRequired[int]


@dataclasses.dataclass
class Span:
    start: date
    length: timedelta = timedelta(0)


class Frozen(BaseModel, frozen=True):
    flag: bool = False


def field(base: Any, **constraints: Any) -> Any:
    return Annotated[base, Field(**constraints)]


MOMENT = datetime(2024, 2, 29, 23, 59, 58)
ZONED = MOMENT.replace(microsecond=120, tzinfo=timezone(timedelta(hours=-3, minutes=-30)))
ID = UUID("c232ab00-9414-41ec-b3c8-9f6bdeced846")
CONFIGURED = Configured(
    text="a b", number=1.5, data=b"\xff", when=MOMENT, counts={"a": 1}, dog=Dog(name="Rex II")
)

TYPES: dict[str, tuple[Any, list[Any]]] = {
    "any": (Any, [None, {"a": [1.5, "\n"]}]),
    "int": (field(int, gt=-3, le=40, multiple_of=4), [0, 40]),
    "big int": (pydantic.PositiveInt, [10**30]),
    "float": (field(float, gt=0, lt=1), [0.5, 1e-9]),
    "finite": (pydantic.FiniteFloat, [1e300, -0.0]),
    "float step": (field(float, multiple_of=0.25), [-1.75, 3.0]),
    "float tenth": (field(float, multiple_of=0.1, ge=0, le=1e6), [0.3]),
    "float thirds": (field(float, multiple_of=3), [3e12]),
    "decimal": (Decimal, [Decimal("-12.50")]),
    "money": (field(Decimal, max_digits=5, decimal_places=2), [Decimal("999.99")]),
    "digits": (field(Decimal, max_digits=3), [Decimal("1.25"), Decimal(999)]),
    "places": (field(Decimal, decimal_places=1), [Decimal("12345.5")]),
    "fraction only": (field(Decimal, max_digits=2, decimal_places=2), [Decimal("0.25")]),
    "bounded decimal": (field(Decimal, gt=Decimal("0.5"), le=10, multiple_of=Decimal("0.5")), []),
    "fraction": (Fraction, [Fraction(-1, 3)]),
    "complex": (complex, [1 + 2j, -1.5j]),
    "byte size": (pydantic.ByteSize, [1024]),
    "string": (field(str, min_length=2, max_length=3), ["é🙂", 'a"\\']),
    "pattern": (field(str, pattern=r"^\w\W[^\d\s]\D$"), ["é-_x"]),
    "unanchored": (field(str, pattern=r"\d{2}"), ["a12b", "٣٤"]),
    "dot": (field(str, pattern=r"^(?P<x>.)\pL\S$"), ["1éx"]),
    "compiled": (field(str, pattern=re.compile(r"^(?!k)[a-z]\w{,2}$", re.I)), ["Aé"]),
    "boundaries": (field(str, pattern=r"^.\b.\B.$"), ["-é٣"]),
    "ascii": (Annotated[str, StringConstraints(ascii_only=True)], ["a\n"]),
    "stripped": (Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)], ["a b"]),
    "lowered": (Annotated[str, StringConstraints(to_lower=True, pattern="^[A-Z]$")], []),
    "bytes": (field(bytes, min_length=1, max_length=3), [b"abc"]),
    "secret": (field(pydantic.SecretStr, min_length=3), []),
    "base64": (pydantic.Base64Bytes, [b"\xff\xfe"]),
    "base64 text": (pydantic.Base64UrlStr, ["hi?>"]),
    "date": (date, [date(2000, 2, 29), date.min, date.max]),
    "bounded date": (field(date, gt=date(2020, 2, 28), le=date(2021, 1, 1)), [date(2020, 2, 29)]),
    "time": (time, [time(0), time(23, 59, 59, 5, UTC)]),
    "bounded time": (field(time, ge=time(9), lt=time(17, 30)), [time(9), time(17, 29, 59)]),
    "datetime": (datetime, [MOMENT, ZONED]),
    "aware": (pydantic.AwareDatetime, [ZONED, MOMENT.replace(tzinfo=UTC)]),
    "naive": (pydantic.NaiveDatetime, [MOMENT]),
    "duration": (timedelta, [timedelta(0), timedelta(days=-400, seconds=3.5)]),
    "bounded duration": (field(timedelta, gt=timedelta(0), le=timedelta(hours=1)), []),
    "zone": (ZoneInfo, [ZoneInfo("UTC")]),
    "uuid": (UUID, [ID, UUID(int=0)]),
    "uuid4": (pydantic.UUID4, [ID]),
    "url": (pydantic.AnyUrl, [pydantic.AnyUrl("ftp://me:pw@[::1]:21/a%20b?c=d#e")]),
    "http": (pydantic.HttpUrl, [pydantic.HttpUrl("https://www.example.org/a?b=1")]),
    "file url": (pydantic.FileUrl, [pydantic.FileUrl("file:///a/b.txt")]),
    "dsn": (pydantic.PostgresDsn, [pydantic.PostgresDsn("postgresql+asyncpg://u@db:5432/app")]),
    "email": (pydantic.EmailStr, ["first.last+tag@mail.example.org"]),
    "named email": (pydantic.NameEmail, [pydantic.NameEmail("Ada King", "ada@example.org")]),
    "address": (pydantic.IPvAnyAddress, [ipaddress.ip_address(one) for one in ("::1", "1.2.3.4")]),
    "ipv4": (ipaddress.IPv4Address, [ipaddress.ip_address("10.0.0.255")]),
    "network": (pydantic.IPvAnyNetwork, [ipaddress.ip_network("10.64.0.0/10")]),
    "interface": (pydantic.IPvAnyInterface, [ipaddress.ip_interface("fe80::1/64")]),
    "regex": (re.Pattern, [re.compile(r"^(a|b)+\d{2,3}$")]),
    "path": (Path, [Path("a/b c")]),
    "literal": (Literal["a", 1, None], ["a", 1, None]),
    "partly readable": (Literal[b"a", "b", Level.LOW], ["b", Level.LOW]),
    "enum": (Colour, list(Colour)),
    "int flag": (Access, [Access(0), Access.READ | Access.SHARE]),
    "flag": (Side, [Side.LEFT | Side.RIGHT]),
    "many flags": (Letters, [Letters.A | Letters.T]),
    "flag keys": (dict[Access, int], [{Access.SHARE: 1}]),
    "serialization mode": (Row, []),
    "union": (Level | date | None, [Level.HIGH, date.max, None]),
    "constrained union": (field(int | float, gt=1), [2, 1.5]),
    "tagged": (field(Cat | Dog, discriminator="kind"), [Cat(), Dog()]),
    "list": (field(list[Level], min_length=1, max_length=2), [[Level.LOW] * 2]),
    "sequence": (Annotated[Sequence[int], annotated_types.Len(1, 2)], [[1]]),
    "deque": (field(deque[bool], max_length=2), [deque([True])]),
    "tuple": (tuple[int, str], [(1, "a")]),
    "named tuple": (Point, [Point(1, 2)]),
    "set": (field(set[str], min_length=2), [{"a", "A"}]),
    "set of tuples": (set[tuple[int, float]], [{(1, 2.5)}]),
    "set of anything": (frozenset, [frozenset([1, "a"])]),
    "set of models": (set[Frozen], []),
    "int keys": (dict[int, bool], [{-1: True, 20: False}]),
    "bounded keys": (dict[field(int, ge=1, le=3), None], [{3: None}]),
    "enum keys": (field(dict[Level, int], min_length=2), [{Level.LOW: 1, Level.HIGH: 2}]),
    "date keys": (OrderedDict[date, int], [OrderedDict({date.min: 1})]),
    "patterned keys": (dict[field(str, pattern="^[a-c]$"), int], [{"a": 1}]),
    "counter": (Counter[str], [Counter("aab")]),
    "defaultdict": (defaultdict[str, list[int]], [defaultdict(list, a=[1])]),
    "recursive": (Tree, [Tree(value=1, children=[Tree(value=2)])]),
    "aliases": (Aliased, [Aliased(firstName="A", n=1)]),
    "by name": (ByName, []),
    "extra keys": (Open, [Open(name="a", more=1)]),
    "config": (Configured, [CONFIGURED]),
    "keywords": (Keywords, [Keywords(gt="a@example.org")]),
    "root": (pydantic.RootModel[list[Cat]], [pydantic.RootModel[list[Cat]]([Cat()])]),
    "typed dict": (Movie, [{"title": "Up"}]),
    "dataclass": (Span, [Span(date.min)]),
}
