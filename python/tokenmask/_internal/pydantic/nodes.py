"""Small schemas, and the notes that a node can carry until its place is known."""

from typing import Any

Schema = dict[str, Any]

# Keywords that `finish` takes out again, and turns into an error or a warning.
REFUSAL = "tokenmask: refusal"
WARNING = "tokenmask: warning"


def string(pattern: str) -> Schema:
    """The strings that `pattern` matches in full."""
    return {"type": "string", "pattern": f"^(?:{pattern})$"}


def both(first: Schema, second: Schema) -> Schema:
    return {"allOf": [first, second]}


def refused(what: str) -> Schema:
    return {REFUSAL: f"{what} can't be enforced"}


def warned(schema: Schema, message: str) -> Schema:
    return {**schema, WARNING: f"{schema[WARNING]}; {message}" if WARNING in schema else message}
