"""Dates, times and durations, as Pydantic reads them."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from .nodes import Schema, both, refused, string, warned
from .numbers import KEYWORDS

_LONG = r"(0[13578]|1[02])-(0[1-9]|[12]\d|3[01])"
_SHORT = r"(0[469]|11)-(0[1-9]|[12]\d|30)"
_LEAP_YEAR = r"\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00"
# Python has no year 0.
_DATE = rf"(?!0000)(\d{{4}}-({_LONG}|{_SHORT}|02-(0[1-9]|1\d|2[0-8]))|({_LEAP_YEAR})-02-29)"
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d"
_TIME = rf"{_CLOCK}(:[0-5]\d(\.\d{{1,6}})?)?"
_DURATION = (
    r"-?P(?!$)(\d{1,4}Y)?(\d{1,4}M)?(\d{1,4}W)?(\d{1,6}D)?"
    r"(T(?!$)(\d{1,5}H)?(\d{1,6}M)?(\d{1,8}(\.\d{1,6})?S)?)?"
)

Node = Mapping[str, Any]


def _bounds(node: Node) -> dict[str, Any]:
    return {name: node[name] for name in ("gt", "ge", "lt", "le") if node.get(name) is not None}


def _zone(node: Node) -> str:
    match node.get("tz_constraint"):
        case "naive":
            return ""
        case "aware":
            return f"(Z|[+-]{_CLOCK})"
        case int(seconds):
            sign = "-" if seconds < 0 else r"\+"
            return f"{sign}{abs(seconds) // 3600:02}:{abs(seconds) // 60 % 60:02}"
    return f"(Z|[+-]{_CLOCK})?"


def _compared(name: str, text: str) -> Schema:
    """The strings whose start compares with `text` as `name` says. Both have the same layout."""
    starts = [text] if name in ("ge", "le") else []
    for index, symbol in enumerate(text):
        if symbol.isdigit():
            digits = range(int(symbol) + 1, 10) if name in ("gt", "ge") else range(int(symbol))
            starts += [f"{text[:index]}[{''.join(map(str, digits))}]"] if digits else []
    return {"pattern": f"^({'|'.join(starts)})"} if starts else {"not": {}}


def _shifted(day: date, days: int) -> date:
    return date.fromordinal(min(max(day.toordinal() + days, 1), date.max.toordinal()))


def _clear_of(name: str, moment: datetime) -> Schema:
    """The dates that are on one side of a moment, at any time of day and in any zone."""
    days = 2 if name in ("gt", "ge") else -2
    day = (moment.astimezone(UTC) if moment.tzinfo else moment).date()
    return _compared("ge" if days > 0 else "le", _shifted(day, days).isoformat())


def _past_or_future(schema: Schema, node: Node) -> Schema:
    if (side := node.get("now_op")) is None:
        return schema
    schema = both(schema, _clear_of("lt" if side == "past" else "gt", datetime.now(UTC)))
    return warned(schema, f"only dates that are now two days or more in the {side} are allowed")


def date_schema(node: Node) -> Schema:
    schema = string(_DATE)
    for name, bound in _bounds(node).items():
        schema = both(schema, _compared(name, str(bound)[:10]))
    return _past_or_future(schema, node)


def datetime_schema(node: Node) -> Schema:
    schema = string(f"{_DATE}T{_TIME}{_zone(node)}")
    if bounds := _bounds(node):
        for name, bound in bounds.items():
            schema = both(schema, _clear_of(name, datetime.fromisoformat(str(bound))))
        schema = warned(schema, "dates less than two days from a bound are left out")
    return _past_or_future(schema, node)


def time_schema(node: Node) -> Schema:
    bounds = {name: time.fromisoformat(str(bound)) for name, bound in _bounds(node).items()}
    if not bounds:
        return string(f"{_TIME}{_zone(node)}")
    has_zone = node.get("tz_constraint") not in (None, "naive")
    if has_zone or any(bound.tzinfo or bound.microsecond for bound in bounds.values()):
        return refused("a bound on a time with a zone or a fraction")
    schema = string(rf"{_CLOCK}:[0-5]\d")
    for name, bound in bounds.items():
        schema = both(schema, _compared(name, bound.isoformat()))
    return schema


def timedelta_schema(node: Node, is_strict: bool) -> Schema:
    """An ISO 8601 duration. A pattern can't add up its parts, so under bounds it is seconds."""
    if not (bounds := _bounds(node)):
        return string(_DURATION)
    if is_strict or not all(isinstance(bound, timedelta) for bound in bounds.values()):
        return refused("this bound on a duration")
    limits = {KEYWORDS[name]: bound.total_seconds() for name, bound in bounds.items()}
    return both({"type": "integer", "minimum": -(10**11), "maximum": 10**11}, limits)
