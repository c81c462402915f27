"""Numbers whose constraints Pydantic's own schema drops or applies to only one spelling."""

import math
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

from .nodes import REFUSAL, Schema, both, refused, string, warned

KEYWORDS = {
    "gt": "exclusiveMinimum",
    "ge": "minimum",
    "lt": "exclusiveMaximum",
    "le": "maximum",
    "multiple_of": "multipleOf",
}


def finite() -> Schema:
    """A JSON number past the floats' range is read as infinite."""
    return {"type": "number", "minimum": -1e308, "maximum": 1e308}


def constraints(node: Mapping[str, Any]) -> Schema:
    """The keywords for a node's bounds and divisor, or a refusal."""
    schema: Schema = {}
    for name, keyword in KEYWORDS.items():
        if (value := node.get(name)) is None:
            continue
        if not isinstance(value, int | float | Decimal):
            return refused(f"`{name}={value!r}`")
        if not math.isfinite(value):
            continue
        number = int(value) if value == int(value) else float(value)
        if isinstance(value, Decimal) and Decimal(repr(number)) != value:
            return refused(f"`{name}={value}`, which has too many digits,")
        schema[keyword] = number
    return schema


def float_schema(node: Mapping[str, Any], is_finite: bool) -> Schema:
    schema = {"type": "number", **constraints(node)}
    if (divisor := schema.get("multipleOf")) is None:
        return both(schema, finite()) if is_finite else schema
    # Pydantic divides in floats, and allows an error of 1e-9. Past `most`, rounding exceeds it.
    is_exact = Fraction(divisor) == Fraction(repr(divisor))
    most = 2**53 // Fraction(divisor).denominator if is_exact else 10**6
    lower, upper = node.get("ge", node.get("gt")), node.get("le", node.get("lt"))
    if None not in (lower, upper) and max(-lower, upper) <= most:
        return schema
    schema = both(schema, {"minimum": -most, "maximum": most})
    message = "multiples past a million are left out, since Pydantic refuses some of them"
    return schema if is_exact else warned(schema, message)


def decimal_schema(node: Mapping[str, Any]) -> Schema:
    """A number, or a string if there are no bounds, which a pattern can't check."""
    limits = constraints(node)
    if REFUSAL in limits:
        return limits
    if "multipleOf" in limits:
        # The check divides, with the 28 digits of Python's default precision.
        limits = both(limits, {"minimum": -(10**15), "maximum": 10**15})
    most, places = node.get("max_digits"), node.get("decimal_places")
    splits: list[tuple[int | None, int | None]]
    if most is None:
        splits = [(None, places)]
    elif places is None:
        splits = [(most - places, places) for places in range(min(most, 9) + 1)]
    else:
        splits = [(max(most - places, 0), min(places, most))]
    numbers = {"anyOf": [_number(*split) for split in splits]}
    if limits:
        return both(numbers, limits)
    return {"anyOf": [numbers, string("|".join(_digits(*split) for split in splits))]}


def _number(whole: int | None, places: int | None) -> Schema:
    """The numbers with at most these digits before and after the point."""
    schema = finite()
    if whole is not None:
        schema = {"type": "number", "exclusiveMinimum": -(10**whole), "exclusiveMaximum": 10**whole}
    if whole == 0:
        schema["not"] = {"const": 0}  # Pydantic counts it as one digit before the point.
    if places is not None:
        schema["multipleOf"] = float(f"1e-{min(places, 15)}")
    return schema


def _digits(whole: int | None, places: int | None) -> str:
    fraction = "" if places == 0 else rf"(\.\d{{1,{places or 40}}})"
    if whole == 0:
        return f"-?0{fraction}"
    return rf"-?(0|[1-9]\d{{0,{(whole or 40) - 1}}}){fraction and fraction + '?'}"


def integer_keys(node: Mapping[str, Any]) -> Schema:
    """The keys that are read as the integers of this node."""
    least = node["gt"] + 1 if "gt" in node else node.get("ge")
    most = node["lt"] - 1 if "lt" in node else node.get("le")
    if least is not None and most is not None and most - least <= 10_000:
        step = node.get("multiple_of", 1)
        return {"enum": [str(key) for key in range(least, most + 1) if key % step == 0]}
    patterns = {None: r"0|-?[1-9]\d{0,38}", 0: r"0|[1-9]\d{0,38}", 1: r"[1-9]\d{0,38}"}
    if most is None and least in patterns and "multiple_of" not in node:
        return string(patterns[least])
    return refused("this constraint on a key that is an integer")
