"""Nodes that call a Python function. Those of Pydantic's own types have a known meaning."""

from collections.abc import Mapping
from typing import Any

from . import formats, numbers
from .nodes import Schema, both, string, warned

# These only convert a value, or take what the `format` of their node's schema says.
_HARMLESS = (
    "EmailStr.",
    "NameEmail.",
    "IPvAny",
    "SecretStr",
    "SecretBytes",
    "Secret.",
    "ip_v",
    "pattern_",
    "fraction_validator",
    "defaultdict_validator",
    "deque_validator",
    "validate_str_is_valid_iana_tz",
    "_BaseUrl.",
    "_BaseMultiHostUrl.",
    "GenerateSchema._enum_schema.",
    "GenerateSchema._path_schema.",
    "apply_known_metadata.<locals>._apply_constraint",
)
_COMPARISONS = ("greater_than", "less_than", "multiple_of")
_LENGTHS = {"string": "Length", "array": "Items", "object": "Properties"}


def with_validator(schema: Schema, node: Mapping[str, Any]) -> Schema:
    """Adds to `schema` what the node's function demands, or a warning if that is unknown."""
    call = node["function"]["function"]
    function, arguments = getattr(call, "func", call), getattr(call, "keywords", {})
    name = getattr(function, "__qualname__", repr(function))
    if (getattr(function, "__module__", None) or "").startswith("pydantic."):
        if name.startswith(_HARMLESS):
            return schema
        if (demand := _demand(name, function, arguments, node)) is not None:
            return both(schema, demand)
    elif isinstance(function, type) and function.__module__ in ("collections", "ipaddress"):
        return schema
    return warned(schema, f"the validator `{name}` is Python code, so it may refuse an output")


def _demand(
    name: str, function: Any, arguments: Mapping[str, Any], node: Mapping[str, Any]
) -> Schema | None:
    if name.startswith(_COMPARISONS):
        return {"type": "number", **numbers.constraints(arguments)}
    if name == "forbid_inf_nan_check":
        return numbers.finite()
    if name in ("min_length_validator", "max_length_validator"):
        return _length(name[:3], arguments[name.removesuffix("_validator")], node["schema"])
    if name == "ByteSize._validate":
        return {"anyOf": [{"type": "integer"}, string(r"\d{1,9}(\.\d{1,3})? ?([KMGTP]i?)?B")]}
    if name in ("EncodedStr.decode_str", "EncodedBytes.decode"):
        encoder = function.__self__.encoder
        if encoder.__module__ == "pydantic.types":
            is_url_safe = encoder.get_json_format() == "base64url"
            return formats.base64(is_url_safe=is_url_safe, is_text=name.endswith("str"))
    return None


def _length(side: str, bound: int, inner: Mapping[str, Any]) -> Schema | None:
    """A bound on `len` of the parsed value. `None` where that is not the length in the text."""
    while following := inner.get("schema") or inner.get("lax_schema") or inner.get("json_schema"):
        inner = following
    if inner["type"] in ("url", "multi-host-url") and side == "max":
        bound -= 1  # The parser may add a slash.
    elif inner["type"] in ("url", "multi-host-url", "bytes"):
        return None
    return {"anyOf": [{"type": type, side + noun: bound} for type, noun in _LENGTHS.items()]}
