"""A `Flag` may be any combination of its members, though Pydantic's schema lists only those."""

import enum
import functools
import operator

from .nodes import Schema, refused

_MOST_LISTED = 4096


def combinations(flag: type[enum.Flag]) -> list[int] | None:
    """Each value, or `None` if there are too many to list."""
    values = {0}
    for member in flag.__members__.values():
        values |= {value | member.value for value in values}
        if len(values) > _MOST_LISTED:
            return None
    return sorted(values)


def schema_of_many(flag: type[enum.Flag]) -> Schema:
    """The values are a range if each bit up to the highest is a member."""
    members = {member.value for member in flag.__members__.values()}
    every = functools.reduce(operator.or_, members)
    bits = {1 << bit for bit in range(every.bit_length())}
    if every < 0 or not bits <= members:
        return refused(f"a flag with over {_MOST_LISTED} values and unused bits")
    return {"type": "integer", "minimum": 0, "maximum": every}
