"""The plug-in's switches."""

import os

from ..errors import InvalidArgumentError

_VALUES = {"1": True, "true": True, "0": False, "false": False, "": False}


def parse_switch(name: str, value: object) -> bool:
    """A misspelt value is an error, since it would otherwise leave the switch off in silence."""
    if (is_on := _VALUES.get(str(value).lower())) is None:
        raise InvalidArgumentError(f"{name} must be 1 or 0, not {value!r}")
    return is_on


def read_switch(name: str) -> bool:
    return parse_switch(name, os.environ.get(name, ""))
