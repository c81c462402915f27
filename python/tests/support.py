"""What several test files share."""

import json
import os
import re
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]

PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 12},
        "age": {"type": "integer", "minimum": 0, "maximum": 120},
    },
    "required": ["name", "age"],
    "additionalProperties": False,
}

# No model finishes this unaided within a few dozen tokens.
STORY = {
    "type": "object",
    "properties": {"story": {"type": "string"}, "moral": {"type": "string"}},
    "required": ["story", "moral"],
    "additionalProperties": False,
}

# The test model has no token for the byte 4, so the mask after `x` fails.
DEAD_END = r"x\x04"

WEATHER = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "Gives a city's weather.",
        "parameters": {
            "type": "object",
            "properties": {
                "city": {"enum": ["Paris", "Lisbon"]},
                "days": {"type": "integer", "minimum": 1, "maximum": 30, "multipleOf": 7},
            },
            "required": ["city", "days"],
            "additionalProperties": False,
        },
    },
}


def check_valid(text: str, schema: Any) -> Any:
    """The parsed text, after the `jsonschema` package has found it valid."""
    import jsonschema

    value = json.loads(text)
    jsonschema.validate(value, schema, format_checker=jsonschema.FormatChecker())
    return value


def allowed_in(words: Any) -> list[int]:
    """The tokens that a row of a bitmask allows, read bit by bit."""
    return [
        32 * index + bit
        for index, word in enumerate(words.tolist())
        for bit in range(32)
        if word >> bit & 1
    ]


def path_from(variable: str) -> str:
    """The path that `scripts/checks/integrations` has put into a variable."""
    if variable not in os.environ:
        raise RuntimeError(f"{variable} is not set; run this with scripts/checks/integrations")
    return os.environ[variable]


def python_blocks(page: str) -> list[str]:
    """The Python code on one of the repository's pages."""
    blocks = re.findall(r"^```python\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S)
    assert blocks, f"{page} has no Python"
    return blocks
