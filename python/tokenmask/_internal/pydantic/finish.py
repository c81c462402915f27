"""The last pass over a generated schema: Pydantic's own formats, and the nodes' notes."""

from collections.abc import Iterator
from typing import Any

from ...errors import GrammarWarning, Place, UnsupportedError
from .formats import format_schema
from .nodes import REFUSAL, WARNING, Schema

_MAPS = ("$defs", "properties", "patternProperties")
_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_SINGLES = ("items", "additionalProperties", "propertyNames", "not")
# Pydantic writes these where it finds no keyword for a constraint. The generator has enforced them.
_NOT_KEYWORDS = ("gt", "ge", "lt", "le", "multiple_of", "allow_inf_nan", "discriminator")


def finish(root: Schema) -> list[GrammarWarning]:
    """Changes the schema in place, and gives its warnings. It raises for the first refusal."""
    warnings = []
    for pointer, schema in list(_subschemas(root, "")):
        for name in _NOT_KEYWORDS:
            schema.pop(name, None)
        name = schema.get("format", "")
        if (meaning := format_schema(name)) is not None:
            del schema["format"]
            if REFUSAL in meaning:
                schema.update(meaning)
            elif meaning:
                schema["allOf"] = [*schema.get("allOf", []), meaning]
        if REFUSAL in schema:
            hint = "use a plainer type here, and check the value afterwards"
            raise UnsupportedError(schema[REFUSAL], Place(pointer), hint)
        if WARNING in schema:
            warnings.append(GrammarWarning(schema.pop(WARNING), Place(pointer)))
    return warnings


def _subschemas(schema: Any, pointer: str) -> Iterator[tuple[str, Schema]]:
    if not isinstance(schema, dict):
        return
    yield pointer, schema
    for keyword in _MAPS:
        for name, child in schema.get(keyword, {}).items():
            step = name.replace("~", "~0").replace("/", "~1")
            yield from _subschemas(child, f"{pointer}/{keyword}/{step}")
    for keyword in _LISTS:
        for index, child in enumerate(schema.get(keyword, [])):
            yield from _subschemas(child, f"{pointer}/{keyword}/{index}")
    for keyword in _SINGLES:
        yield from _subschemas(schema.get(keyword), f"{pointer}/{keyword}")
