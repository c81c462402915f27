"""Our Hypothesis strategy beside `hypothesis-jsonschema`, `from_regex` and `from_lark`.

For ten properties: the size of the minimal example, how many examples are distinct, and the time.
Both sides run in Hypothesis with its default settings, and give the same kind of value.
"""

from __future__ import annotations

import json
import random
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hypothesis import HealthCheck, Phase, find, given, seed, settings
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample
from hypothesis.extra.lark import from_lark
from hypothesis_jsonschema import from_schema
from lark import Lark

from tokenmask import Grammar
from tokenmask.testing import strategy

SEEDS = range(5)
EXAMPLES = 1000
SETTINGS = settings(database=None, deadline=None, suppress_health_check=list(HealthCheck))

PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "minLength": 1, "maxLength": 20},
        "age": {"type": "integer", "minimum": 0, "maximum": 130},
        "role": {"enum": ["admin", "user", "guest"]},
        "tags": {"type": "array", "items": {"type": "string", "pattern": "^[a-z]+$"}},
    },
    "required": ["name", "age"],
    "additionalProperties": False,
}
ORDER = {
    "type": "array",
    "items": {
        "type": "object",
        "properties": {
            "price": {"type": "number", "minimum": 0, "maximum": 10000},
            "count": {"type": "integer", "minimum": 1, "maximum": 99},
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        },
        "required": ["price", "count"],
        "additionalProperties": False,
    },
}
SUMS = r"""
start: term (("+" | "-") term)*
term: atom ("*" atom)*
atom: NUMBER | NAME | "(" start ")"
NUMBER: /[0-9]{1,6}/
NAME: /[a-z]{1,8}/
"""
QUERY = r"""
start: "SELECT " names " FROM " NAME (" WHERE " test (" AND " test)*)? (" LIMIT " NUMBER)?
names: "*" | NAME ("," NAME)*
test: NAME ("=" | "<" | ">") (NUMBER | NAME) | NAME " IS NULL"
NUMBER: /[0-9]{1,6}/
NAME: /[a-z]{1,8}/
"""


@dataclass(frozen=True)
class Property:
    name: str
    kind: str
    source: Any
    fails: Callable[[Any], bool]

    def strategies(self) -> tuple[st.SearchStrategy[Any], st.SearchStrategy[Any]]:
        """Ours, and the peer's."""
        if self.kind == "schema":
            ours = strategy(Grammar.json_schema(self.source)).map(json.loads)
            return ours, from_schema(self.source)
        if self.kind == "regex":
            return strategy(Grammar.regex(self.source)), st.from_regex(self.source, fullmatch=True)
        return strategy(Grammar.lark(self.source)), from_lark(Lark(self.source))

    def text(self, value: Any) -> str:
        if self.kind == "schema":
            return json.dumps(value, separators=(",", ":"), sort_keys=True, ensure_ascii=False)
        return str(value)


PROPERTIES = [
    Property(
        "over 500", "schema", {"type": "integer", "minimum": 0, "maximum": 1000}, lambda n: n > 500
    ),
    Property(
        "an old admin", "schema", PERSON, lambda it: it["age"] > 65 and it.get("role") == "admin"
    ),
    Property("two tags", "schema", PERSON, lambda it: len(it.get("tags", [])) >= 2),
    Property(
        "a dear order",
        "schema",
        ORDER,
        lambda it: sum(one["price"] * one["count"] for one in it) > 1000,
    ),
    Property("a z", "regex", "[a-z]{1,20}", lambda text: "z" in text),
    Property(
        "a long host",
        "regex",
        r"[a-z0-9]{1,12}@[a-z]{1,12}\.(com|org|net)",
        lambda text: len(text.split("@")[1]) > 8,
    ),
    Property(
        "a high octet",
        "regex",
        r"[0-9]{1,3}(\.[0-9]{1,3}){3}",
        lambda text: any(int(it) > 255 for it in text.split(".")),
    ),
    Property("nested brackets", "lark", SUMS, lambda text: "((" in text),
    Property("a product and a sum", "lark", SUMS, lambda text: "*" in text and "+" in text),
    Property("two tests", "lark", QUERY, lambda text: re.search("AND.*NULL", text) is not None),
]


def minimal(prop: Property, values: st.SearchStrategy[Any]) -> str:
    """The median of the minimal examples by length, over the seeds that find one."""
    found = []
    for number in SEEDS:
        try:
            options = settings(SETTINGS, max_examples=2000)
            found.append(
                prop.text(find(values, prop.fails, settings=options, random=random.Random(number)))
            )
        except NoSuchExample:
            continue
    return sorted(found, key=len)[len(found) // 2] if found else "(none)"


def generate(prop: Property, values: st.SearchStrategy[Any]) -> tuple[float, float]:
    """The share of distinct examples, and the CPU seconds for each."""
    seen: list[Any] = []

    @seed(0)
    @settings(SETTINGS, max_examples=EXAMPLES, phases=[Phase.generate])
    @given(values)
    def collect(value: Any) -> None:
        seen.append(value)

    start = time.process_time()
    collect()
    seconds = time.process_time() - start
    return len(set(map(prop.text, seen))) / len(seen), seconds / len(seen)


def main() -> None:
    empty = Property("", "regex", "", bool)
    generate(empty, st.integers())
    floor = generate(empty, st.integers())[1]
    print(f"Hypothesis itself takes {floor * 1000:.2f} ms for an example of one integer.")
    print(f"{'':20} {'distinct':>11} {'ms an example':>14}  minimal examples, ours first")
    times = []
    for prop in PROPERTIES:
        sides = prop.strategies()
        for side in sides:
            generate(prop, side)
        (our_share, ours), (their_share, theirs) = (generate(prop, side) for side in sides)
        times.append((ours, theirs))
        examples = "  ".join(repr(minimal(prop, side)) for side in sides)
        shares = f"{our_share:5.0%} {their_share:5.0%}"
        print(f"{prop.name:20} {shares} {ours * 1000:6.2f} {theirs * 1000:7.2f}  {examples}")
    total = sum(theirs for _, theirs in times) / sum(ours for ours, _ in times)
    mean = statistics.geometric_mean(theirs / ours for ours, theirs in times)
    print(f"The peers take {total:.1f} times as long in all, and {mean:.1f} by the geometric mean.")


if __name__ == "__main__":
    main()
