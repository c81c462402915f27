"""The JSON Schema for the texts that Pydantic accepts for a type.

Pydantic's own schema is for documentation. It leaves objects open, demands a zone in every time,
and drops the constraints that JSON Schema has no keyword for. `generator` corrects each node while
Pydantic builds the schema, and `finish` then makes one pass over the result.
"""

import typing
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...errors import GrammarWarning, UnsupportedError


def is_python_type(value: object) -> bool:
    """Whether this is a type or a `TypeAdapter`, as opposed to a JSON Schema."""
    if isinstance(value, dict | str | bool):
        return False
    return (
        isinstance(value, type)
        or typing.get_origin(value) is not None
        or type(value).__name__ in ("TypeAdapter", "TypeAliasType")
    )


@contextmanager
def using_pydantic() -> Iterator[Any]:
    """Gives the package, and turns its complaints about a type into our errors."""
    try:
        import pydantic
    except ImportError as error:
        message = "a grammar for a Python type takes Pydantic"
        raise UnsupportedError(message, hint="install `pydantic`") from error
    try:
        yield pydantic
    except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation) as error:
        raise UnsupportedError(f"Pydantic has no schema for this type: {error.message}") from error


def adapter_of(python_type: Any) -> Any:
    """A `TypeAdapter` for a type, or the same one."""
    with using_pydantic() as pydantic:
        is_adapter = isinstance(python_type, pydantic.TypeAdapter)
        return python_type if is_adapter else pydantic.TypeAdapter(python_type)


def schema_of(python_type: Any) -> tuple[dict[str, Any], list[GrammarWarning]]:
    """The schema, and a warning for each place where it is not exact."""
    with using_pydantic():
        from .finish import finish
        from .generator import Generator

        schema = adapter_of(python_type).json_schema(schema_generator=Generator)
    return schema, finish(schema)
